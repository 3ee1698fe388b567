"""What a stream of database changes has shown. It is saved with the tail's position.

Nothing here refers to an offset, so it all holds on when a topic is made anew.
"""

from collections import defaultdict
from heapq import nsmallest
from operator import attrgetter

from msgspec import Struct, field

from exporter.ledger.changes.order import Order, Run
from exporter.ledger.changes.tables import Table
from exporter.ledger.events import Batch
from exporter.ledger.log.counters import OVERFLOW
from tlsync.change import Change, Load, Op

MOST_TABLE_LABELS = 500
MOST_TABLES = 2_000  # The longest silent are forgotten.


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
        lanes: defaultdict[tuple[str, str], dict[int, Change | Run]] = defaultdict(dict)
        for index, entry in enumerate(batch.changes):
            if entry is not None:
                lanes[entry.source, entry.table][index] = entry
        count = sum(self._take_lane(batch, entries, is_whole) for entries in lanes.values())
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

    def _take_lane(self, batch: Batch, entries: dict[int, Change | Run], is_whole: bool) -> int:
        first = next(each for each in entries.values() if isinstance(each, Change))
        lane = self.order.lane(batch.partition, first, is_whole, batch.at)
        changes: dict[int, Change] = {}
        for index, entry in entries.items():
            if isinstance(entry, Change):
                changes[index] = entry
            elif not self.order.pass_over(lane, entry):
                changes |= _unfold(entry, batch)
        copies, late = self.order.judge(lane, changes)
        # Each partition may be sent its own copy of a statement.
        copies = [index for index in copies if changes[index].op is not Op.DDL]
        for index in copies:
            batch.records.repeated[index] = True

        news = [
            entry if isinstance(entry, Change) else entry.sample
            for index, entry in entries.items()
            if not batch.records.repeated[index] or isinstance(entry, Run)
        ]
        table = self._table(first.source, first.table, batch.at)
        totals = self._totals(first.table)
        totals.disorder += late
        totals.schema_changes += table.follow(news)
        table.note_load(news)
        if Load.ALL_DONE in map(attrgetter("load"), news):
            for (source, _), other in self.tables.items():
                other.is_load_over |= source == first.source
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


def _unfold(run: Run, batch: Batch) -> dict[int, Change]:
    return {
        index: Change(Op.OTHER, source_ms=batch.records.source_times_ms[index], position=position)
        for index, position in zip(run.indexes, run.positions, strict=True)
    }
