"""Loads and saves the streams. While the file cannot be used, they live on in memory."""

import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

import structlog
from msgspec import Struct, field

from exporter.core.state import LedgerState
from exporter.model.clock import Instant
from exporter.storage.blocks import BlockRow, FileBlocks
from exporter.storage.database import FileInUse, copy_file, explain, open_file, write_parts
from exporter.storage.parts import Part, StorageError
from exporter.storage.schemas import LEDGER_PARTS

log = structlog.get_logger()


class SavedStream(Struct):
    ledger: LedgerState = field(default_factory=LedgerState)
    features: dict[str, Any] = {}  # Each feature's state, by its name.


class EncodedStream(NamedTuple):
    parts: Mapping[str, bytes]
    blocks: list[BlockRow]


def encode_ledger(state: LedgerState) -> dict[str, bytes]:
    return {part.name: part.encode(getattr(state, part.name)) for part in LEDGER_PARTS}


class Store:
    def __init__(self, path: Path, feature_parts: Iterable[Part] = ()) -> None:
        self.path = path
        self.problem: str | None = None
        self.is_in_use = False  # By another process.
        self.saved_at: Instant | None = None  # The clock as the file has it.
        self._parts = {part.name: part for part in (*LEDGER_PARTS, *feature_parts)}
        self._connection: sqlite3.Connection | None = None
        self._blocks: dict[str, FileBlocks] = {}
        self._digests: dict[tuple[str, str], bytes] = {}  # Of each part as the file has it.
        self._is_abandoned = False
        self._inodes, self._mode = _inodes(path), 0

    @property
    def is_open(self) -> bool:
        return self._connection is not None

    def open(self) -> dict[str, SavedStream]:
        """Return what the file holds. If it is refused: nothing, and `problem` says why."""
        if self._is_abandoned:
            return {}
        try:
            self._connection, contents = open_file(self.path, self._parts)
        except StorageError as error:
            self._fail(error)
            return {}
        self.problem, self.is_in_use, self.saved_at = None, False, contents.saved_at
        self._inodes, self._mode = _inodes(self.path), self.path.stat().st_mode
        self._digests = {key: _digest(data) for key, data in contents.encoded.items()}
        for blocks in self._blocks.values():
            blocks.connection = self._connection
        return {name: _assemble(parts) for name, parts in contents.streams.items()}

    def blocks(self, stream: str, keep_unsaved: bool = True) -> FileBlocks:
        if not keep_unsaved or stream not in self._blocks:
            self._blocks[stream] = FileBlocks(stream, self._connection)
            self._blocks[stream].is_failing = self.problem is not None
        return self._blocks[stream]

    def save(
        self, streams: Mapping[str, EncodedStream], now: Instant, durably: bool = False
    ) -> bool:
        """Write the encoded parts and journal blocks that have changed, in one transaction.

        That survives the process, and with `durably` a loss of power too. Returns False if the
        file cannot be written for now, and raises StorageError if it proves to be corrupt.
        """
        self._restore_deleted_file()
        if (connection := self._connection) is None or self._inodes != _inodes(self.path):
            return False
        encoded = {
            (stream, name): data
            for stream, each in streams.items()
            for name, data in each.parts.items()
        }
        digests = {key: _digest(data) for key, data in encoded.items()}
        changed = {key: encoded[key] for key in digests if digests[key] != self._digests.get(key)}
        journals = [blocks for blocks in map(self.blocks, streams) if blocks.has_changed]
        # The next start would take a step of the wall clock that was not saved for downtime.
        has_stepped = self.saved_at and self.saved_at.wall_offset != now.wall_offset
        if not (changed or journals or has_stepped or self.problem):
            return True
        try:
            connection.execute(f"PRAGMA synchronous = {'FULL' if durably else 'NORMAL'}")
            with connection:
                connection.execute("BEGIN")
                write_parts(connection, changed, self._parts)
                for blocks in journals:
                    blocks.write(connection, streams[blocks.stream].blocks)
                connection.execute(
                    "REPLACE INTO clock (rowid, monotonic, wall_offset) VALUES (1, ?, ?)", now
                )
        except sqlite3.OperationalError as error:
            self._fail(explain(error))
            return False
        except sqlite3.Error as error:
            raise explain(error) from None
        self.problem, self.saved_at = None, now
        self._digests |= digests
        for blocks in journals:
            blocks.mark_saved()
        return True

    def forget(self, stream: str) -> None:
        """Delete a stream. If that fails, it is found and deleted after the next start."""
        self._blocks.pop(stream, None)
        for name in self._parts:
            self._digests.pop((stream, name), None)
        if connection := self._connection:
            with suppress(sqlite3.Error), connection:
                connection.execute("BEGIN")
                connection.execute("DELETE FROM parts WHERE stream = ?", (stream,))
                connection.execute("DELETE FROM blocks WHERE stream = ?", (stream,))

    def abandon(self, error: StorageError) -> None:
        """Stop using a file that has proved corrupt, until the process is restarted."""
        self.close()
        self._is_abandoned = True
        self._fail(error)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _restore_deleted_file(self) -> None:
        """SQLite goes on writing to a file that is deleted, where the next start will not look."""
        found = _inodes(self.path)
        if self._connection is None or found == self._inodes:
            return
        if found[0] not in (None, self._inodes[0]):
            self._fail(StorageError("was replaced while in use: restart to go on with the new one"))
            return
        draft = Path(f"{self.path}.tmp")
        try:
            copy_file(self._connection, draft, self._mode)
            self.close()
            Path(f"{self.path}-wal").unlink(missing_ok=True)
            draft.replace(self.path)
        except (sqlite3.Error, OSError) as error:
            self._fail(StorageError(f"was deleted, and {explain(error)}"))
        else:
            log.warning("state file was deleted, and is written again")
            self.open()
        if self._connection is None:  # The journal's blocks cannot be read any more.
            raise StorageError("was deleted, and cannot be opened again: restart the sidecar")

    def _fail(self, error: StorageError) -> None:
        self.problem = f"The state file {self.path} {error}."
        self.is_in_use = isinstance(error, FileInUse)
        for blocks in self._blocks.values():
            blocks.is_failing = True


def _assemble(parts: dict[str, Any]) -> SavedStream:
    ledger = LedgerState(**{part.name: parts.pop(part.name) for part in LEDGER_PARTS})
    return SavedStream(ledger, features=parts)


def _inodes(path: Path) -> list[int | None]:
    """Of the file and its write-ahead log. None for one that is not there."""
    found: list[int | None] = [None, None]
    for index, file in enumerate((path, Path(f"{path}-wal"))):
        with suppress(OSError):
            found[index] = file.stat().st_ino
    return found


def _digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()
