"""Duplicates, disorder and schemas in streams of database changes."""
