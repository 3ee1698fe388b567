"""The snapshot that all outputs read, and its words."""
