"""The metrics of a data stream's socket, and of its receivers' positions."""

from exporter.features.datastreams.state import POSITION, SOCKET, Halt
from exporter.metrics.model import of_section

AT_MOST_ONCE = "atMostOnce"


METRICS = (
    of_section(
        SOCKET,
        "socket_halted",
        "1 for the cause for which the sidecar has given up connecting.",
        lambda s: {cause: cause is s.halt for cause in Halt},
        "cause",
    ),
    of_section(
        SOCKET,
        "socket_silent",
        "1 while the sidecar's socket is alive, but no change has come for silent_after.",
        lambda s: s.silent,
    ),
    of_section(
        SOCKET,
        "socket_change_timestamp_seconds",
        "When the latest change arrived on the sidecar's socket.",
        lambda s: s.change_at,
    ),
    of_section(
        SOCKET, "datastream_rest_up", "1 while its configuration can be read.", lambda s: s.rest_up
    ),
    of_section(
        SOCKET,
        "datastream_running",
        "1 while the service gives its status as running.",
        lambda s: s.status == "running" if s.status else None,
    ),
    of_section(
        SOCKET,
        "datastream_at_most_once",
        "1 while its qualityOfService lets the service skip records.",
        lambda s: s.quality == AT_MOST_ONCE if s.quality else None,
    ),
    of_section(
        SOCKET,
        "datastream_config_changes_total",
        "Times that its configuration was found changed.",
        lambda s: s.config_changes,
    ),
    of_section(
        POSITION,
        "position_placed",
        "1 while its position is found among the records that have arrived.",
        lambda p: p.placed,
    ),
    of_section(
        POSITION,
        "position_contested",
        "1 if two instances that report have lately written its position by turns.",
        lambda p: p.has_rival,
    ),
    of_section(
        POSITION,
        "receiver_socket_connected",
        "1 while it reports that its own socket is connected.",
        lambda p: p.connected,
    ),
    of_section(
        POSITION,
        "receiver_socket_record_timestamp_seconds",
        "When its own socket last gave it a record, as it reports.",
        lambda p: p.record_at,
    ),
)
