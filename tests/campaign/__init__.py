"""Trials that are too long for `make test`. See docs/contributing/faults.md."""
