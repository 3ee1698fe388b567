"""Copies a stream's gaps and audit entries to the archive, as its ledger keeps only the latest."""

from copy import copy

from msgspec.structs import replace

from exporter.core.control.control import MAX_AUDIT_ENTRIES
from exporter.core.control.stops import AuditEntry, Enforcement, StopState
from exporter.core.gaps.book import GapBook
from exporter.core.state import LedgerState
from exporter.model.clock import Instant
from exporter.model.gaps import Gap, GapState
from exporter.storage.archive import Archive
from exporter.storage.archive_entries import ArchivedAction, ArchivedGap, action_key, gap_key


class Archiver:
    """Of one stream. What is in the archive already keeps its times, so a restart adds nothing."""

    def __init__(self, archive: Archive, stream: str, state: LedgerState) -> None:
        self._archive, self._stream, self._state = archive, stream, state
        # The ledger's own objects, which it ends in place. Its list of ended gaps would not do:
        # one `ack` can end more than that holds, and a reload can drop it with its receiver.
        self._open: dict[str, tuple[Gap, ArchivedGap]] = {}
        self._stops: dict[AuditEntry, ArchivedAction] = {}
        # As they were last seen. The ledger replaces these lists, and never changes them.
        self._ended: dict[str, list[Gap]] = {}  # By receiver.
        self._audit_log: list[AuditEntry] = []

    def record_changes(self, now: Instant) -> None:
        """Call it after each evaluation, which is where gaps open, and before the last save."""
        for receiver, book in self._state.gaps.items():
            if book.ended and book.ended is not self._ended.get(receiver):
                self._add_ended_gaps(receiver, book, now)
            for gap in book.open:
                if gap.id not in self._open:
                    self._open[gap.id] = gap, self._find_or_add_gap(receiver, gap, now)
        self._ended = {name: book.ended for name, book in self._state.gaps.items() if book.ended}
        for gap, known in list(self._open.values()):
            if gap != known.gap:
                self._update_gap(gap, known, now)
        self._add_actions(now)
        self._update_stops(now)

    def _add_ended_gaps(self, receiver: str, book: GapBook, now: Instant) -> None:
        """Those that were never seen open, as in a state that is older than the archive."""
        seen = {gap.id for gap in self._ended.get(receiver, ())}
        has_forgotten = sum(book.totals.values()) > len(book.open) + len(book.ended)
        for gap in book.ended:
            if gap.id not in seen and self._archive.find(self._stream, gap_key(gap)) is None:
                entry = self._find_or_add_gap(receiver, gap, now)
                if has_forgotten and gap is book.ended[0] and entry.ended:
                    self._archive.note_dropped(self._stream, entry.ended)

    def _find_or_add_gap(self, receiver: str, gap: Gap, now: Instant) -> ArchivedGap:
        if isinstance(known := self._archive.find(self._stream, gap_key(gap)), ArchivedGap):
            return known
        ended = None if gap.ended_at is None else _at(gap.ended_at, now)
        was_passed = None if ended else gap.state is GapState.PASSED
        topic = self._state.log.identity.topic
        entry = ArchivedGap(receiver, topic, copy(gap), was_passed, _at(gap.opened_at, now), ended)
        self._archive.put(self._stream, entry)
        return entry

    def _update_gap(self, gap: Gap, known: ArchivedGap, now: Instant) -> None:
        ended = None if gap.ended_at is None else _at(gap.ended_at, now)
        was_passed = known.was_passed or gap.state is GapState.PASSED
        entry = replace(known, gap=copy(gap), was_passed=was_passed, ended=ended)
        self._archive.put(self._stream, entry)
        self._open[gap.id] = gap, entry
        if ended:
            del self._open[gap.id]

    def _add_actions(self, now: Instant) -> None:
        log = self._state.control.audit_log
        if log is self._audit_log:
            return
        for entry in set(log) - set(self._audit_log):
            if self._archive.find(self._stream, action_key(entry)) is None:
                at = _at(entry.at, now)
                self._archive.put(self._stream, ArchivedAction(entry, at, at))
                if entry == log[0] and len(log) >= MAX_AUDIT_ENTRIES:
                    self._archive.note_dropped(self._stream, at)
        self._audit_log = log

    def _update_stops(self, now: Instant) -> None:
        in_force = {each.active: each for each in self._state.control.stops.values() if each.active}
        for stop in self._stops.keys() - in_force.keys():
            self._archive.put(self._stream, replace(self._stops.pop(stop), ended=now))
        for stop, stops in in_force.items():
            known = self._stops.get(stop) or self._archive.find(self._stream, action_key(stop))
            if not isinstance(known, ArchivedAction):
                known = ArchivedAction(stop, _at(stop.at, now), None)
            enforced = known.enforced or _enforced_since(stops, now)
            entry = replace(known, ended=None, enforcement=stops.enforcement, enforced=enforced)
            if entry != known:
                self._archive.put(self._stream, entry)
            self._stops[stop] = entry


def _enforced_since(stops: StopState, now: Instant) -> Instant | None:
    if stops.enforcement is not Enforcement.ENFORCED:
        return None
    done = [brake.done_at for brake in stops.brakes.values() if brake.done_at]
    return _at(max(done, default=stops.obeyed_at or now.monotonic), now)


def _at(monotonic: float, now: Instant) -> Instant:
    return Instant(monotonic, now.wall_offset)
