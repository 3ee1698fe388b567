"""What each receiver has, and what it would miss."""
