"""A transaction topic's boundaries: the BEGIN and the END of each transaction.

The topic has one ledger, and each of its streams has a cursor in that journal.
"""

from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import repeat
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from exporter.core.log.journal import JournalReader
from exporter.formats.base import DecodedBatch, Format, Message, undecoded_records
from exporter.formats.schema_registry import Registry, as_json
from exporter.model.records import Offsets
from tlsync import Unreadable
from tlsync.debezium.transactions import decode_end


class BoundaryFormat(Format):
    """An END keeps its id as its position, and its counts. A BEGIN keeps only its timestamp."""

    def __init__(self, registry: Registry | None) -> None:
        self._registry, self.may_block = registry, registry is not None

    def read(self, messages: Sequence[Message]) -> DecodedBatch:
        records = undecoded_records(messages)
        for index, message in enumerate(messages):
            try:
                if end := decode_end(as_json(message.value(), self._registry)):
                    records.source_positions[index] = end.id
                    records.source_times_ms[index] = end.source_ms
                    records.row_counts[index] = end.row_counts
            except Unreadable as error:
                records.faults[index] = error.reason.value
        return DecodedBatch(records, {}, [])


class Boundary(NamedTuple):
    sent_ms: int
    partition: int
    offset: int
    fault: str | None
    transaction: str | None  # None: it is no END.
    source_ms: int | None
    row_counts: dict[str, int] | None


class BoundaryCursor(Struct):
    generation: int = 0
    read_to: Offsets = {}
    truncations: dict[int, int] = {}
    last_sent_ms: dict[int, int] = {}  # By partition.
    has_skipped: bool = False  # Boundaries were missed, and no END has been read since.

    def follow(self, journal: JournalReader, generation: int) -> None:
        """Go on after a first start, a reset, a truncation, or records that are gone."""
        if generation != self.generation:
            self.generation, self.read_to, self.has_skipped = generation, {}, True
        for partition, log in journal.logs.items():
            offset = self.read_to.get(partition, 0)
            if log.truncations != self.truncations.get(partition, 0):
                offset, self.has_skipped = min(offset, log.journal_end), True
            self.has_skipped |= log.unseen_between(offset, log.journal_end) > 0
            self.read_to[partition] = max(offset, log.journal_start)
            self.truncations[partition] = log.truncations

    def read(self, journal: JournalReader) -> Iterator[tuple[Boundary, int]]:
        """In the order in which they were sent, each with the timestamp of a boundary before it."""
        partitions = [self._boundaries(journal, partition) for partition in journal.logs]
        for boundary in merge(*partitions, key=attrgetter("sent_ms")):
            self.read_to[boundary.partition] = boundary.offset + 1
            if boundary.fault is None:
                before = (
                    sent_ms
                    for partition, sent_ms in self.last_sent_ms.items()
                    if sent_ms < boundary.sent_ms or partition == boundary.partition
                )
                previous = max(before, default=0) if boundary.transaction else 0
                self.last_sent_ms[boundary.partition] = boundary.sent_ms
                yield boundary, previous
        for partition, log in journal.logs.items():
            self.read_to[partition] = max(self.read_to[partition], log.journal_end)

    def has_read_all(self, journal: JournalReader) -> bool:
        return all(self.read_to.get(p, 0) >= log.journal_end for p, log in journal.logs.items())

    def _boundaries(self, journal: JournalReader, partition: int) -> Iterator[Boundary]:
        end = journal.logs[partition].journal_end
        for r in journal.columns(partition, self.read_to[partition], end):
            columns = r.offsets, r.faults, r.source_positions, r.source_times_ms, r.row_counts
            yield from map(Boundary, r.times_ms, repeat(partition), *columns)
