"""What all commands share: options, output, and the client of a running sidecar."""
