"""What the sidecar does beside finding gaps and stopping receivers. See base.py."""
