"""The rules for stopping, resuming, holding and acknowledging. Each action is audited."""

from collections import Counter

from msgspec import Struct

from exporter.core.control.stops import AuditEntry, StopState
from exporter.core.gaps.book import GapBook
from exporter.core.gaps.moves import has_copies
from exporter.core.progress.receiver import Receiver
from exporter.model.commands import (
    EXTERNAL_MOVE,
    PLACEHOLDER_REASON,
    Acknowledge,
    AlertOutcome,
    AnnounceMoves,
    GapStillOpen,
    Hold,
    NoSuchGap,
    ReasonRequired,
    Resume,
    Stop,
)
from exporter.model.gaps import Gap, GapState

MAX_AUDIT_ENTRIES = 200
MAX_EXTERNAL_MOVES = 50  # In addition. A short job that runs on during a gap causes many.
MAX_AUDITED_GAPS = 11  # Ten are shown, and one more says that there were more.


class Control(Struct):
    stops: dict[str, StopState] = {}  # By receiver.
    held_until: float = 0
    audit_log: list[AuditEntry] = []  # Replaced and never changed, so snapshots can share it.

    def record(self, entry: AuditEntry) -> None:
        self.audit_log = _within_limits([*self.audit_log, entry])

    def stop(self, receiver: Receiver, command: Stop, now: float) -> bool:
        if self.stops[command.receiver].active:
            return False
        self._record_stop(
            receiver, AuditEntry("stop", command.who, now, command.reason, command.receiver)
        )
        return True

    def stop_for_gap(self, receiver: Receiver, who: str, now: float) -> AlertOutcome:
        name = receiver.settings.name
        if self.stops[name].active:
            return AlertOutcome.ALREADY_STOPPED
        if not receiver.open_gaps:
            return AlertOutcome.NO_GAP
        if now < self.held_until:
            return AlertOutcome.HELD
        gap = next((gap for gap in receiver.open_gaps if not gap.overridden), None)
        if gap is None:
            return AlertOutcome.OVERRIDDEN
        self._record_stop(receiver, AuditEntry("stop", who, now, "", name, (gap.id,)))
        return AlertOutcome.STOPPED

    def stop_for_alert(self, receiver: Receiver, who: str, now: float) -> AlertOutcome:
        is_running = not self.stops[receiver.settings.name].active
        if receiver.settings.quiet and receiver.open_gaps and is_running:
            return AlertOutcome.QUIET
        return self.stop_for_gap(receiver, who, now)

    def resume(self, receiver: Receiver, command: Resume, now: float) -> bool:
        stops, gaps = self.stops[command.receiver], receiver.open_gaps
        if command.force and not command.reason:
            raise ReasonRequired
        if not stops.active and all(gap.overridden for gap in gaps):
            return False
        if gaps and not command.force and not (command.to_apply_copies and has_copies(receiver)):
            raise GapStillOpen(gaps[0].id)
        for gap in gaps:
            gap.overridden = True
        stops.resume()
        receiver.progress.waiting_since.clear()  # The time that it was stopped is no stall.
        receiver.progress.unblocked_at = now
        self.record(_entry("resume", command, now, gaps if command.force else []))
        return True

    def acknowledge(
        self, receiver: Receiver, book: GapBook, command: Acknowledge, now: float
    ) -> list[str]:
        gaps = [gap for gap in book.open if command.gap_id in (None, gap.id)]
        if command.reason in ("", PLACEHOLDER_REASON):
            raise ReasonRequired
        if not gaps:
            raise NoSuchGap(command.gap_id, [gap.id for gap in book.open])
        for gap in gaps:
            if gap.origin is not None and gap.after is not None and gap.through is not None:
                receiver.origin_progress(gap.origin).acknowledge(gap.after, gap.through, now)
            elif gap.is_of_missing_rows:
                receiver.progress.missing_rows = []
            else:
                for loss in receiver.progress.unidentified_losses:
                    loss.acknowledged |= not loss.uncertainty
            book.end(gap, GapState.ACKNOWLEDGED, now)
        if all(gap.is_of_missing_rows for gap in book.open):
            receiver.progress.lost_contents = None
        receiver.progress.waiting_since.clear()
        self.record(_entry("ack", command, now, gaps))
        return [gap.id for gap in gaps]

    def hold(self, command: Hold, now: float) -> float:
        """It replaces any earlier hold, so a hold of 0 seconds ends one."""
        self.held_until = now + command.seconds
        self.record(AuditEntry("hold", command.who, now, command.reason, None, (), command.seconds))
        return self.held_until

    def shift_hold(self, seconds: float) -> None:
        """Keep what is left of the hold, when the clock that it is compared with jumps."""
        if self.held_until:
            self.held_until += seconds

    def merge(self, other: "Control") -> None:
        for name, stops in other.stops.items():
            self.stops[name].merge(stops)
        entries = sorted({*self.audit_log, *other.audit_log}, key=lambda entry: entry.at)
        self.audit_log = _within_limits(entries)
        self.held_until = max(self.held_until, other.held_until)

    def announce_moves(self, receiver: Receiver, command: AnnounceMoves, now: float) -> None:
        moves = tuple((move.partition, move.to_offset) for move in command.moves)
        receiver.progress.announced_moves = dict(moves)
        entry = AuditEntry(
            "recover", command.who, now, command.reason, command.receiver, moves=moves
        )
        self.record(entry)

    def _record_stop(self, receiver: Receiver, entry: AuditEntry) -> None:
        self.stops[receiver.settings.name].stop(entry, receiver.settings.brakes)
        self.record(entry)


def _within_limits(entries: list[AuditEntry]) -> list[AuditEntry]:
    """Drop the oldest. External moves displace only those of the receiver that has the most."""
    moves = [index for index, each in enumerate(entries) if each.action == EXTERNAL_MOVE]
    others = [index for index, each in enumerate(entries) if each.action != EXTERNAL_MOVE]
    while len(moves) > MAX_EXTERNAL_MOVES:
        ((busiest, _),) = Counter(entries[index].receiver for index in moves).most_common(1)
        moves.remove(next(index for index in moves if entries[index].receiver == busiest))
    return [entries[index] for index in sorted(moves + others[-MAX_AUDIT_ENTRIES:])]


def _entry(action: str, command: Resume | Acknowledge, now: float, gaps: list[Gap]) -> AuditEntry:
    ids = tuple(gap.id for gap in gaps[:MAX_AUDITED_GAPS])
    return AuditEntry(action, command.who, now, command.reason, command.receiver, ids)
