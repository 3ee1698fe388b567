"""Repairs a receiver's gap by moving its group's offset or by deleting records."""
