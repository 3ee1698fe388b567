"""Counts the records in each receiver's dead-letter topic."""
