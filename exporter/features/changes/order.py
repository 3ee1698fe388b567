"""Finds duplicates and out-of-order changes in a stream whose changes name no previous one.

Positions rise only within one table of one source on one partition, and a jump proves nothing.

| A change's position is              | It is                                                  |
|-------------------------------------|--------------------------------------------------------|
| above the highest so far            | new                                                    |
| the highest                         | a duplicate if its digest was seen                     |
| lower, and remembered               | a duplicate                                            |
| lower, and recent but not remembered| out of order                                           |
| lower than all that is remembered   | a duplicate: a restarted connector goes back that far  |
| lower, with a later source time     | out of order: the source counts again, after a failover|
"""

from hashlib import blake2b
from heapq import nsmallest
from typing import Any

from msgspec import Struct, field

from exporter.features.changes.snapshots import Snapshots
from exporter.model.records import ChangeRun
from tlsync.change import Change

REMEMBERED = 2_048  # Positions and digests, at the least. All are written again at each save.
MAX_TABLE_PARTITIONS = 5_000  # 400 tables on 12 partitions. The longest silent are forgotten.

_KEY_BITS = 2**63 - 1  # The bits of a position that its copies share.


class TablePartition(Struct, gc=False):
    """One table of one source on one partition. Positions are text, since they exceed 64 bits."""

    highest: str = "-1"
    forgotten_through: str = "-1"  # Positions up to here may no longer be remembered.
    older_through: str = "-1"  # Positions up to here are forgotten next.
    last_digest: int | None = None  # Of the last change at the highest position.
    latest_ms: int = 0
    is_resending: bool = False
    seen_at: float = 0
    snapshots: Snapshots = field(default_factory=Snapshots)


class Order(Struct):
    table_partitions: dict[tuple[int, str, str], TablePartition] = {}
    # Two generations of position keys and digests. When `recent` is full, `older` is dropped.
    recent: set[int] = set()
    older: set[int] = set()

    def table_partition(
        self, partition: int, first: Change, is_read_whole: bool, at: float
    ) -> TablePartition:
        known, key = self.table_partitions, (partition, first.source, first.table)
        if key not in known:
            forget_longest_silent(known, MAX_TABLE_PARTITIONS)
            unseen = "-1" if is_read_whole or first.position is None else str(first.position - 1)
            known[key] = TablePartition(forgotten_through=unseen, older_through=unseen)
        known[key].seen_at = at
        return known[key]

    def add_if_new(self, table: TablePartition, run: ChangeRun) -> bool:
        """Remember a run that lies above the highest position. Any other needs `classify`."""
        if run.positions[0] <= int(table.highest):
            return False
        salt = _salt(run.sample)
        self.recent.update([position & _KEY_BITS ^ salt for position in run.positions])
        return True

    def classify(self, table: TablePartition, changes: dict[int, Change]) -> tuple[list[int], int]:
        """Return the indexes of the duplicates, and how many other changes are out of order."""
        recent, older, salt = self.recent, self.older, _salt(next(iter(changes.values())))
        highest = highest_before = int(table.highest)
        duplicates, late = [], 0
        for index, change in changes.items():
            digest, position, time = change.digest, change.position, change.source_ms or 0
            is_known = digest in recent or digest in older or digest == table.last_digest
            if digest is not None and is_known:
                duplicates.append(index)
                table.is_resending &= digest != table.last_digest
                continue
            if position is not None:
                key = position & _KEY_BITS ^ salt
                if position == highest:
                    if table.is_resending or (digest is None and position == highest_before):
                        duplicates.append(index)
                        continue
                elif position < highest and time > table.latest_ms:
                    late += 1
                    table.forgotten_through = table.older_through = "-1"
                elif position < highest:
                    is_forgotten = position <= int(table.forgotten_through)
                    table.is_resending |= is_forgotten
                    if is_forgotten or key in recent or key in older:
                        duplicates.append(index)
                    else:
                        late += 1
                        recent.add(key if digest is None else digest)
                    continue
                recent.add(key)
                highest, table.is_resending = position, False
                if time > table.latest_ms:
                    table.latest_ms = time
            if digest is not None:
                recent.add(digest)
                table.last_digest = digest
        table.highest = str(highest)
        return duplicates, late

    def forget_older(self) -> None:
        if len(self.recent) >= REMEMBERED:
            self.recent, self.older = set(), self.recent
            for table in self.table_partitions.values():
                table.forgotten_through, table.older_through = table.older_through, table.highest


def forget_longest_silent(entries: dict[Any, Any], limit: int) -> None:
    """At the limit, drop the tenth with the earliest `seen_at`."""
    if len(entries) >= limit:
        for key in nsmallest(limit // 10, entries, lambda each: entries[each].seen_at):
            del entries[key]


def _salt(change: Change) -> int:
    """All tables share the remembered sets, so each table's positions are scrambled differently."""
    name = f"{change.source} {change.table}".encode()
    return int.from_bytes(blake2b(name, digest_size=8).digest()) & _KEY_BITS
