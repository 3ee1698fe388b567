"""Totals of what a stream has carried. They are saved with the journal, so none counts twice."""

from itertools import compress

from msgspec import Struct

from exporter.core.log.chain import AppendCounts
from exporter.model.events import Batch
from exporter.model.records import OVERFLOW, OperationCounts

MAX_LABEL_PAIRS = 1_500  # 500 tables with three operations each.


class InvalidRecord(Struct, frozen=True):
    reason: str
    partition: int
    offset: int
    at: float


class Counters(Struct):
    changesets: int = 0
    bytes: int = 0
    duplicates: int = 0
    conflicts: int = 0
    unchecked: int = 0  # Changesets with no link to check.
    invalid: dict[str, int] = {}  # By reason.
    last_invalid: InvalidRecord | None = None
    operations: OperationCounts = {}
    received_at: float | None = None  # The newest record's own timestamp, in wall time.
    arrived_at: float | None = None  # When a change last came, the first catching up aside.
    blind_spots: int = 0
    reconnects: int = 0

    def count(self, batch: Batch, counts: AppendCounts) -> None:
        records = batch.records
        faulty = list(compress(range(len(records)), records.faults))
        self.changesets += sum(records.are_changes) - sum(records.are_changes[i] for i in faulty)
        self.bytes += sum(records.sizes)
        self.duplicates += len(counts.duplicate_offsets)
        self.conflicts += counts.conflicts
        self.unchecked += counts.unchecked
        for index in faulty:
            reason, offset = str(records.faults[index]), records.offsets[index]
            self.invalid[reason] = self.invalid.get(reason, 0) + 1
            self.last_invalid = InvalidRecord(reason, batch.partition, offset, batch.at)
        if records.times_ms[-1] >= 0:
            self.received_at = max(self.received_at or 0, records.times_ms[-1] / 1000)
        for key, (count, size) in batch.operations.items():
            if key not in self.operations and len(self.operations) >= MAX_LABEL_PAIRS:
                key = self._overflow_key(key[1])
            before = self.operations.get(key, (0, 0))
            self.operations[key] = (before[0] + count, before[1] + size)

    def _overflow_key(self, operation: str) -> tuple[str, str]:
        is_known = any(known == operation for _, known in self.operations)
        return OVERFLOW, operation if is_known else OVERFLOW
