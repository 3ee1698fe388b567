"""One stream's vault: blocks of records in SQLite, in the order of their positions.

Each thread opens a store of its own. Every method blocks, and raises VaultError.
"""

import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from exporter.features.vault.blocks import BlockCodec, BlockRange
from exporter.features.vault.records import KafkaRecord, Position, VaultError
from exporter.features.vault.settings import VaultSettings

FORMAT_VERSION = 1
DISK_RESERVE = 64 << 20  # Left free, since the state file may be on the same disk.
LAST_OFFSET = 2**63 - 1

# A block's `committed_at` is NULL while a receiver needs it. Payloads are in a table of their own,
# so that setting it does not write them again.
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
_PURGE = "erase the vault with `tlsync vault purge`"


class VaultFull(VaultError):
    pass


class Generation(NamedTuple):
    """A stretch of a partition in which each offset was used once."""

    number: int
    topic_id: str | None
    start: int
    end: int  # What its blocks hold from here on was read from the next generation by mistake.
    read_to: int
    leader_epoch: int | None  # Of the last record that was read.


class Block(NamedTuple):
    where: BlockRange
    records: list[KafkaRecord]


class VaultStore:
    def __init__(self, settings: VaultSettings, create: bool = False) -> None:
        self.settings, self._codec, path = settings, BlockCodec(settings.secret), settings.path
        with self._explaining():
            if create:
                path.parent.mkdir(mode=0o700, exist_ok=True)
                path.touch(mode=0o600)
                path.chmod(0o600)  # Kubernetes opens a volume's files to the pod's group.
            self._inode = path.stat().st_ino
            uri = f"{path.absolute().as_uri()}?mode=rw"
            self._db = sqlite3.connect(uri, uri=True, timeout=30, isolation_level=None)
        try:
            self._prepare(create)
        except VaultError:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    @property
    def is_replaced(self) -> bool:
        """Whether its file has been deleted, as by a purge."""
        try:
            return self.settings.path.stat().st_ino != self._inode
        except OSError:
            return True

    @property
    def records(self) -> int:
        return self._number("SELECT records FROM totals")

    @property
    def bytes(self) -> int:
        used = self._number("PRAGMA page_count") - self._number("PRAGMA freelist_count")
        return used * self._number("PRAGMA page_size")

    def partitions(self) -> list[int]:
        return [each for (each,) in self._query("SELECT DISTINCT part FROM generations ORDER BY 1")]

    def generations(self, partition: int) -> list[Generation]:
        """Oldest first."""
        rows = self._query("SELECT * FROM generations WHERE part = ? ORDER BY 2", partition)
        return [Generation(*row[1:]) for row in rows]

    def begin_generation(self, partition: int, new: Generation, previous_end: int) -> None:
        with self._transaction():
            self._query(
                "UPDATE generations SET finish = ?2 WHERE part = ?1 AND generation ="
                " (SELECT max(generation) FROM generations WHERE part = ?1)",
                *(partition, previous_end),
            )
            self._query("INSERT INTO generations VALUES (?, ?, ?, ?, ?, ?, ?)", partition, *new)

    def ranges(self, partition: int, generation: int, offset: int) -> Iterator[BlockRange]:
        """Of the blocks of one generation that end after the offset."""
        own = "FROM blocks WHERE part = ?1 AND generation = ?2"
        first = f"coalesce((SELECT max(start) {own} AND start <= ?3), 0)"
        query = f"SELECT start, finish {own} AND start >= {first} AND finish > ?3 ORDER BY 1"
        while rows := self._query(f"{query} LIMIT 100", partition, generation, offset):
            yield from (BlockRange(partition, generation, *row) for row in rows)
            offset = rows[-1][1]

    def last_range(
        self, partition: int, generation: int, before: int = LAST_OFFSET
    ) -> BlockRange | None:
        rows = self._query(
            "SELECT start, finish FROM blocks WHERE part = ? AND generation = ? AND start < ?"
            " ORDER BY 1 DESC LIMIT 1",
            *(partition, generation, before),
        )
        return BlockRange(partition, generation, *rows[0]) if rows else None

    def count_offsets(self, partition: int, generation: int, start: int, end: int) -> int:
        """How many offsets of this range its blocks cover."""
        first = self.last_range(partition, generation, start + 1)
        return self._number(
            "SELECT total(max(0, min(finish, ?4) - max(start, ?3))) FROM blocks"
            " WHERE part = ?1 AND generation = ?2 AND start >= ?5 AND start < ?4",
            *(partition, generation, start, end, first.start if first else 0),
        )

    def read(self, where: BlockRange) -> list[KafkaRecord]:
        rows = self._query(
            "SELECT data FROM blocks JOIN payloads ON id = payload"
            " WHERE part = ? AND generation = ? AND start = ?",
            *(where.partition, where.generation, where.start),
        )
        return self._codec.decode(where, rows[0][0] if rows else b"")

    def append(self, blocks: list[Block]) -> None:
        """Raises VaultFull, with nothing added. What is only kept for `keep` makes room first."""
        encoded = [self._codec.encode(*each) for each in blocks]
        self.make_room(sum(map(len, encoded)))
        with self._transaction():
            for (where, records), data in zip(blocks, encoded, strict=True):
                self._query("INSERT INTO payloads VALUES (NULL, ?)", data)
                self._query(
                    "INSERT INTO blocks VALUES (?, ?, ?, ?, ?, NULL, last_insert_rowid())",
                    *(where.partition, where.generation, where.start, where.end, len(records)),
                )
                self._query(
                    "UPDATE generations SET read_to = ?, leader_epoch = coalesce(?, leader_epoch)"
                    " WHERE part = ? AND generation = ?",
                    *(where.end, records[-1].leader_epoch if records else None),
                    *(where.partition, where.generation),
                )

    def make_room(self, size: int) -> None:
        while why := self._lack_of_room(size):
            if not self._delete_committed(before=float("inf"), limit=16):
                raise VaultFull(why)

    def mark_needed(self, needed: Mapping[int, Position], now: float) -> None:
        """By partition, the blocks from these positions on are needed, and those before are not."""
        own = "WHERE part = ?1 AND (generation, start)"
        with self._transaction():
            for partition, position in needed.items():
                holder = self.last_range(partition, position.generation, position.offset + 1)
                if holder and holder.end > position.offset:
                    position = Position(holder.generation, holder.start)
                self._query(
                    "UPDATE blocks INDEXED BY by_commit SET committed_at = ?4"
                    f" {own} < (?2, ?3) AND committed_at IS NULL",
                    *(partition, *position, now),
                )
                # Needed blocks are the last of their partition, so the first one shows a rewind.
                first = f"SELECT committed_at FROM blocks {own} >= (?2, ?3) LIMIT 1"
                if self._query(first, partition, *position) not in ([], [(None,)]):
                    update = f"UPDATE blocks SET committed_at = NULL {own} >= (?2, ?3)"
                    self._query(update, partition, *position)

    def expire(self, now: float) -> None:
        """A part at a time, so that the reading of new records is not held up."""
        self._delete_committed(now - self.settings.keep, limit=1_000)
        if self._number("PRAGMA freelist_count") > 1_000 + self._number("PRAGMA page_count") / 2:
            with self._explaining():
                self._db.executescript("PRAGMA incremental_vacuum(10000)")

    @property
    def unfinished_replay(self) -> dict[int, Position]:
        """Where a replay began that has not been verified. It is kept, to be done again."""
        return {row[0]: Position(*row[1:]) for row in self._query("SELECT * FROM replays")}

    def set_unfinished_replay(self, starts: Mapping[int, Position]) -> None:
        with self._transaction():
            self._query("DELETE FROM replays")
            for partition, position in starts.items():
                self._query("INSERT INTO replays VALUES (?, ?, ?)", partition, *position)

    def _prepare(self, create: bool) -> None:
        version = self._number("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise VaultError(f"A later release wrote the vault. Use that one, or {_PURGE}.")
        with self._explaining():
            if not version:
                self._db.executescript(_TABLES)
            # Deleted payloads are overwritten. What a power loss takes is read from Kafka again.
            self._db.executescript(
                "PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL;"
                " PRAGMA journal_size_limit = 4194304"
            )
        ((key_id,),) = self._query("SELECT key_id FROM totals")
        if key_id != self._codec.key_id and self._query("SELECT 1 FROM blocks LIMIT 1"):
            how = "with another key" if self._codec.key_id else "with a key"
            how = how if key_id else "without a key"
            raise VaultError(f"The vault was written {how}. Put vault.key_file back, or {_PURGE}.")
        if key_id != self._codec.key_id and create:
            self._query("UPDATE totals SET key_id = ?", self._codec.key_id)

    def _lack_of_room(self, size: int) -> str | None:
        if self.bytes + size > self.settings.max_bytes:
            return "The vault is full: raise vault.max_bytes, or let the receivers catch up."
        reusable = self._number("PRAGMA freelist_count") * self._number("PRAGMA page_size")
        with self._explaining():
            free = shutil.disk_usage(self.settings.path.parent).free
        if size > reusable and free - size < DISK_RESERVE:
            return "The vault's disk is full: free some space."
        return None

    def _delete_committed(self, before: float, limit: int) -> bool:
        keys = "part, generation, start"
        changes = self._db.total_changes
        self._query(
            f"DELETE FROM blocks WHERE ({keys}) IN"
            f" (SELECT {keys} FROM blocks WHERE committed_at <= ? ORDER BY committed_at LIMIT ?)",
            *(before, limit),
        )
        return self._db.total_changes > changes

    def _number(self, query: str, *parameters: object) -> int:
        return int(self._query(query, *parameters)[0][0])

    def _query(self, query: str, *parameters: object) -> list[Any]:
        with self._explaining():
            return self._db.execute(query, parameters).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._query("BEGIN IMMEDIATE")
        with self._explaining(), self._db:
            yield

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            name, path = getattr(error, "sqlite_errorname", ""), self.settings.path
            if name.startswith("SQLITE_FULL"):
                raise VaultFull("The vault's disk is full: free some space.") from None
            if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
                raise VaultError(f"The vault's file is damaged: {_PURGE}.") from None
            detail = error.strerror if isinstance(error, OSError) else name or type(error).__name__
            raise VaultError(f"The vault's file {path} cannot be used ({detail}).") from None


def opened(settings: VaultSettings, create: bool = False) -> closing[VaultStore]:
    return closing(VaultStore(settings, create))


def erase(settings: VaultSettings) -> None:
    """Works on a damaged vault too. A running sidecar notices it, and begins a new one."""
    path = settings.path
    # The main file goes last: a new one must not meet the old one's write-ahead log.
    for suffix in ("-wal", "-shm", ""):
        path.with_name(path.name + suffix).unlink(missing_ok=True)
