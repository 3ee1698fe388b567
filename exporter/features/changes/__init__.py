"""Duplicates, disorder and schema changes in streams of database changes."""
