"""The tables: the file's four, with the same rows, and two by which replicas take turns."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from exporter.storage.backend import Statement
from exporter.storage.database import FORMAT_VERSION, check_format
from exporter.storage.parts import StorageError, Unavailable
from exporter.storage.postgres.connection import Connection

UPLOADED_ROWS = 500  # At a time.
STALE_TERM = "has been taken over by another replica"

_STATE_TABLES = ("parts", "blocks", "clock", "archive")
_FIRST_FORMAT = 3  # It lacks the archive.

# `leader` and `saves` have one row each. `term` is a key, so that a writer's FOR KEY SHARE holds
# back a new term but not a renewal.
_CREATE = """
CREATE TABLE leader (
    format integer NOT NULL, term bigint PRIMARY KEY, renewed_at timestamptz,
    url text, fingerprint text, secret text NOT NULL);
CREATE TABLE saves (number bigint NOT NULL);
INSERT INTO saves VALUES (0);
CREATE TABLE parts (
    stream text, name text, version integer NOT NULL, data bytea NOT NULL,
    PRIMARY KEY (stream, name));
CREATE TABLE blocks (
    stream text, partition integer, first bigint, block bytea NOT NULL,
    PRIMARY KEY (stream, partition, first));
CREATE TABLE clock (monotonic float8 NOT NULL, wall_offset float8 NOT NULL)
"""
_CREATE_ARCHIVE = """
CREATE TABLE archive (
    stream text, id text, kind text NOT NULL, began float8 NOT NULL, ended float8,
    ended_wall float8, part text NOT NULL, version integer NOT NULL, data bytea NOT NULL,
    PRIMARY KEY (stream, id))
"""


def find_tables(connection: Connection) -> bool:
    """Whether they exist. Raises StorageError if the schema is not this release's to use."""
    rows = connection.query(
        "SELECT relname, attname FROM pg_class"
        " JOIN pg_namespace ON pg_namespace.oid = relnamespace"
        " JOIN pg_attribute ON attrelid = pg_class.oid AND attnum = 1"
        " WHERE nspname = ?1 AND relkind IN ('r', 'p')",
        connection.url.schema,
    )
    if not rows:
        return False
    if ("leader", "format") not in rows:
        raise StorageError("has another program's tables in its schema: name one with ?schema=")
    for (format,) in connection.query("SELECT format FROM leader"):
        check_format(format)
    return True


def create_tables(connection: Connection) -> None:
    """Call it with the lock."""
    with connection.transaction():
        connection.create_schema()
        connection.query(_CREATE)
        first = "INSERT INTO leader (format, term, secret) VALUES (?1, 0, ?2)"
        connection.query(first, _FIRST_FORMAT, secrets.token_hex(32))
        migrate(connection)


def migrate(connection: Connection) -> None:
    """Bring the tables to this release's format, within the caller's transaction."""
    if not _has_archive(connection):
        connection.query(_CREATE_ARCHIVE)
        connection.query("UPDATE leader SET format = ?1", FORMAT_VERSION)


@contextmanager
def fenced(connection: Connection, term: int) -> Iterator[None]:
    """A transaction that commits before any later term begins, or not at all."""
    with connection.transaction():
        if not connection.query("SELECT 1 FROM leader WHERE term = ?1 FOR KEY SHARE", term):
            raise Unavailable(STALE_TERM)
        yield


def end_other_sessions(connection: Connection, table: str, lock_mode: str) -> None:
    """One that was paused or cut off in mid-statement has no timeout, and would keep its locks."""
    connection.query(
        "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)"
        " WHERE relation = to_regclass(?1) AND mode = ?2 AND pid <> pg_backend_pid()"
        " AND datname = current_database() AND usename = current_user",
        *(table, lock_mode),
    )


def count_save(connection: Connection) -> int:
    return int(connection.query("UPDATE saves SET number = number + 1 RETURNING number")[0][0])


def download(connection: Connection, copy: sqlite3.Connection) -> None:
    with copy:
        copy.execute("BEGIN")
        for table in _STATE_TABLES:
            if table != "archive" or _has_archive(connection):
                copy.executemany(_insert(table, copy), connection.read_table(table))


def upload(copy: sqlite3.Connection, connection: Connection) -> None:
    """Replace the state, within the caller's transaction."""
    migrate(connection)
    for table in _STATE_TABLES:
        connection.query(f"DELETE FROM {table}")
        cursor = copy.execute(f"SELECT * FROM {table}")
        while rows := cursor.fetchmany(UPLOADED_ROWS):
            connection.run(Statement(_insert(table, copy), rows))


def _has_archive(connection: Connection) -> bool:
    return bool(connection.query("SELECT 1 FROM leader WHERE format > ?1", _FIRST_FORMAT))


def _insert(table: str, copy: sqlite3.Connection) -> str:
    columns = len(copy.execute(f"PRAGMA table_info({table})").fetchall())
    return f"INSERT INTO {table} VALUES ({', '.join(f'?{n + 1}' for n in range(columns))})"
