"""Reads the standard OTEL_* variables. The slow SDK is imported only if they ask for OTLP."""

import os
from collections.abc import Callable, Sequence
from threading import Event

from exporter.config import ConfigError
from exporter.config.values import is_url
from exporter.metrics.model import Metric
from exporter.status.views import Status

DEFAULT_INTERVAL_MS = "60000"

Push = Callable[[Callable[[], Status], Event], None]


def requested_push(metrics: Sequence[Metric]) -> Push | None:
    """Return the loop that pushes metrics, if OTLP is on. Contacts nothing. Raises ConfigError."""
    endpoint_name, endpoint = _otlp_variable("ENDPOINT")
    listed = _variable("OTEL_METRICS_EXPORTER").lower() or ("otlp" if endpoint else "none")
    exporters = {name.strip() for name in listed.split(",")}
    if _variable("OTEL_SDK_DISABLED").lower() == "true":
        return None
    if not exporters <= {"otlp", "prometheus", "none", ""}:
        raise ConfigError("OTEL_METRICS_EXPORTER: must be otlp, prometheus or none")
    if "otlp" not in exporters:
        return None
    protocol_name, protocol = _otlp_variable("PROTOCOL")
    if protocol.lower() not in ("", "http/protobuf", "grpc"):
        raise ConfigError(f"{protocol_name}: must be http/protobuf or grpc")
    is_grpc = protocol.lower() == "grpc"
    if endpoint and not is_grpc and not is_url(endpoint):
        raise ConfigError(f"{endpoint_name}: must be a URL, such as http://collector:4318")
    interval = _variable("OTEL_METRIC_EXPORT_INTERVAL") or DEFAULT_INTERVAL_MS
    if not interval.isdecimal() or len(interval) > 9 or not int(interval):
        raise ConfigError("OTEL_METRIC_EXPORT_INTERVAL: must be milliseconds, such as 15000")

    from exporter.metrics.otlp import Pusher

    return Pusher(metrics, is_grpc, int(interval) / 1000).run


def _otlp_variable(suffix: str) -> tuple[str, str]:
    """Return a setting's variable and value. The variable for metrics overrides the general one."""
    specific, general = f"OTEL_EXPORTER_OTLP_METRICS_{suffix}", f"OTEL_EXPORTER_OTLP_{suffix}"
    name = specific if _variable(specific) else general
    return name, _variable(name)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
