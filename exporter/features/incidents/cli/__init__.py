"""One file a command, which holds a function of the same name."""
