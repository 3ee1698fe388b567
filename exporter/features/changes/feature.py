"""Shows each table's statistics, and tells the ledger of duplicates and new snapshots."""

from msgspec import Struct
from msgspec.structs import replace

from exporter.features.base import Feature
from exporter.features.changes.state import PART, ChangesState
from exporter.formats.schema_registry import AVRO
from exporter.metrics.model import of_stream
from exporter.model.clock import Instant
from exporter.model.events import Batch, DuplicatesFound, RowsUnchecked
from exporter.model.records import OVERFLOW
from exporter.status.states import source_problem
from exporter.status.views import Section, StreamView


class TableView(Struct, frozen=True):
    table: str
    schema_changes: int
    disorder: int
    loading: bool | None  # Whether its first full load is running. None if none was seen.


class ChangesView(Struct, frozen=True):
    tables: list[TableView] = []
    looks_like: str | None = None  # The format of its latest records, if not the configured one.


CHANGES = Section("changes", ChangesView())

_METRICS = (
    of_stream(
        "schema_changes_total",
        "DDL statements, and changes of a table's columns that came without one.",
        lambda s: {each.table: each.schema_changes for each in CHANGES.of(s).tables},
        "table",
    ),
    of_stream(
        "disorder_total",
        "Changes that came after a later one of their table and partition, and are no copies.",
        lambda s: {each.table: each.disorder for each in CHANGES.of(s).tables},
        "table",
    ),
    of_stream(
        "first_load_running",
        "1 while a table's first full load is running, 0 once it is done.",
        lambda s: {each.table: each.loading for each in CHANGES.of(s).tables},
        "table",
    ),
    of_stream(
        "wrong_format",
        "1 while the latest records are in another format than the configured one.",
        lambda s: {other: 1} if (other := CHANGES.of(s).looks_like) else None,
        "looks_like",
    ),
)


class ChangeStatistics(Feature[object, ChangesState]):
    name, title = "changes", "Database changes"
    part, sections, metrics = PART, (CHANGES,), _METRICS

    def on_records(self, batch: Batch) -> None:
        is_read_whole = self.stream.journal.logs[batch.partition].journal_start == 0
        found = self.state.add(batch, is_read_whole)
        if found.duplicates:
            self.stream.apply(DuplicatesFound(batch.partition, found.duplicates))
        if found.has_new_snapshot:
            self.stream.apply(RowsUnchecked("new_snapshot", batch.at))

    def describe(self, view: StreamView, now: Instant) -> StreamView:
        state = self.state
        loading: dict[str, bool] = {}
        for (_, name), table in state.tables.items():
            if table.has_load:
                label = name if name in state.totals else OVERFLOW
                loading[label] = loading.get(label, False) or not table.is_load_over
        tables = [
            TableView(label, totals.schema_changes, totals.disorder, loading.get(label))
            for label, totals in state.totals.items()
        ]
        other = None if state.detected_format == view.format else state.detected_format
        if other:
            # Its place is after the warning that the source is down, if there is one.
            is_down = source_problem(self.stream.snapshot, now) and not view.failure
            warnings = list(view.warnings)
            warnings.insert(1 if is_down else 0, _wrong_format(view.format, other))
            view = replace(view, warnings=warnings)
        return CHANGES.added_to(view, ChangesView(tables, other))


def _wrong_format(configured: str, detected: str) -> str:
    if detected == AVRO:
        return (
            "Its records look like Avro, or another encoding of a Schema Registry. If they are"
            " Debezium's, set format: debezium and schema_registry.url. Else set format: raw."
        )
    return (
        f"The stream's format is set to {configured}, but its records look like {detected}."
        f" Set format: {detected}, or correct the topic."
    )
