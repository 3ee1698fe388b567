"""What each receiver has applied, going by its commits, checkpoints and reports."""
