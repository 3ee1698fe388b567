"""Fuzzing, growth with size, and the limits. See docs/contributing/testing.md."""
