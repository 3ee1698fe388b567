"""Reads which tables have their full load, by the user's query."""

from collections.abc import Sequence
from typing import Any

from exporter.core.log.topic import MAX_ORIGINS
from exporter.sources.sql import SqlCheckpoint
from tlsync.change import table_name

_BOOLEANS = {"1": 1, "true": 1, "0": 0, "false": 0, "none": 0}


class LoadQuery(SqlCheckpoint):
    """Reads 1 for each table that is loaded, and 0 for each that is not."""

    def _parse_rows(self, rows: Sequence[Sequence[Any]]) -> dict[str, int]:
        if len(rows) > MAX_ORIGINS:
            raise ValueError(f"the query gives more than {MAX_ORIGINS:,} rows.")
        loaded: dict[str, int] = {}
        for row in rows:
            if len(row) != 2 or (is_done := _BOOLEANS.get(str(row[1]).strip().lower())) is None:
                raise ValueError("each row must be a table's name, and true or false (or 1 or 0).")
            table = table_name(str(row[0]).strip())
            loaded[table] = min(is_done, loaded.get(table, 1))
        return loaded
