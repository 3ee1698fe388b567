"""Stops and brakes"""

from exporter.ledger.judging.stops import Enforcement
from exporter.metrics.model import of_process, of_receiver, of_stream

METRICS = (
    of_receiver("receiver_stopped", "1 while its stop is latched.", lambda r: r.stop is not None),
    of_receiver("stops_total", "Times that it was stopped.", lambda r: r.stops_total),
    of_receiver(
        "stop_enforced",
        "While it is stopped: 1 if every brake is on, or its guard has obeyed.",
        lambda r: r.stop.enforcement is Enforcement.ENFORCED if r.stop else None,
    ),
    of_receiver(
        "stop_overrun",
        "1 if it has gone on committing while stopped.",
        lambda r: bool(r.stop and r.stop.overrun_at),
    ),
    of_receiver(
        "brakes_failing",
        "Brakes that have failed to stop or resume it, and are being tried again.",
        lambda r: sum(bool(brake.error) for brake in r.brakes.values()),
    ),
    of_receiver(
        "brakes_unready",
        "Brakes that would fail if they were needed now.",
        lambda r: len(r.unready_brakes),
    ),
    of_receiver(
        "brake_failures_total", "Failed attempts of its brakes.", lambda r: r.brake_failures
    ),
    of_stream(
        "held", "1 during a hold, when gaps stop nothing.", lambda s: s.held_until is not None
    ),
    of_process(
        "unmatched_stops_total",
        "Stop alerts that named no receiver of this sidecar, or one with no gap.",
        lambda p: {"unknown_receiver": 0, "no_gap": 0} | p.unmatched_stops,
        "reason",
    ),
)
