"""Polls DataWorks for the runs of daily merges."""
