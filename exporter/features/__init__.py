"""One folder a feature. Its commands are in its `cli` package."""
