"""Writes rules/*.yml from groups/*.py. Run it with `make generate`."""
