"""Loss that has not happened yet."""
