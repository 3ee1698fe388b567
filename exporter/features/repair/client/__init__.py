"""What `tlsync recover` runs in its own process. All else in repair/ runs in the sidecar."""
