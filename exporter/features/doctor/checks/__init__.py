"""The checks, one function each. A function's name is the check's public name."""
