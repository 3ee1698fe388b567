"""Tracks the source time through which a receiver has every change, and its full load."""
