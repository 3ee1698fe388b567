"""Asks DataWorks about the runs of daily merges, and a database about the full load."""
