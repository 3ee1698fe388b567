"""The sidecar itself"""

from importlib.metadata import version

from exporter.ledger.picture.views import StreamView
from exporter.metrics.model import of_process, of_stream

VERSION = version("tlsync")


def _blind_spots(stream: StreamView) -> int:
    quiet = {receiver.name for receiver in stream.receivers if receiver.quiet}
    return sum(spot.receiver not in quiet for spot in stream.blind_spots)


METRICS = (
    of_stream("up", "1 while the stream's source answers.", lambda s: s.up),
    of_stream(
        "source_refused",
        "1 while the source refuses the sidecar for a reason that retrying cannot cure.",
        lambda s: bool(s.problem and s.problem.incurable),
    ),
    of_stream(
        "last_poll_timestamp_seconds",
        "When offsets and commits were last read.",
        lambda s: s.last_poll_at,
    ),
    of_stream("reconnects_total", "Times that the source came back.", lambda s: s.reconnects),
    of_stream("tail_lag", "Offsets that the sidecar has yet to read.", lambda s: s.tail_lag),
    of_stream(
        "blind_spots_total",
        "Ranges that may or may not have reached a receiver.",
        lambda s: s.blind_spots_total,
    ),
    of_stream(
        "blind_spots_open",
        "Blind spots that are undecided or recent, over all receivers but quiet ones.",
        _blind_spots,
    ),
    of_process(
        "state_saved", "1 while the state file is written.", lambda p: not p.storage_problem
    ),
    of_process("start_timestamp_seconds", "When the sidecar started.", lambda p: p.started_at),
    of_process("build_info", "Always 1.", lambda _: {VERSION: 1}, "version"),
    of_process(
        "config_reload_successful",
        "0 while the old configuration stands in for a wrong one.",
        lambda p: not p.reload_problem,
    ),
    of_process(
        "discovery_up",
        "1 while every rule of discovery gets its answers.",
        lambda p: not any(p.discovery_problems) if p.discovery_problems else None,
    ),
    of_stream("discovered", "1 if it was discovered.", lambda s: s.discovered),
    of_stream("quiet", "1 if it was discovered and pages no one.", lambda s: s.quiet),
)
