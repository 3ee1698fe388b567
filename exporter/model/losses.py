"""What a loss held, in the terms of the source database. No row data is among it."""

from msgspec import Struct

from exporter.model.records import OVERFLOW

MAX_DATE_MS = 253_402_300_799_000  # The end of the year 9999.
MAX_RANGES = 1_000
MAX_TABLES = 500  # Further ones are counted together.
MAX_NAMED_TRANSACTIONS = 1_000  # Of those that lack rows.


class OffsetRange(Struct, frozen=True):
    partition: int
    first: int
    last: int


class SourcePoint(Struct, frozen=True):
    time_ms: int
    position: str | None = None  # As the database's own tools write it.


def is_date(time_ms: int | None) -> bool:
    return time_ms is not None and 0 < time_ms < MAX_DATE_MS


class LostContents(Struct, frozen=True):
    offsets: list[OffsetRange] = []
    unread: int = 0  # Of those offsets. The other fields say nothing of these.
    row_counts: dict[str, int] = {}  # By table.
    earliest: SourcePoint | None = None
    latest: SourcePoint | None = None
    transactions: list[str] = []  # Known only of rows that never reached the topic.

    def __add__(self, later: "LostContents") -> "LostContents":
        counts = dict(self.row_counts)
        for table, rows in later.row_counts.items():
            name = table if table in counts or len(counts) < MAX_TABLES else OVERFLOW
            counts[name] = counts.get(name, 0) + rows
        points = [p for p in (self.earliest, self.latest, later.earliest, later.latest) if p]
        points.sort(key=lambda point: point.time_ms)
        return LostContents(
            _joined([*self.offsets, *later.offsets]),
            self.unread + later.unread,
            counts,
            points[0] if points else None,
            points[-1] if points else None,
            [*self.transactions, *later.transactions],
        )


class MissingRows(Struct, frozen=True):
    """Rows of one table that their transaction has counted, and the topic never carried."""

    transaction: str | None  # None: of several, which are too many to name.
    table: str
    count: int
    source_ms: int | None
    sent_ms: int  # The timestamp of the transaction's END in Kafka.


def _joined(ranges: list[OffsetRange]) -> list[OffsetRange]:
    """Beyond the limit, a range also spans what lies between two losses."""
    joined: list[OffsetRange] = []
    for each in sorted(ranges, key=lambda each: (each.partition, each.first)):
        last = joined[-1] if joined and joined[-1].partition == each.partition else None
        if last and (each.first <= last.last + 1 or len(ranges) > MAX_RANGES):
            joined[-1] = OffsetRange(each.partition, last.first, max(last.last, each.last))
        else:
            joined.append(each)
    return joined
