"""Fuzzing, growth with size, and the limits. See docs/limits.md."""
