"""Checkpoints in a table, through the DB-API connection that writes the receiver's data."""

import uuid
from contextlib import suppress
from typing import Any

from tlsync.changeset import NOTHING
from tlsync.database import Database, check_table
from tlsync.guard.checkpoints import Position
from tlsync.guard.sidecar import log

_COLUMNS = "origin VARCHAR(255) PRIMARY KEY, revision BIGINT NOT NULL, commit_time_ms BIGINT"
_HISTORY_COLUMNS = "origin VARCHAR(255) PRIMARY KEY, history VARCHAR(1000) NOT NULL"


class SqlCheckpoints:
    """Checkpoints in a table, one row an origin. Give each stream and receiver its own table.

    Histories go into a second table, whose name ends in `_history`, if that can be written.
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
        self._database = Database(connection, paramstyle)
        check_table(table)
        self._connection, self._table = connection, table
        if create:
            self._database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({_COLUMNS})")
        self.commit()
        self._check_rollback()
        self._history_table: str | None = f"{table}_history"
        self._prepare_histories(create)

    def load(self) -> dict[str, Position]:
        rows = self._database.select(f"SELECT origin, revision, commit_time_ms FROM {self._table}")
        return {origin: Position(revision, time) for origin, revision, time in rows}

    def load_one(self, origin: str) -> Position | None:
        query = f"SELECT revision, commit_time_ms FROM {self._table} WHERE origin = {{}}"
        return next((Position(*row) for row in self._database.select(query, origin)), None)

    def save(self, origin: str, old: Position | None, new: Position) -> bool:
        # Either statement waits for another instance's transaction, and then fails if that won.
        if old is not None:
            update = "SET revision = {}, commit_time_ms = {} WHERE origin = {} AND revision = {}"
            values = *new, origin, old.revision
            return self._database.execute(f"UPDATE {self._table} {update}", *values) == 1
        insert = "(revision, commit_time_ms, origin) VALUES ({}, {}, {})"
        try:
            self._database.execute(f"INSERT INTO {self._table} {insert}", *new, origin)
        except self._connection.IntegrityError:
            return False
        return True

    def load_history(self, origin: str) -> str | None:
        if not (table := self._history_table):
            return None
        rows = self._database.select(f"SELECT history FROM {table} WHERE origin = {{}}", origin)
        return next((history for (history,) in rows), None)

    def save_history(self, origin: str, history: str) -> None:
        if not (table := self._history_table):
            return
        update = f"UPDATE {table} SET history = {{}} WHERE origin = {{}}"
        # Some drivers count only rows that changed, so 0 does not prove that there is no row.
        count = self._database.execute(update, history, origin)
        if count != 1 and self.load_history(origin) is None:
            insert = f"INSERT INTO {table} (history, origin) VALUES ({{}}, {{}})"
            self._database.execute(insert, history, origin)

    def commit(self) -> None:
        self._connection.commit()

    def rollback(self) -> None:
        self._connection.rollback()

    def _check_rollback(self) -> None:
        """Detect autocommit by a row that survives a rollback, as drivers have no common flag."""
        probe = f"probe-{uuid.uuid4()}"
        self.save(probe, None, Position(NOTHING))
        self.rollback()
        delete = f"DELETE FROM {self._table} WHERE origin = {{}}"
        has_survived = self._database.execute(delete, probe) == 1
        self.commit()
        if has_survived:
            raise ValueError(
                "the connection does not roll back, so a checkpoint could outlive its data:"
                " turn autocommit off"
            )

    def _prepare_histories(self, create: bool) -> None:
        """Do without the table if it cannot be used: a receiver may have rights to one only."""
        if create:
            with suppress(Exception):  # Another instance may be creating it. The probe decides.
                table = self._history_table
                self._database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({_HISTORY_COLUMNS})")
                self.commit()
            self.rollback()
        try:
            self.save_history(f"probe-{uuid.uuid4()}", "{}")
        except Exception as error:  # Drivers have no common base class.
            log.warning(
                "Cannot use the table %s (%s), so the guard notices fewer conflicts after it"
                " restarts. It needs the columns %s",
                self._history_table,
                type(error).__name__,
                _HISTORY_COLUMNS,
            )
            self._history_table = None
        self.rollback()
