"""A receiver's latest incident: gaps and stops that overlap in time, and what was done."""

import math
from collections.abc import Iterator

from msgspec import Struct

from exporter.core.control.stops import AuditEntry
from exporter.core.snapshot import LedgerSnapshot, ReceiverSnapshot
from exporter.model.commands import EXTERNAL_MOVE
from exporter.model.gaps import Gap, GapState
from exporter.status.acknowledged import acknowledged_losses_ahead
from tlsync import NOTHING


class LatestIncident(Struct, frozen=True):
    starts: set[float]  # Of each of its gaps and stops. Empty: the receiver has had none.
    ended_gaps: list[Gap]
    entries: list[AuditEntry]  # Since it began: the receiver's, and those of the whole stream.

    def has(self, *actions: str) -> bool:
        return any(entry.action in actions for entry in self.entries)

    @property
    def has_move(self) -> bool:
        return self.has("recover", EXTERNAL_MOVE)

    def gaps_ended_as(self, state: GapState) -> list[Gap]:
        return [gap for gap in self.ended_gaps if gap.state is state]


def latest_incident(ledger: LedgerSnapshot, receiver: ReceiverSnapshot) -> LatestIncident:
    entries = [e for e in ledger.audit_log if e.receiver in (None, receiver.settings.name)]
    starts: set[float] = set()
    latest_end = -math.inf
    for start, end in sorted([*_gap_spans(ledger, receiver), *_stop_spans(receiver, entries)]):
        if start > latest_end:
            starts.clear()
        starts.add(start)
        latest_end = max(latest_end, end)
    since = min(starts, default=math.inf)
    return LatestIncident(
        starts,
        [gap for gap in receiver.ended_gaps if gap.opened_at >= since],
        [entry for entry in entries if entry.at >= since],
    )


def _gap_spans(ledger: LedgerSnapshot, receiver: ReceiverSnapshot) -> Iterator[tuple[float, float]]:
    """An acknowledged gap lasts until the receiver is past it."""
    ahead = list(acknowledged_losses_ahead(ledger, receiver))
    for gap in (*receiver.ended_gaps, *receiver.gaps):
        is_halting = gap.state is GapState.ACKNOWLEDGED and any(
            origin == gap.origin and loss.after < (gap.through or NOTHING) <= loss.through
            for origin, loss in ahead
        )
        yield gap.opened_at, math.inf if is_halting or gap.ended_at is None else gap.ended_at


def _stop_spans(
    receiver: ReceiverSnapshot, entries: list[AuditEntry]
) -> Iterator[tuple[float, float]]:
    stopped_at = None
    for entry in entries:
        if entry.action == "stop":
            stopped_at = entry.at
        elif entry.action == "resume" and stopped_at is not None:
            yield stopped_at, entry.at
            stopped_at = None
    if receiver.stops.active:
        yield receiver.stops.active.at, math.inf
