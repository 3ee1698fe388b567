"""What `tlsync init --config` makes: the files of Prometheus and Alertmanager, and the tokens."""
