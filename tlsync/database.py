"""Statements through a DB-API connection, whatever its driver's style of placeholders."""

import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any

# Drivers with the pyformat or named style also take positional values, in these forms.
_PLACEHOLDERS = {"qmark": "?", "format": "%s", "pyformat": "%s", "numeric": ":{}", "named": ":{}"}
_TABLE = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)?", re.ASCII)


def check_table(table: str) -> None:
    if not _TABLE.fullmatch(table):
        raise ValueError("table must be NAME or SCHEMA.NAME, in letters, digits and _")


class Database:
    """A statement has `{}` for each value. Every method blocks, and raises the driver's errors."""

    def __init__(self, connection: Any, paramstyle: str) -> None:
        if paramstyle not in _PLACEHOLDERS:
            raise ValueError(f"paramstyle must be one of {', '.join(_PLACEHOLDERS)}")
        self.connection = connection
        self._placeholders = [_PLACEHOLDERS[paramstyle].format(number) for number in range(1, 10)]

    def select(self, query: str, *values: object) -> list[Any]:
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(query.format(*self._placeholders), values)
            return [row.values() if isinstance(row, dict) else row for row in cursor.fetchall()]

    def execute(self, statement: str, *values: object) -> int:
        """Returns the number of rows."""
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(statement.format(*self._placeholders), values)
            count: int = cursor.rowcount
            return count

    def execute_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        with closing(self.connection.cursor()) as cursor:
            cursor.executemany(statement.format(*self._placeholders), list(rows))
