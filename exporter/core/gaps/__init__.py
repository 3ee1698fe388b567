"""What each receiver would miss. Start with the top of judge.py."""
