"""What the sidecar keeps of Kafka's records: headers and sizes, never payloads."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from operator import add
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from tlsync import NOTHING, Changeset, Reason
from tlsync.change import Change

Offsets = dict[int, int]  # By partition.
OperationCounts = dict[tuple[str, str], tuple[int, int]]  # (table, operation): (count, bytes).

OVERFLOW = "_other"  # The metric label that stands for all values beyond a limit.


class Record(Struct, gc=False):
    offset: int
    time_ms: int
    size: int
    changeset: Changeset | None = None
    fault: str | None = None  # Why it could not be decoded.
    repeated: bool = False  # It is a duplicate of an earlier record.
    source_ms: int | None = None  # When the source database committed it, if it is no changeset.
    is_change: bool = True  # False for heartbeats, metadata and tombstones.
    # Of a GoldenGate Data Streams position, or of the value of a changeset that begins a chain.
    position_hash: int | None = None
    # These name a database's change once it is lost. Of a transaction's END: its counts and its id.
    row_counts: dict[str, int] | None = None  # By table.
    source_position: str | None = None

    @property
    def is_unreadable(self) -> bool:
        return is_unreadable(self.fault)


def is_unreadable(fault: str | None) -> bool:
    """Whether a record with this fault may hide a changeset. A null value hides none."""
    return fault is not None and fault != Reason.NULL


class Records(Struct, array_like=True):
    """Records of one partition, in order, as a list for each field of Record and its Changeset.

    Every record of a stream passes through in this form, which spares two objects for each and
    lets builtins do the sums. Indexing and iterating give copies.
    """

    offsets: list[int] = []
    times_ms: list[int] = []
    sizes: list[int] = []
    origins: list[str | None] = []  # None where there is no changeset.
    revisions: list[int] = []
    previous: list[int | None] = []
    commit_times_ms: list[int | None] = []
    faults: list[str | None] = []
    repeated: list[bool] = []
    source_times_ms: list[int | None] = []
    are_changes: list[bool] = []
    position_hashes: list[int | None] = []
    row_counts: list[dict[str, int] | None] = []
    source_positions: list[str | None] = []

    @staticmethod
    def of(records: Iterable[Record]) -> "Records":
        return Records(*map(list, zip(*map(_row, records), strict=True)))

    @staticmethod
    def undecoded(offsets: list[int], times_ms: list[int], sizes: list[int]) -> "Records":
        """Records with defaults in every column that a format fills in."""
        defaults = _row(Record(0, 0, 0))[3:]
        return Records(offsets, times_ms, sizes, *([each] * len(offsets) for each in defaults))

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, index: int) -> Record:
        changeset = None
        if (origin := self.origins[index]) is not None:
            link = self.revisions[index], self.previous[index], self.commit_times_ms[index]
            changeset = Changeset(origin, *link)
        return Record(
            self.offsets[index],
            self.times_ms[index],
            self.sizes[index],
            changeset,
            self.faults[index],
            self.repeated[index],
            self.source_times_ms[index],
            self.are_changes[index],
            self.position_hashes[index],
            self.row_counts[index],
            self.source_positions[index],
        )

    def __iter__(self) -> Iterator[Record]:
        return map(self.__getitem__, range(len(self)))

    def __add__(self, later: "Records") -> "Records":
        return Records(*map(add, astuple(self), astuple(later)))

    def index(self, offset: int) -> int:
        """The index of the first record at or after the offset."""
        return bisect_left(self.offsets, offset)

    def part(self, begin: int, end: int) -> "Records":
        if (begin, end) == (0, len(self)):
            return self
        return Records(*(column[begin:end] for column in astuple(self)))

    def picked(self, indexes: list[int]) -> "Records":
        return Records(*([column[index] for index in indexes] for column in astuple(self)))


class ChangeRun(Struct, frozen=True, gc=False):
    """Row changes of one table, in order and with no duplicate, that were not decoded one by one.

    Its batch also holds a decoded change of that table before the run, and one after it.
    """

    sample: Change  # One of the changes, which shows their columns if any does.
    indexes: list[int]  # Of the changes in their batch.
    positions: list[int]

    @property
    def source(self) -> str:
        return self.sample.source

    @property
    def table(self) -> str:
        return self.sample.table


def _row(record: Record) -> tuple[Any, ...]:
    offset, time_ms, size, changeset, *others = astuple(record)
    link = astuple(changeset) if changeset else (None, NOTHING, None, None)
    return offset, time_ms, size, *link, *others
