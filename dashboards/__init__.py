"""Generates the Grafana dashboards. Run `python -m dashboards` after a change."""
