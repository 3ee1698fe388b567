"""Prometheus, OTLP, the reference page and the checks of rules and dashboards all read this."""

from exporter.metrics.catalogue import (
    arrivals,
    changes,
    completeness,
    datastreams,
    gaps,
    prevention,
    receivers,
    reports,
    sidecar,
    stops,
)

SECTIONS = (
    sidecar,
    arrivals,
    changes,
    receivers,
    gaps,
    prevention,
    completeness,
    stops,
    reports,
    datastreams,
)  # Each is titled by its docstring.
CATALOGUE = tuple(metric for section in SECTIONS for metric in section.METRICS)
