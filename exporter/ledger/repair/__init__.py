"""The plan that mends a gap."""
