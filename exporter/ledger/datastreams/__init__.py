"""A WebSocket stream, as a log with one partition."""
