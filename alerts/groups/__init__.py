"""One module for each file of rules, which lists them in `RULES`."""
