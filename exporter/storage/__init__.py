"""The state file: its schemas, its migrations, and reading and writing it."""
