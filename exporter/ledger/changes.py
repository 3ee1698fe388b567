"""What a stream of database changes has shown. It is saved with the tail's position.

Nothing here refers to an offset, so it all holds on when a topic is made anew.
"""

from collections import defaultdict
from heapq import nsmallest
from operator import attrgetter

from msgspec import Struct, field

from exporter.ledger.counters import OVERFLOW
from exporter.ledger.events import Batch
from exporter.ledger.order import Order
from exporter.ledger.tables import Table
from tlsync.change import Change, Load, Op

MOST_TABLE_LABELS = 500
MOST_TABLES = 2_000  # The longest silent are forgotten.

_load, _op = attrgetter("load"), attrgetter("op")


class TableView(Struct, frozen=True):
    table: str
    schema_changes: int
    disorder: int
    loading: bool | None  # Whether its first full load is running. None if none was seen.


class ChangesView(Struct, frozen=True):
    tables: list[TableView] = []
    looks_like: str | None = None  # The other format that its latest records are in.

    @property
    def is_loading(self) -> bool:
        return any(table.loading for table in self.tables)


class Totals(Struct, array_like=True, gc=False):
    schema_changes: int = 0
    disorder: int = 0


class Changes(Struct):
    order: Order = field(default_factory=Order)
    tables: dict[tuple[str, str], Table] = {}  # By source and name.
    totals: dict[str, Totals] = {}  # By label.
    looks_like: str | None = None

    def take(self, batch: Batch, is_whole: bool) -> int:
        """Mark the records that are copies, and say how many they are.

        `is_whole` says that the partition has been read from its very first record.
        """
        if batch.looks_like or any(r.is_change and not r.fault for r in batch.records):
            self.looks_like = batch.looks_like
        lanes: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        for index, change in enumerate(batch.changes):
            if change is not None:
                lanes[change.source, change.table].append(index)
        count = sum(self._take_lane(batch, indexes, is_whole) for indexes in lanes.values())
        self.order.forget()
        return count

    def view(self, format: str) -> ChangesView:
        loading: dict[str, bool] = {}
        for (_, name), table in self.tables.items():
            if table.has_load:
                label = name if name in self.totals else OVERFLOW
                loading[label] = loading.get(label, False) or not table.is_load_over
        tables = [
            TableView(label, totals.schema_changes, totals.disorder, loading.get(label))
            for label, totals in self.totals.items()
        ]
        return ChangesView(tables, None if self.looks_like == format else self.looks_like)

    def warnings(self, format: str) -> list[str]:
        if self.looks_like in (None, format):
            return []
        return [
            f"The stream's format is set to {format}, but its records look like {self.looks_like}."
            f" Set format: {self.looks_like}, or correct the topic."
        ]

    def _take_lane(self, batch: Batch, indexes: list[int], is_whole: bool) -> int:
        changes: list[Change] = [batch.changes[index] for index in indexes]  # type: ignore[misc]
        source, name = changes[0].source, changes[0].table
        lane = self.order.lane(batch.partition, changes[0], is_whole, batch.at)
        copies, late = self.order.judge(lane, changes)
        # Each partition may be sent its own copy of a statement.
        copies = [index for index in copies if changes[index].op is not Op.DDL]
        for index in copies:
            batch.records[indexes[index]].repeated = True
        if copies:
            changes = [
                each
                for i, each in zip(indexes, changes, strict=True)
                if not batch.records[i].repeated
            ]

        table, totals = self._table(source, name, batch.at), self._totals(name)
        totals.disorder += late
        totals.schema_changes += table.follow(changes)
        if not (table.has_load and table.is_load_over):
            has_snapshot = Op.SNAPSHOT in set(map(_op, changes)) and any(
                each.load for each in changes if each.op is Op.SNAPSHOT
            )
            table.note_loads(set(map(_load, changes)), has_snapshot)
        if Load.ALL_DONE in set(map(_load, changes)):
            for (other_source, _), other in self.tables.items():
                other.is_load_over |= other_source == source
        return len(copies)

    def _table(self, source: str, name: str, at: float) -> Table:
        tables = self.tables
        if (source, name) not in tables:
            if len(tables) >= MOST_TABLES:
                for old in nsmallest(MOST_TABLES // 10, tables, lambda key: tables[key].seen_at):
                    del tables[old]
            tables[source, name] = Table()
        tables[source, name].seen_at = at
        return tables[source, name]

    def _totals(self, name: str) -> Totals:
        has_label = name in self.totals or len(self.totals) < MOST_TABLE_LABELS
        return self.totals.setdefault(name if has_label else OVERFLOW, Totals())
