"""The core's metrics. Prometheus, OTLP and the manual read these, with each feature's own."""

from collections.abc import Callable
from importlib.metadata import version

from exporter.core.control.stops import Enforcement
from exporter.metrics.model import (
    PREFIX,
    Metric,
    Values,
    by_origin,
    of_process,
    of_receiver,
    of_records,
    of_stream,
)
from exporter.model.gaps import Cause, GapState
from exporter.status.views import GapView, ReceiverView, ReportView, State, StreamView
from tlsync import Reason

VERSION = version("tlsync")


def _blind_spots(stream: StreamView) -> int:
    quiet = {receiver.name for receiver in stream.receivers if receiver.quiet}
    return sum(spot.receiver not in quiet for spot in stream.blind_spots)


def _oldest_gap(receiver: ReceiverView) -> list[GapView]:
    return [gap for gap in receiver.gaps if gap.origin is not None][:1]


def _opened_at_by_cause(receiver: ReceiverView) -> dict[Cause, float]:
    return {
        cause: min(gap.opened_at for gap in receiver.gaps if gap.cause is cause)
        for cause in sorted({gap.cause for gap in receiver.gaps})
    }


def _reported(name: str, help: str, read: Callable[[ReportView], Values], *labels: str) -> Metric:
    return of_receiver(
        f"receiver_{name}", help, lambda r: read(r.report) if r.report else None, *labels
    )


def _count(name: str, help: str) -> Metric:
    return _reported(f"{name}_total", help, lambda report: report.counts[name])


_SIDECAR = (
    of_stream("up", "1 while the stream's source answers.", lambda s: s.up),
    of_stream(
        "source_refused",
        "1 while the source refuses the sidecar for a reason that is not retryable.",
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
    of_process("state_saved", "1 while the state can be saved.", lambda p: not p.storage_problem),
    # With no stream label, as a standby has no streams and a sum must count leaders.
    Metric(
        f"{PREFIX}leader",
        "gauge",
        (),
        "1 on the replica that acts, 0 on a standby or on one that cannot confirm its lock.",
        lambda status: [((), status.is_leader)],
        is_of_process=True,
    ),
    of_process("start_timestamp_seconds", "When the sidecar started.", lambda p: p.started_at),
    of_process(
        "log_lines_dropped_total",
        "Log lines that standard error did not take.",
        lambda p: p.dropped_log_lines,
    ),
    of_process("build_info", "Always 1.", lambda _: {VERSION: 1}, "version"),
    of_process(
        "url_info",
        "Where people reach the sidecar: `external_url`, or its own address. Always 1.",
        lambda p: {p.external_url: 1} if p.external_url else None,
        "url",
    ),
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

_ARRIVALS = (
    of_records(
        "received_revision",
        "The highest revision that has arrived.",
        lambda s: by_origin((each.origin, each.received) for each in s.origins),
        "origin",
    ),
    of_stream(
        "received_offset",
        "The next offset that the sidecar will read.",
        lambda s: {each.partition: each.received for each in s.partitions},
        "partition",
    ),
    of_records(
        "received_timestamp_seconds", "The newest record's timestamp.", lambda s: s.received_at
    ),
    of_records("changesets_total", "Changesets read, duplicates included.", lambda s: s.changesets),
    of_records("received_bytes_total", "Bytes of record values read.", lambda s: s.bytes),
    of_records("duplicates_total", "Changesets that had come before.", lambda s: s.duplicates),
    of_records(
        "conflicts_total",
        "Changesets that use a revision again, with a later commit time.",
        lambda s: s.conflicts,
    ),
    of_records(
        "unchecked_changesets_total",
        "Changesets whose link cannot be checked, as legacy ones have none.",
        lambda s: s.unchecked,
    ),
    of_records(
        "legacy_origins",
        "Origins whose latest changeset was a legacy one.",
        lambda s: sum(each.legacy for each in s.origins),
    ),
    of_records(
        "invalid_records_total",
        "Records that cannot be read.",
        lambda s: {reason.value: 0 for reason in Reason} | s.invalid,
        "reason",
    ),
    of_records(
        "operations_total",
        "Operations within changesets.",
        lambda s: {(each.table, each.op): each.count for each in s.operations},
        "table",
        "op",
    ),
    of_records(
        "operation_bytes_total",
        "Bytes of those operations.",
        lambda s: {(each.table, each.op): each.bytes for each in s.operations},
        "table",
        "op",
    ),
)

_RECEIVERS = (
    of_receiver(
        "receiver_state",
        "1 for the present state, 0 for the others.",
        lambda r: {state: state is r.state for state in State},
        "state",
    ),
    of_receiver("receiver_members", "Members of its group.", lambda r: r.members),
    of_receiver(
        "receiver_quiet",
        "1 if its gaps and delays page no one, and no alert stops it.",
        lambda r: r.quiet,
    ),
    of_receiver(
        "group_info",
        "Its group's state and protocol. Always 1.",
        lambda r: {(r.group, r.group_state, r.group_protocol): 1} if r.group_state else None,
        "group",
        "state",
        "protocol",
    ),
    of_receiver(
        "partition_owner_info",
        "The member that has a partition in which records wait. Always 1.",
        lambda r: {(p, m.client_id, m.host): 1 for p, m in r.owners.items()},
        "partition",
        "client_id",
        "host",
    ),
    of_receiver(
        "committed_revision",
        "The highest revision that it has durably processed.",
        lambda r: by_origin(r.committed_revisions.items()),
        "origin",
    ),
    of_receiver(
        "committed_offset", "Its group's commit.", lambda r: r.committed_offsets, "partition"
    ),
    of_receiver(
        "checkpoint_up", "1 while its configured checkpoint can be read.", lambda r: r.checkpoint_up
    ),
    of_receiver("rewinds_total", "Times that a commit moved back.", lambda r: r.rewinds),
    of_receiver(
        "queue_depth", "Records that it can read and has not committed.", lambda r: r.queue.depth
    ),
    of_receiver(
        "queue_exact",
        "0 where the queue's depth is only a bound.",
        lambda r: None if r.queue.depth is None else r.queue.exact,
    ),
    of_receiver("queue_bytes", "Bytes of the queued records' values.", lambda r: r.queue.bytes),
    of_receiver(
        "queue_oldest_timestamp_seconds",
        "The oldest queued record's timestamp. Absent while the queue is empty.",
        lambda r: r.queue.oldest_at,
    ),
    of_receiver(
        "commit_latency_seconds",
        "From a changeset's commit at its source until the receiver's commit is seen.",
        lambda r: r.latency,
    ),
    of_receiver(
        "clock_skew_total",
        "Changesets left out of the latency, as their source's clock is ahead.",
        lambda r: r.latency.skewed,
    ),
)

_GAPS = (
    of_receiver("gaps_open", "Gaps that have not ended.", lambda r: len(r.gaps)),
    of_receiver(
        "gaps_passed",
        "Open gaps that it has gone past, so that its copy is wrong.",
        lambda r: sum(gap.state is GapState.PASSED for gap in r.gaps),
    ),
    of_receiver(
        "gaps_total",
        "Gaps that have opened.",
        lambda r: dict.fromkeys(Cause, 0) | r.gap_totals,
        "cause",
    ),
    of_receiver(
        "gap_opened_timestamp_seconds",
        "When its oldest open gap of this cause opened.",
        _opened_at_by_cause,
        "cause",
    ),
    of_receiver(
        "gap_after_revision",
        "The revision after which its oldest open gap begins.",
        lambda r: {gap.origin: float(gap.after) for gap in _oldest_gap(r) if gap.after},
        "origin",
    ),
    of_receiver(
        "gap_through_revision",
        "The last revision that its oldest open gap lacks.",
        lambda r: {gap.origin: float(gap.through) for gap in _oldest_gap(r) if gap.through},
        "origin",
    ),
)

_STOPS = (
    of_receiver("receiver_stopped", "1 while its stop is latched.", lambda r: r.stop is not None),
    of_receiver(
        "stop_timestamp_seconds",
        "While its stop is latched: when it was told to stop.",
        lambda r: r.stop.at if r.stop else None,
    ),
    of_receiver("stops_total", "Times that it was told to stop.", lambda r: r.stops_total),
    of_receiver(
        "stop_enforced",
        "While its stop is latched: 1 if every brake is on, or its guard has obeyed.",
        lambda r: r.stop.enforcement is Enforcement.ENFORCED if r.stop else None,
    ),
    of_receiver(
        "stop_overrun",
        "1 if it has gone on committing since it was told to stop.",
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

_REPORTS = (
    _reported("report_timestamp_seconds", "When it last reported.", lambda r: r.at),
    _reported("queue_depth", "Items in its own queue.", lambda r: r.queue_depth),
    _reported(
        "queue_oldest_timestamp_seconds",
        "When the oldest item in its own queue arrived.",
        lambda r: r.queue_oldest_at,
    ),
    _reported(
        "stage_seconds_total",
        "Time spent in receiving, validating, writing and checkpointing.",
        lambda r: r.stage_seconds,
        "stage",
    ),
    _count("reconnects", "Times that it connected again."),
    _count("duplicates", "Duplicates that it skipped."),
    _count("idempotency_conflicts", "Writes that met a row which was there already."),
    _count("dead_letters", "Records that it set aside as dead letters."),
)

CORE_METRICS: dict[str, tuple[Metric, ...]] = {
    "The sidecar itself": _SIDECAR,
    "What has arrived": _ARRIVALS,
    "Receivers": _RECEIVERS,
    "Gaps": _GAPS,
    "Stops and brakes": _STOPS,
    "What receivers report of themselves": _REPORTS,
}
