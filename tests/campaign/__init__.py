"""The fault campaign and the soak, which are too long for `make test`. See docs/contributing/faults.md."""
