"""Prometheus, OTLP, the reference page and the checks of rules and dashboards all read this."""

from collections.abc import Iterable
from importlib.metadata import version

from exporter.ledger.counters import OVERFLOW
from exporter.ledger.findings import GapState
from exporter.ledger.holes import Cause
from exporter.ledger.views import GapView, ReceiverView, State
from exporter.metrics.model import of_process, of_receiver, of_stream
from tlsync import Reason

MOST_ORIGIN_LABELS = 100
VERSION = version("tlsync")


def _by_origin(revisions: Iterable[tuple[str, str]]) -> dict[str, float]:
    values: dict[str, float] = {}
    for origin, revision in revisions:
        label = origin if len(values) < MOST_ORIGIN_LABELS else OVERFLOW
        values[label] = max(float(revision), values.get(label, -1))
    return values


def _oldest_gap(receiver: ReceiverView) -> list[GapView]:
    return [gap for gap in receiver.gaps if gap.origin is not None][:1]


CATALOGUE = (
    # The exporter's own view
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
        "blind_spots",
        "Blind spots that are undecided or recent, over all receivers.",
        lambda s: len(s.blind_spots),
    ),
    of_process(
        "state_saved", "1 while the state file is written.", lambda p: not p.storage_problem
    ),
    of_process("start_timestamp_seconds", "When the sidecar started.", lambda p: p.started_at),
    of_process("build_info", "Always 1.", lambda _: {VERSION: 1}, "version"),
    # What has arrived
    of_stream(
        "received_revision",
        "The highest revision that has arrived.",
        lambda s: _by_origin((each.origin, each.received) for each in s.origins),
        "origin",
    ),
    of_stream(
        "received_offset",
        "The next offset that the sidecar will read.",
        lambda s: {each.partition: each.received for each in s.partitions},
        "partition",
    ),
    of_stream(
        "received_timestamp_seconds", "The newest record's timestamp.", lambda s: s.received_at
    ),
    of_stream("changesets_total", "Changesets read, duplicates included.", lambda s: s.changesets),
    of_stream("received_bytes_total", "Bytes of record values read.", lambda s: s.bytes),
    of_stream("duplicates_total", "Changesets that had come before.", lambda s: s.duplicates),
    of_stream(
        "conflicts_total",
        "Changesets that use a revision again, with a later commit time.",
        lambda s: s.conflicts,
    ),
    of_stream(
        "unchecked_changesets_total",
        "Changesets whose link cannot be checked, as legacy ones have none.",
        lambda s: s.unchecked,
    ),
    of_stream(
        "legacy_origins",
        "Origins whose latest changeset was a legacy one.",
        lambda s: sum(each.legacy for each in s.origins),
    ),
    of_stream(
        "invalid_records_total",
        "Records that cannot be read.",
        lambda s: {reason.value: 0 for reason in Reason} | s.invalid,
        "reason",
    ),
    of_stream(
        "operations_total",
        "Operations within changesets.",
        lambda s: {(each.table, each.op): each.count for each in s.operations},
        "table",
        "op",
    ),
    of_stream(
        "operation_bytes_total",
        "Bytes of those operations.",
        lambda s: {(each.table, each.op): each.bytes for each in s.operations},
        "table",
        "op",
    ),
    # Receivers
    of_receiver(
        "receiver_state",
        "1 for the present state, 0 for the others.",
        lambda r: {state: state is r.state for state in State},
        "state",
    ),
    of_receiver("receiver_members", "Members of its group.", lambda r: r.members),
    of_receiver(
        "committed_revision",
        "The highest revision that it has durably processed.",
        lambda r: _by_origin(r.committed_revisions.items()),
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
    of_receiver(
        "dead_letters_total",
        "Dead letters that have arrived.",
        lambda r: r.dead_letters.total if r.dead_letters else None,
    ),
    of_receiver(
        "dead_letters",
        "Dead letters that their topic still holds.",
        lambda r: r.dead_letters.held if r.dead_letters else None,
    ),
    of_receiver(
        "dead_letter_errors_total",
        "Dead letters by the topic that they came from and their class of error.",
        lambda r: (
            {(k.origin_topic, k.error): k.count for k in r.dead_letters.kinds}
            if r.dead_letters
            else None
        ),
        "origin_topic",
        "error_class",
    ),
    # Gaps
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
        "gap_after_revision",
        "The revision after which its oldest open gap begins.",
        lambda r: {gap.origin: float(gap.after or 0) for gap in _oldest_gap(r)},
        "origin",
    ),
    of_receiver(
        "gap_through_revision",
        "The last revision that its oldest open gap lacks.",
        lambda r: {gap.origin: float(gap.through or 0) for gap in _oldest_gap(r)},
        "origin",
    ),
    of_receiver("receiver_stopped", "1 while its stop is latched.", lambda r: r.stop is not None),
)
