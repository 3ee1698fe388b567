"""Keeps the records that receivers have yet to commit, so that a loss can be undone."""
