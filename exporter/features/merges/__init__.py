"""Tracks daily merge jobs, and explains why a day is not merged."""
