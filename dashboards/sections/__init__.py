"""One file a section of a dashboard. The widths of its panels fill lines of 24."""
