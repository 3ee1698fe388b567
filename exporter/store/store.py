"""Loads and saves ledgers. When the file cannot be used, they live on in memory."""

import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from exporter.ledger.state import StreamState
from exporter.store.blocks import StoredBlocks
from exporter.store.database import StorageError, connect, explain, pack, unpack


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.problem: str | None = None
        self._connection: sqlite3.Connection | None = None
        self._blocks: dict[str, StoredBlocks] = {}
        self._is_abandoned = False

    @property
    def is_open(self) -> bool:
        return self._connection is not None

    def open(self) -> dict[str, StreamState]:
        """What the file holds. If it cannot be opened, nothing, and `problem` says why."""
        if self._is_abandoned:
            return {}
        connection = None
        try:
            connection = connect(self.path)
            rows = connection.execute("SELECT name, state FROM streams").fetchall()
            states = {name: unpack(state, StreamState) for name, state in rows}
        except (sqlite3.Error, StorageError) as error:
            if connection:
                connection.close()
            self._fail(error)
            return {}
        self._connection, self.problem = connection, None
        for blocks in self._blocks.values():
            blocks.connection = connection
        return states

    def blocks(self, stream: str, keep_unsaved: bool = False) -> StoredBlocks:
        if keep_unsaved and stream in self._blocks:
            return self._blocks[stream]
        self._blocks[stream] = StoredBlocks(stream, self._connection)
        self._blocks[stream].is_failing = self.problem is not None
        return self._blocks[stream]

    def save(self, states: Mapping[str, StreamState], durably: bool = False) -> bool:
        """All or nothing. It survives the process; `durably` also a loss of power."""
        connection = self._connection
        if connection is None:
            return False
        try:
            connection.execute(f"PRAGMA synchronous = {'FULL' if durably else 'NORMAL'}")
            with connection:
                connection.execute("BEGIN")
                for name, state in states.items():
                    self._blocks[name].write(connection)
                    connection.execute("REPLACE INTO streams VALUES (?, ?)", (name, pack(state)))
        except sqlite3.OperationalError as error:
            self._fail(error)
            return False
        except sqlite3.Error as error:
            raise explain(error) from None
        self.problem = None
        for name in states:
            self._blocks[name].note_saved()
            self._blocks[name].is_failing = False
        return True

    def forget(self, stream: str) -> None:
        """What cannot be deleted now is found again, and deleted, after the next start."""
        self._blocks.pop(stream, None)
        if connection := self._connection:
            with suppress(sqlite3.Error), connection:
                connection.execute("BEGIN")
                connection.execute("DELETE FROM streams WHERE name = ?", (stream,))
                connection.execute("DELETE FROM blocks WHERE stream = ?", (stream,))

    def abandon(self, error: StorageError) -> None:
        """The file has proved corrupt, so it is not touched again."""
        self.close()
        self._is_abandoned = True
        self._fail(error)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _fail(self, error: Exception) -> None:
        self.problem = f"The state file {self.path} {explain(error)}."
        for blocks in self._blocks.values():
            blocks.is_failing = True
