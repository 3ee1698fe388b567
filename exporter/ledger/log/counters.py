"""Totals of what a stream has carried. They are saved with its position, so none counts twice."""

from itertools import compress

from msgspec import Struct

from exporter.ledger.events import Batch, Tally
from exporter.ledger.log.chain import Counts

OVERFLOW = "_other"
MOST_LABEL_PAIRS = 1_500  # 500 tables with three operations each.


class Invalid(Struct, frozen=True):
    reason: str
    partition: int
    offset: int
    at: float


class Counters(Struct):
    changesets: int = 0
    bytes: int = 0
    duplicates: int = 0
    conflicts: int = 0
    unchecked: int = 0
    invalid: dict[str, int] = {}
    last_invalid: Invalid | None = None
    operations: Tally = {}
    received_at: float | None = None  # The latest record's own timestamp.
    arrived_at: float | None = None  # When the latest came, if not with the first catching up.
    blind_spots: int = 0
    reconnects: int = 0

    def count(self, batch: Batch, counts: Counts) -> None:
        records = batch.records
        faulty = list(compress(range(len(records)), records.faults))
        self.changesets += sum(records.are_changes) - sum(records.are_changes[i] for i in faulty)
        self.bytes += sum(records.sizes)
        self.duplicates += len(counts.duplicates)
        self.conflicts += counts.conflicts
        self.unchecked += counts.unchecked
        for index in faulty:
            reason = str(records.faults[index])
            self.invalid[reason] = self.invalid.get(reason, 0) + 1
            self.last_invalid = Invalid(reason, batch.partition, records.offsets[index], batch.at)
        if records.times_ms[-1] >= 0:
            self.received_at = max(self.received_at or 0, records.times_ms[-1] / 1000)
        for key, (count, size) in batch.operations.items():
            if key not in self.operations and len(self.operations) >= MOST_LABEL_PAIRS:
                key = self._overflow(key[1])
            before = self.operations.get(key, (0, 0))
            self.operations[key] = (before[0] + count, before[1] + size)

    def _overflow(self, operation: str) -> tuple[str, str]:
        is_known = any(known == operation for _, known in self.operations)
        return OVERFLOW, operation if is_known else OVERFLOW
