"""Database changes"""

from exporter.metrics.model import of_stream

METRICS = (
    of_stream(
        "schema_changes_total",
        "DDL statements, and changes of a table's columns that came without one.",
        lambda s: {each.table: each.schema_changes for each in s.changes.tables},
        "table",
    ),
    of_stream(
        "disorder_total",
        "Changes that came after a later one of their table and partition, and are no copies.",
        lambda s: {each.table: each.disorder for each in s.changes.tables},
        "table",
    ),
    of_stream(
        "first_load_running",
        "1 while a table's first full load is running, 0 once it is done.",
        lambda s: {each.table: each.loading for each in s.changes.tables},
        "table",
    ),
    of_stream(
        "wrong_format",
        "1 while the latest records are in another format than the configured one.",
        lambda s: {s.changes.looks_like: 1} if s.changes.looks_like else None,
        "looks_like",
    ),
)
