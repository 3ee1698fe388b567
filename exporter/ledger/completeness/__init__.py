"""Through what source time a receiver has everything, and whether its first full load is done."""
