"""Checkpoints in a table, through the DB-API connection that writes the receiver's data."""

import re
import uuid
from contextlib import closing
from typing import Any

from tlsync.changeset import NOTHING
from tlsync.guard.checkpoints import Position

# Drivers with the pyformat or named style also take positional values, in these forms.
_PLACEHOLDERS = {"qmark": "?", "format": "%s", "pyformat": "%s", "numeric": ":{}", "named": ":{}"}
_TABLE = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)?", re.ASCII)
_COLUMNS = "origin VARCHAR(255) PRIMARY KEY, revision BIGINT NOT NULL, commit_time_ms BIGINT"


class SqlCheckpoints:
    """Checkpoints in a table, one row an origin. Give each stream and receiver its own table.

    `paramstyle` is the driver's, such as `psycopg.paramstyle`. Creating it commits any open
    transaction, and raises ValueError under autocommit. Every method blocks on the database.
    """

    def __init__(
        self,
        connection: Any,
        paramstyle: str,
        *,
        table: str = "tlsync_checkpoint",
        create: bool = True,
    ) -> None:
        if paramstyle not in _PLACEHOLDERS:
            raise ValueError(f"paramstyle must be one of {', '.join(_PLACEHOLDERS)}")
        if not _TABLE.fullmatch(table):
            raise ValueError("table must be NAME or SCHEMA.NAME, in letters, digits and _")
        self._connection, self._table = connection, table
        self._placeholders = [_PLACEHOLDERS[paramstyle].format(number) for number in range(1, 5)]
        if create:
            self._execute(f"CREATE TABLE IF NOT EXISTS {table} ({_COLUMNS})")
        self.commit()
        self._check_rollback()

    def load(self) -> dict[str, Position]:
        with closing(self._connection.cursor()) as cursor:
            cursor.execute(f"SELECT origin, revision, commit_time_ms FROM {self._table}")
            rows = (row.values() if isinstance(row, dict) else row for row in cursor.fetchall())
            return {origin: Position(revision, time) for origin, revision, time in rows}

    def save(self, origin: str, old: Position | None, new: Position) -> bool:
        # Either statement waits for another instance's transaction, and then fails if that won.
        if old is not None:
            update = "SET revision = {}, commit_time_ms = {} WHERE origin = {} AND revision = {}"
            return self._execute(f"UPDATE {self._table} {update}", *new, origin, old.revision) == 1
        insert = "(revision, commit_time_ms, origin) VALUES ({}, {}, {})"
        try:
            self._execute(f"INSERT INTO {self._table} {insert}", *new, origin)
        except self._connection.IntegrityError:
            return False
        return True

    def commit(self) -> None:
        self._connection.commit()

    def rollback(self) -> None:
        self._connection.rollback()

    def _check_rollback(self) -> None:
        """Detect autocommit by a row that survives a rollback, as drivers have no common flag."""
        probe = f"probe-{uuid.uuid4()}"
        self.save(probe, None, Position(NOTHING))
        self.rollback()
        has_survived = self._execute(f"DELETE FROM {self._table} WHERE origin = {{}}", probe) == 1
        self.commit()
        if has_survived:
            raise ValueError(
                "the connection does not roll back, so a checkpoint could outlive its data:"
                " turn autocommit off"
            )

    def _execute(self, statement: str, *values: object) -> int:
        with closing(self._connection.cursor()) as cursor:
            cursor.execute(statement.format(*self._placeholders), values)
            count: int = cursor.rowcount
            return count
