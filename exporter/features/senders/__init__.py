"""The senders' side: what they report, and one that has work and sends none."""
