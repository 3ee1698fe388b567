"""The tlsync service. Private: only its command, configuration, routes and metrics are stable."""
