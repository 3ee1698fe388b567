"""The application's side of the outbox: its tables, and adding a record."""

import re
import time
from typing import Any

import msgspec

from tlsync.database import Database, check_table
from tlsync.producers import Headers, as_bytes, own_headers

MAX_BYTES = 990_000  # Kafka's default limit of a million, less the links and Kafka's own fields.

_TOPIC = re.compile(r"[\w.-]{1,249}", re.ASCII)
_HEADER_OVERHEAD = 10


class Outbox:
    """The outbox in the database of a DB-API connection, with `paramstyle` as in SqlCheckpoints.

    With `create`, it makes its tables in PostgreSQL or SQLite, and commits any open transaction.
    Without, it runs no statement, so one can be made for each connection of a pool.
    """

    def __init__(
        self,
        connection: Any,
        paramstyle: str,
        *,
        table: str = "tlsync_outbox",
        create: bool = True,
        max_bytes: int = MAX_BYTES,
    ) -> None:
        self.database = Database(connection, paramstyle)
        check_table(table)
        self.table, self._max_bytes = table, max_bytes
        if create:
            self._create_tables()

    def add(
        self,
        topic: str,
        value: bytes | str | None,
        key: bytes | str | None = None,
        headers: Headers | None = None,
    ) -> None:
        """Insert a record in the open transaction. It is sent if, and once, that is committed.

        Raises ValueError for one that Kafka would refuse, as it would block those after it.
        """
        if not _TOPIC.fullmatch(topic):
            raise ValueError("a topic's name is 1 to 249 letters, digits or any of _ . -")
        value, key = as_bytes(value, "value"), as_bytes(key, "key")
        own = [(name, as_bytes(each, "header")) for name, each in own_headers(headers or ())]
        if not all(isinstance(name, str) and "\0" not in name for name, _ in own):
            raise ValueError("a header's name must be a str with no null character")
        size = len(value or b"") + len(key or b"")
        size += sum(len(name.encode()) + len(each or b"") + _HEADER_OVERHEAD for name, each in own)
        if size > self._max_bytes:
            raise ValueError(f"the record has {size:,} bytes, and max_bytes is {self._max_bytes:,}")
        self.database.execute(
            f"INSERT INTO {self.table} (topic, record_key, record_value, headers, time_ms)"
            " VALUES ({}, {}, {}, {}, {})",
            topic,
            key,
            value,
            msgspec.json.encode(own).decode(),
            time.time_ns() // 1_000_000,
        )

    def _create_tables(self) -> None:
        database, table, index = self.database, self.table, self.table.rpartition(".")[2]
        modules = {kind.__module__ for kind in type(database.connection).__mro__}
        if "sqlite3" in modules:
            identity, binary = "INTEGER", "BLOB"
        else:
            identity, binary = "BIGINT GENERATED ALWAYS AS IDENTITY", "BYTEA"
        statements = [
            f"CREATE TABLE IF NOT EXISTS {table} (id {identity} PRIMARY KEY,"
            f" topic VARCHAR(249) NOT NULL, record_key {binary}, record_value {binary},"
            " headers TEXT NOT NULL, time_ms BIGINT NOT NULL, part INTEGER, revision BIGINT)",
            f"CREATE INDEX IF NOT EXISTS {index}_new ON {table} (topic, id) WHERE revision IS NULL",
            f"CREATE UNIQUE INDEX IF NOT EXISTS {index}_linked ON {table} (topic, part, revision)"
            " WHERE revision IS NOT NULL",
            f"CREATE TABLE IF NOT EXISTS {table}_chain (topic VARCHAR(249), part INTEGER,"
            " instance VARCHAR(255) NOT NULL, linked BIGINT NOT NULL, sent BIGINT NOT NULL,"
            " delivered BIGINT NOT NULL, trimmed BIGINT NOT NULL, PRIMARY KEY (topic, part))",
            f"CREATE TABLE IF NOT EXISTS {table}_relay (id INTEGER PRIMARY KEY,"
            " holder VARCHAR(32) NOT NULL, beat BIGINT NOT NULL)",
            f"INSERT INTO {table}_relay VALUES (1, '', 0) ON CONFLICT DO NOTHING",
        ]
        database.connection.commit()
        try:
            # CREATE INDEX locks the table even if the index exists, so look first.
            if database.select(f"SELECT id FROM {table}_relay"):
                return
        except database.connection.DatabaseError:
            pass
        finally:
            database.connection.rollback()
        if "sqlite3" not in modules:  # Replicas that start together would fail each other.
            database.select("SELECT pg_advisory_xact_lock(hashtext({}))", table)
        for statement in statements:
            database.execute(statement)
        database.connection.commit()
