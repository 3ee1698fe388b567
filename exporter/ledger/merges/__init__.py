"""Daily merges: their runs, and why one has not run."""
