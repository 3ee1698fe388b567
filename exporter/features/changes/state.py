"""What a stream of database changes has shown. It holds no offset, so it outlives the topic."""

from collections import defaultdict
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import Struct, field

from exporter.features.changes.order import Order, forget_longest_silent
from exporter.features.changes.tables import Table
from exporter.model.events import Batch
from exporter.model.records import OVERFLOW, ChangeRun
from exporter.storage.parts import Part, Stored, StoredTuple
from tlsync.change import Change, Load, Op

MAX_TABLE_LABELS = 500
MAX_TABLES = 2_000  # The longest silent are forgotten.


class Totals(Struct, gc=False):
    schema_changes: int = 0
    disorder: int = 0


class Found(NamedTuple):
    duplicates: list[int]  # Their offsets.
    has_new_snapshot: bool


class ChangesState(Struct):
    order: Order = field(default_factory=Order)
    tables: dict[tuple[str, str], Table] = {}  # By source and name.
    totals: dict[str, Totals] = {}  # By metric label.
    detected_format: str | None = None

    def add(self, batch: Batch, is_read_whole: bool) -> Found:
        """`is_read_whole` says that the partition has been read from its very first record."""
        if batch.detected_format or any(r.is_change and not r.fault for r in batch.records):
            self.detected_format = batch.detected_format
        by_table: defaultdict[tuple[str, str], dict[int, Change | ChangeRun]] = defaultdict(dict)
        for index, entry in enumerate(batch.changes):
            if entry is not None:
                by_table[entry.source, entry.table][index] = entry
        found = [self._add_table(batch, entries, is_read_whole) for entries in by_table.values()]
        self.order.forget_older()
        duplicates = [offset for each in found for offset in each.duplicates]
        return Found(duplicates, any(each.has_new_snapshot for each in found))

    def _add_table(
        self, batch: Batch, entries: dict[int, Change | ChangeRun], is_read_whole: bool
    ) -> Found:
        first = next(each for each in entries.values() if isinstance(each, Change))
        ordered = self.order.table_partition(batch.partition, first, is_read_whole, batch.at)
        changes: dict[int, Change] = {}
        for index, entry in entries.items():
            if isinstance(entry, Change):
                changes[index] = entry
            elif not self.order.add_if_new(ordered, entry):
                changes |= _expand(entry, batch)
        repeated, late = self.order.classify(ordered, changes)
        # A DDL statement is no duplicate, since each partition may be sent its own copy.
        duplicates = {index for index in repeated if changes[index].op is not Op.DDL}

        new = [
            entry if isinstance(entry, Change) else entry.sample
            for index, entry in entries.items()
            if index not in duplicates or isinstance(entry, ChangeRun)
        ]
        table, totals = self._table(first.source, first.table, batch.at), self._totals(first.table)
        totals.disorder += late
        totals.schema_changes += table.count_schema_changes(new)
        table.record_load(new)
        if Load.ALL_DONE in map(attrgetter("load"), new):
            for (source, _), other in self.tables.items():
                other.is_load_over |= other.has_load and source == first.source
        offsets = [batch.records.offsets[index] for index in duplicates]
        return Found(offsets, ordered.snapshots.find_new(new))

    def _table(self, source: str, name: str, at: float) -> Table:
        tables = self.tables
        if (source, name) not in tables:
            forget_longest_silent(tables, MAX_TABLES)
            tables[source, name] = Table()
        tables[source, name].seen_at = at
        return tables[source, name]

    def _totals(self, name: str) -> Totals:
        has_label = name in self.totals or len(self.totals) < MAX_TABLE_LABELS
        return self.totals.setdefault(name if has_label else OVERFLOW, Totals())


def _expand(run: ChangeRun, batch: Batch) -> dict[int, Change]:
    return {
        index: Change(Op.OTHER, source_ms=batch.records.source_times_ms[index], position=position)
        for index, position in zip(run.indexes, run.positions, strict=True)
    }


class StoredSnapshots(StoredTuple):
    is_loading: bool | None
    latest_ms: int


class StoredTablePartition(StoredTuple):
    highest: str
    forgotten_through: str
    older_through: str
    last_digest: int | None
    latest_ms: int
    is_resending: bool
    seen_at: float
    snapshots: StoredSnapshots


class StoredOrder(Stored):
    table_partitions: dict[tuple[int, str, str], StoredTablePartition]
    recent: set[int]
    older: set[int]


class StoredChangePoint(StoredTuple):
    time_ms: int
    position: str


class StoredTable(StoredTuple):
    columns: int | None
    columns_at: StoredChangePoint
    awaits_ddl: bool
    ddl_digest: int | None
    ddl_at: StoredChangePoint
    has_load: bool
    is_load_over: bool
    seen_at: float
    has_incremental_load: bool
    snapshot_ms: int
    streamed_ms: int


class StoredTotals(StoredTuple):
    schema_changes: int
    disorder: int


class StoredChangesState(Stored):
    order: StoredOrder
    tables: dict[tuple[str, str], StoredTable]
    totals: dict[str, StoredTotals]
    detected_format: str | None


def _version_2(state: dict[str, Any]) -> dict[str, Any]:
    """Adds incremental snapshots, and the times that show the end of a load."""
    state["tables"] = {key: [*table, False, 0, 0] for key, table in state["tables"].items()}
    return state


def _version_3(state: dict[str, Any]) -> dict[str, Any]:
    """Adds each partition's snapshots. One that has a position has carried streamed changes."""
    for partition in state["order"]["table_partitions"].values():
        highest = partition[0]
        partition.append([None if highest == "-1" else False, 0])
    return state


PART = Part("changes", StoredChangesState, ChangesState, (_version_2, _version_3))
