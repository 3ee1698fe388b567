"""A vault in the state's PostgreSQL schema, where the next leader finds it.

Each stream has tables of its own, as it has a file of its own otherwise.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from hashlib import sha256
from typing import Any

from exporter.config.state import DatabaseUrl
from exporter.features.vault.records import VaultError, VaultUnreachable
from exporter.features.vault.tables import (
    DISK_FULL,
    FORMAT_VERSION,
    BlockRow,
    VaultFull,
    check_format,
)
from exporter.storage.parts import Unavailable
from exporter.storage.postgres.connection import (
    LONG_TIMEOUT,
    Connection,
    DatabaseFull,
    TableMissing,
)
from exporter.storage.postgres.tables import fenced

ROW_BYTES = 200  # About what a block takes beside its data, with its two index entries.

# Blocks are compressed already, so EXTERNAL spares the server another try.
_TABLES = """
CREATE TABLE {totals} (
    format integer NOT NULL, stream text, key_id text, records bigint, bytes bigint);
CREATE TABLE {generations} (
    part integer, generation bigint, topic_id text, start bigint, finish bigint, read_to bigint,
    leader_epoch integer, PRIMARY KEY (part, generation));
CREATE TABLE {blocks} (
    part integer, generation bigint, start bigint, finish bigint, records integer,
    committed_at float8, data bytea, PRIMARY KEY (part, generation, start));
ALTER TABLE {blocks} ALTER data SET STORAGE EXTERNAL;
CREATE INDEX ON {blocks} (committed_at, part, generation, start);
CREATE TABLE {replays} (part integer PRIMARY KEY, generation bigint, start bigint)
"""
_WHERE = "WHERE part = ?1 AND generation = ?2 AND start = ?3"


class PostgresTables:
    """Implements `VaultTables`. It writes only while `term` is the leader's."""

    is_replaced = False  # Once its tables are dropped, the next statement fails.

    def __init__(self, url: DatabaseUrl, stream: str, create: bool, term: int) -> None:
        self._connection = Connection(url, LONG_TIMEOUT)
        self._names, self._term = _table_names(stream), term
        try:
            if create and not _has_tables(self._connection, stream):
                with _translating_errors(), fenced(self._connection, term):
                    self.query(_TABLES)
                    first = "INSERT INTO {totals} VALUES (?1, ?2, '', 0, 0)"
                    self.query(first, FORMAT_VERSION, stream)
            check_format(self.query("SELECT format FROM {totals}")[0][0])
        except VaultError:
            self.close()
            raise

    @property
    def size(self) -> int:
        return int(self.query("SELECT bytes FROM {totals}")[0][0])

    def query(self, statement: str, *values: object) -> list[Any]:
        with _translating_errors():
            return self._connection.query(statement.format_map(self._names), *values)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with _translating_errors(), fenced(self._connection, self._term):
            self.query(
                "LOCK {totals} IN ROW EXCLUSIVE MODE"
            )  # First, as a purge does: no deadlock.
            yield

    def insert_block(self, row: BlockRow, data: bytes) -> None:
        self.query("INSERT INTO {blocks} VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)", *row, data)
        self._add_to_totals(row.records, len(data) + ROW_BYTES)

    def read_block(self, partition: int, generation: int, start: int) -> bytes | None:
        rows = self.query(f"SELECT data FROM {{blocks}} {_WHERE}", partition, generation, start)
        return rows[0][0] if rows else None

    def delete_committed(self, before: float, limit: int) -> bool:
        deleted = self.query(
            "DELETE FROM {blocks} WHERE (part, generation, start) IN (SELECT part, generation,"
            " start FROM {blocks} WHERE committed_at <= ?1 ORDER BY committed_at LIMIT ?2)"
            " RETURNING records, length(data)",
            *(before, limit),
        )
        if deleted:
            records, size = map(sum, zip(*deleted, strict=True))
            self._add_to_totals(-records, -size - len(deleted) * ROW_BYTES)
        return bool(deleted)

    def has_disk_space(self, size: int) -> bool:
        """The server does not tell. A write that fails raises VaultFull."""
        return True

    def shrink(self) -> None:
        """The server's autovacuum does that."""

    def close(self) -> None:
        self._connection.close()

    def _add_to_totals(self, records: int, size: int) -> None:
        self.query("UPDATE {totals} SET records = records + ?1, bytes = bytes + ?2", records, size)


def has_tables(url: DatabaseUrl, stream: str) -> bool:
    with closing(Connection(url)) as connection:
        return _has_tables(connection, stream)


def drop_tables(url: DatabaseUrl, stream: str) -> None:
    drop = "DROP TABLE IF EXISTS {totals}, {generations}, {blocks}, {replays}"
    with _translating_errors(), closing(Connection(url, LONG_TIMEOUT)) as connection:
        connection.query(drop.format_map(_table_names(stream)))


def _has_tables(connection: Connection, stream: str) -> bool:
    with _translating_errors():
        found = connection.query("SELECT to_regclass(?1)::text", _table_names(stream)["totals"])
    return found[0][0] is not None


def _table_names(stream: str) -> dict[str, str]:
    """By a hash, since a stream's name may be too long for a table's."""
    prefix = f"vault_{sha256(stream.encode()).hexdigest()[:16]}"
    names = {name: f"{prefix}_{name}" for name in ("totals", "generations", "blocks", "replays")}
    return names | {"blocks_by_commit": names["blocks"]}


@contextmanager
def _translating_errors() -> Iterator[None]:
    try:
        yield
    except DatabaseFull:
        raise VaultFull(DISK_FULL) from None
    except TableMissing:
        raise VaultError("The vault has been purged, or is yet to be created.") from None
    except Unavailable as error:
        raise VaultUnreachable(f"The vault's database {error}.") from None
