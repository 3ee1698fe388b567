"""The metrics of a data stream's socket, and of its receivers' positions."""

from collections.abc import Callable

from exporter.features.datastreams.state import POSITION, SOCKET, Halt, PositionView, SocketView
from exporter.metrics.model import Metric, Values, of_receiver, of_stream

AT_MOST_ONCE = "atMostOnce"


def _socket(name: str, help: str, read: Callable[[SocketView], Values], *labels: str) -> Metric:
    return of_stream(name, help, lambda s: read(v) if (v := SOCKET.of(s)) else None, *labels)


def _position(name: str, help: str, read: Callable[[PositionView], Values]) -> Metric:
    return of_receiver(name, help, lambda r: read(v) if (v := POSITION.of(r)) else None)


METRICS = (
    _socket(
        "socket_halted",
        "1 for the cause for which the sidecar has given up connecting.",
        lambda s: {cause: cause is s.halt for cause in Halt},
        "cause",
    ),
    _socket(
        "socket_silent",
        "1 while the sidecar's socket is alive, but no change has come for silent_after.",
        lambda s: s.silent,
    ),
    _socket(
        "socket_change_timestamp_seconds",
        "When the latest change arrived on the sidecar's socket.",
        lambda s: s.change_at,
    ),
    _socket("datastream_rest_up", "1 while its configuration can be read.", lambda s: s.rest_up),
    _socket(
        "datastream_running",
        "1 while the service gives its status as running.",
        lambda s: s.status == "running" if s.status else None,
    ),
    _socket(
        "datastream_at_most_once",
        "1 while its qualityOfService lets the service skip records.",
        lambda s: s.quality == AT_MOST_ONCE if s.quality else None,
    ),
    _socket(
        "datastream_config_changes_total",
        "Times that its configuration was found changed.",
        lambda s: s.config_changes,
    ),
    _position(
        "position_placed",
        "1 while its position is found among the records that have arrived.",
        lambda p: p.placed,
    ),
    _position(
        "position_contested",
        "1 if two instances that report have lately written its position by turns.",
        lambda p: p.has_rival,
    ),
    _position(
        "receiver_socket_connected",
        "1 while it reports that its own socket is connected.",
        lambda p: p.connected,
    ),
    _position(
        "receiver_socket_record_timestamp_seconds",
        "When its own socket last gave it a record, as it reports.",
        lambda p: p.record_at,
    ),
)
