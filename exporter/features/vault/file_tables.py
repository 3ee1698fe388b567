"""A vault in an SQLite file of its own."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from exporter.features.vault.records import VaultError
from exporter.features.vault.tables import (
    DISK_FULL,
    FORMAT_VERSION,
    PURGE,
    BlockRow,
    VaultFull,
    check_format,
)

DISK_RESERVE = 64 << 20  # Left free, since the state file may be on the same disk.

# Payloads are in a table of their own, so that setting `committed_at` does not write them again.
_TABLES = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS totals (key_id TEXT, records INTEGER);
INSERT INTO totals SELECT '', 0 WHERE NOT EXISTS (SELECT * FROM totals);
CREATE TABLE IF NOT EXISTS generations (
  part, generation, topic_id, start, finish, read_to, leader_epoch,
  PRIMARY KEY (part, generation)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS blocks (
  part, generation, start, finish, records, committed_at, payload,
  PRIMARY KEY (part, generation, start)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_commit ON blocks (committed_at, part, generation, start);
CREATE TABLE IF NOT EXISTS payloads (id INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE IF NOT EXISTS replays (part PRIMARY KEY, generation, start);
CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON blocks BEGIN
  UPDATE totals SET records = records + new.records;
END;
CREATE TRIGGER IF NOT EXISTS deleted AFTER DELETE ON blocks BEGIN
  UPDATE totals SET records = records - old.records;
  DELETE FROM payloads WHERE id = old.payload;
END;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_NAMES = {name: name for name in ("totals", "generations", "blocks", "replays")}
_NAMES["blocks_by_commit"] = "blocks INDEXED BY by_commit"


class FileTables:
    """Implements `VaultTables`."""

    def __init__(self, path: Path, create: bool) -> None:
        self._path = path
        with self._translating_errors():
            if create:
                path.parent.mkdir(mode=0o700, exist_ok=True)
                path.touch(mode=0o600)
                path.chmod(0o600)  # Kubernetes opens a volume's files to the pod's group.
            self._inode = path.stat().st_ino
            uri = f"{path.absolute().as_uri()}?mode=rw"
            self._db = sqlite3.connect(uri, uri=True, timeout=30, isolation_level=None)
        try:
            self._prepare()
        except VaultError:
            self.close()
            raise

    @property
    def is_replaced(self) -> bool:
        try:
            return self._path.stat().st_ino != self._inode
        except OSError:
            return True

    @property
    def size(self) -> int:
        used = self._pragma("page_count") - self._pragma("freelist_count")
        return used * self._pragma("page_size")

    def query(self, statement: str, *values: object) -> list[Any]:
        with self._translating_errors():
            return self._db.execute(statement.format_map(_NAMES), values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.query("BEGIN IMMEDIATE")
        with self._translating_errors(), self._db:
            yield

    def insert_block(self, row: BlockRow, data: bytes) -> None:
        self.query("INSERT INTO payloads VALUES (NULL, ?)", data)
        self.query("INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?, last_insert_rowid())", *row)

    def read_block(self, partition: int, generation: int, start: int) -> bytes | None:
        rows = self.query(
            "SELECT data FROM blocks JOIN payloads ON id = payload"
            " WHERE part = ? AND generation = ? AND start = ?",
            *(partition, generation, start),
        )
        return rows[0][0] if rows else None

    def delete_committed(self, before: float, limit: int) -> bool:
        keys = "part, generation, start"
        changes = self._db.total_changes
        self.query(
            f"DELETE FROM blocks WHERE ({keys}) IN"
            f" (SELECT {keys} FROM blocks WHERE committed_at <= ? ORDER BY committed_at LIMIT ?)",
            *(before, limit),
        )
        return self._db.total_changes > changes

    def has_disk_space(self, size: int) -> bool:
        reusable = self._pragma("freelist_count") * self._pragma("page_size")
        with self._translating_errors():
            free = shutil.disk_usage(self._path.parent).free
        return size <= reusable or free - size >= DISK_RESERVE

    def shrink(self) -> None:
        if self._pragma("freelist_count") > 1_000 + self._pragma("page_count") / 2:
            with self._translating_errors():
                self._db.executescript("PRAGMA incremental_vacuum(10000)")

    def close(self) -> None:
        self._db.close()

    def _prepare(self) -> None:
        check_format(version := self._pragma("user_version"))
        with self._translating_errors():
            if not version:
                self._db.executescript(_TABLES)
            # Deleted payloads are overwritten. What a power loss takes is read from Kafka again.
            self._db.executescript(
                "PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL;"
                " PRAGMA journal_size_limit = 4194304"
            )

    def _pragma(self, name: str) -> int:
        return int(self.query(f"PRAGMA {name}")[0][0])

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith("SQLITE_FULL"):
                raise VaultFull(DISK_FULL) from None
            if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
                raise VaultError(f"The vault's file is damaged: {PURGE}.") from None
            detail = error.strerror if isinstance(error, OSError) else name or type(error).__name__
            raise VaultError(f"The vault's file {self._path} cannot be used ({detail}).") from None


def erase_file(path: Path) -> None:
    # The main file goes last: a new one must not meet the old one's write-ahead log.
    try:
        for suffix in ("-wal", "-shm", ""):
            path.with_name(path.name + suffix).unlink(missing_ok=True)
    except OSError as error:
        raise VaultError(f"{path} cannot be erased: {error.strerror}.") from None
