"""One file a section. Each has `panels`, whose widths fill lines of 24."""
