"""The plain data that every other package shares: events, commands, records, gaps and time."""
