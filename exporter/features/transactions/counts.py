"""Holds each table's distinct rows against the count in its transaction's END.

Rows and ENDs are on different topics, so either may be read first. Once both topics have been read
for `late_after` beyond a transaction's last sign of life, one that lacks rows is:

| If it                                                        | Its rows are                     |
|--------------------------------------------------------------|----------------------------------|
| began before the sidecar did                                 | not judged                       |
| was judged before, and a restarted connector sends its end   | not judged                       |
| may have begun before a record that could not be counted     | unchecked, which is a blind spot |
| has ended twice, the second time with a lower count          | unchecked                        |
| has no END                                                   | unchecked, with a warning        |
| is none of these                                             | missing, which is a gap          |

A connector sends one transaction at a time, so the boundary before an END bounds when it began.
Times that end in `sent_ms` are those of Kafka's records.
"""

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct, field
from msgspec.structs import replace

from exporter.features.transactions.row_numbers import MAX_BLOCKS, RowNumbers
from exporter.model.events import RowsArrived, RowsMissing, RowsUnchecked
from exporter.model.losses import MAX_NAMED_TRANSACTIONS, MissingRows
from exporter.model.settings import REPORTED_FOR
from tlsync.changeset import digest

MAX_UNENDED = 20_000
MAX_ENDED = 5_000  # Further ENDs wait in their topic's journal.
REMEMBERED = 2_048  # Judged transactions, at the least. All are written again at each save.

COMPLETE, MISSING, UNCHECKED = OUTCOMES = "complete", "missing", "unchecked"

Key = tuple[str, str]  # A transaction and a table.
Verdict = RowsMissing | RowsArrived | RowsUnchecked


class End(Struct, frozen=True, gc=False):
    rows: int
    source_ms: int  # 0 if it gives none.
    sent_ms: int
    previous_sent_ms: int  # Of the boundary before it. 0 if there is none.
    is_recounted: bool = False


class TableRows(Struct, gc=False):
    first_sent_ms: int
    active_at: float
    numbers: RowNumbers = field(default_factory=RowNumbers)
    end: End | None = None

    @property
    def lacking(self) -> int:
        assert self.end is not None
        return self.numbers.lacking(self.end.rows)


class Judged(Struct):
    """Two generations of keys. When `recent` is full, `older` is dropped."""

    recent: set[int] = set()
    older: set[int] = set()
    # The latest source time in each, and among those that are forgotten.
    recent_ms: int = 0
    older_ms: int = 0
    forgotten_ms: int = -1

    def __contains__(self, key: Key) -> bool:
        return (hashed := _hash(key)) in self.recent or hashed in self.older

    def add(self, key: Key, source_ms: int) -> None:
        if len(self.recent) >= REMEMBERED:
            if self.older:
                self.forgotten_ms = max(self.forgotten_ms, self.older_ms)
            self.recent, self.older, self.older_ms = set(), self.recent, self.recent_ms
            self.recent_ms = 0
        self.recent.add(_hash(key))
        self.recent_ms = max(self.recent_ms, source_ms)


class Counts(Struct):
    unended: dict[Key, TableRows] = {}
    ended: dict[Key, TableRows] = {}  # These lack rows, which may yet come.
    missing: dict[Key, TableRows] = {}  # These are in gaps.
    judged: Judged = field(default_factory=Judged)
    baseline_sent_ms: int | None = None  # What ended before is not judged. None: not known yet.
    uncounted_sent_ms: int = -1  # A row that was sent until then may have gone uncounted.
    skipped_sent_ms: int = -1  # An END that was sent until then may have gone unread.
    ended_at: float = 0  # When the latest boundary was read.
    totals: dict[str, int] = {}

    def add_rows(self, key: Key, numbers: list[int], sent_ms: int, now: float) -> list[Verdict]:
        entry = self.unended.get(key) or self.ended.get(key) or self.missing.get(key)
        if entry is None:
            if key in self.judged:
                return []
            entry = self.unended[key] = TableRows(sent_ms, now)
        entry.active_at, entry.first_sent_ms = now, min(entry.first_sent_ms, sent_ms)
        entry.numbers.add(numbers)
        if len(entry.numbers.blocks) > MAX_BLOCKS:
            entry.numbers = RowNumbers()
            self.note_uncounted(sent_ms)
        if entry.end is None or entry.lacking:
            return []
        if self.missing.pop(key, None):
            self.judged.add(key, entry.end.source_ms)
            return [RowsArrived(*key)]
        self._close(key, COMPLETE)
        return []

    def add_end(self, key: Key, end: End, now: float) -> None:
        if key in self.missing or key in self.judged:
            return
        entry = self.unended.pop(key, None) or self.ended.get(key) or TableRows(end.sent_ms, now)
        if first := entry.end:  # Before 3.6.1, a connector that restarts may count from 1 again.
            is_recounted = first.is_recounted or end.rows < first.rows
            end = replace(first, rows=max(first.rows, end.rows), is_recounted=is_recounted)
        entry.end, entry.active_at = end, now
        self.ended[key] = entry
        if not entry.lacking:
            self._close(key, COMPLETE)
        elif end.sent_ms < (self.baseline_sent_ms or 0):
            self._close(key, None)
        elif 0 < end.source_ms < self.judged.forgotten_ms:
            self._close(key, UNCHECKED)

    def note_uncounted(self, sent_ms: int) -> None:
        self.uncounted_sent_ms = max(self.uncounted_sent_ms, sent_ms)

    def judge(self, idle_since: float, now: float, can_count: bool) -> Iterator[Verdict]:
        """Those that have ended, and had no sign of life since that time."""
        for key, entry in [each for each in self.ended.items() if each[1].active_at <= idle_since]:
            end = entry.end
            assert end is not None
            may_be_uncounted = end.previous_sent_ms <= self.uncounted_sent_ms
            began_unseen = may_be_uncounted and end.previous_sent_ms <= (self.baseline_sent_ms or 0)
            if began_unseen or not can_count:
                self._close(key, UNCHECKED)
            elif may_be_uncounted or end.is_recounted or end.source_ms <= self.judged.forgotten_ms:
                self._close(key, UNCHECKED)
                yield RowsUnchecked("uncounted", now)
            else:
                self._close(key, MISSING)
                self.missing[key] = entry
                if len(self.missing) > MAX_NAMED_TRANSACTIONS:
                    del self.missing[next(iter(self.missing))]
                yield RowsMissing(MissingRows(*key, entry.lacking, end.source_ms, end.sent_ms))

    def without_end(self, idle_since: float) -> list[Key]:
        """Those whose END should have been read by now."""
        return [
            key
            for key, entry in self.unended.items()
            if entry.active_at <= idle_since and entry.first_sent_ms > self.skipped_sent_ms
        ]

    def forget_unended(self, idle_since: float) -> None:
        """The latest is kept, since its connector may be down and go on with it much later."""
        for key, entry in list(self.unended.items()):
            is_skipped = entry.first_sent_ms <= self.skipped_sent_ms
            is_left_behind = entry.active_at + REPORTED_FOR < min(idle_since, self.ended_at)
            if is_left_behind:
                self._count(UNCHECKED)
            if is_left_behind or (is_skipped and entry.active_at <= idle_since):
                self._forget(key)

    def keep_within_limit(self) -> None:
        for key in list(islice(self.unended, max(0, len(self.unended) - MAX_UNENDED))):
            self._forget(key)

    def _forget(self, key: Key) -> None:
        self.note_uncounted(self.unended.pop(key).first_sent_ms)

    def _close(self, key: Key, outcome: str | None) -> None:
        end = self.ended.pop(key).end
        assert end is not None
        self.judged.add(key, end.source_ms)
        if outcome:
            self._count(outcome)

    def _count(self, outcome: str) -> None:
        self.totals[outcome] = self.totals.get(outcome, 0) + 1


def _hash(key: Key) -> int:
    """The same in every process, as it is saved."""
    return digest(" ".join(key).encode())
