"""A sender, a receiver and the real sidecar on an embedded broker, with a loss and its repair."""
