"""A lane is one origin on one partition, or a whole partition where no origin is named.

Source times rise along a lane, give or take the allowed disorder. So the last record that a
receiver has of it bounds all that it lacks, and only that one record is looked up.
"""

from collections.abc import Iterator

from msgspec import Struct

from exporter.ledger.log.journal import Journal
from exporter.ledger.records import Record
from tlsync import NOTHING

MOST_SKEW = 300  # A source time further in the future comes from a wrong clock or zone.
MOST_SOUGHT = 20_000  # Offsets that are searched for a revision which lies behind the commit.
LONGEST_STEP = 8_192


class Lane(Struct, array_like=True, gc=False):
    log: tuple[int, int]  # The incarnation and generation that its offsets belong to.
    # The last record that the receiver has.
    offset: int = -1
    revision: int = NOTHING
    time_ms: int | None = None
    is_future: bool = False
    # Where the latest search began, and for what.
    searched: int = 0
    sought: int | None = None
    # Its origin's highest revision, and since when.
    highest: int = NOTHING
    heard_at: float = 0

    def follow_times(self, journal: Journal, partition: int, position: int, now: float) -> None:
        records = _backwards(journal, partition, self.searched, position)
        if found := next((record for record in records if record.source_ms), None):
            self._stand_on(found.offset, found.source_ms, now)
        self.searched = position

    def follow_origin(
        self, journal: Journal, partition: int, position: int, origin: str, limit: int, now: float
    ) -> None:
        """Revisions above the limit do not count, though the receiver's offset is past them."""
        latest = journal.revisions_before(partition, position).get(origin, NOTHING)
        wanted = min(latest, limit)
        if wanted <= self.revision:
            return
        low = self.searched if wanted == self.sought else self.offset + 1
        low = max(low, position - MOST_SOUGHT) if wanted < latest else low
        self.searched, self.sought = position, wanted
        for record in _backwards(journal, partition, low, position):
            changeset = record.changeset
            if changeset and changeset.origin == origin and changeset.revision <= wanted:
                if changeset.revision > self.revision:
                    self.revision = changeset.revision
                    self._stand_on(record.offset, changeset.commit_time_ms, now)
                return

    def _stand_on(self, offset: int, time_ms: int | None, now: float) -> None:
        self.offset = offset
        self.is_future = time_ms is not None and time_ms > (now + MOST_SKEW) * 1000
        if time_ms is not None and not self.is_future:
            self.time_ms = max(time_ms, self.time_ms or time_ms)


def _backwards(journal: Journal, partition: int, low: int, high: int) -> Iterator[Record]:
    low, step = max(low, journal.logs[partition].first), 8
    while high > low:
        yield from reversed(list(journal.records(partition, max(low, high - step), high)))
        high, step = high - step, min(4 * step, LONGEST_STEP)
