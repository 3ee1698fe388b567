"""Opens and migrates the SQLite file, or refuses it without changing a byte."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from math import isfinite
from pathlib import Path
from typing import Any

from msgspec import msgpack

from exporter.model.clock import Instant
from exporter.storage import migrate_format_1
from exporter.storage.backend import Contents, EncodedParts, Statement
from exporter.storage.parts import InUse, Part, StorageError, compress, corrupt, decompress
from exporter.storage.schemas import LEDGER_PARTS

FORMAT_VERSION = 4
APPLICATION_ID = int.from_bytes(b"tlsy")
PAGE_SIZE = 1024  # Of a new file. A save changes a few bytes in each of several pages.
MAX_CHECKED_BYTES = 64 << 20  # Checking a larger file would slow the start. Rows have checksums.

_CREATE_BLOCKS = """CREATE TABLE blocks (
    stream TEXT, partition INTEGER, first INTEGER, block BLOB NOT NULL,
    PRIMARY KEY (stream, partition, first)
)"""
_CREATE_PARTS = """CREATE TABLE parts (
    stream TEXT, name TEXT, version INTEGER NOT NULL, data BLOB NOT NULL,
    PRIMARY KEY (stream, name)
)"""
_CREATE_CLOCK = "CREATE TABLE clock (monotonic REAL NOT NULL, wall_offset REAL NOT NULL)"
_CREATE_ARCHIVE = """CREATE TABLE archive (
    stream TEXT, id TEXT, kind TEXT NOT NULL, began REAL NOT NULL, ended REAL, ended_wall REAL,
    part TEXT NOT NULL, version INTEGER NOT NULL, data BLOB NOT NULL,
    PRIMARY KEY (stream, id)
)"""
_SINCE_FORMAT_1 = [_CREATE_PARTS, _CREATE_CLOCK, _CREATE_ARCHIVE]
# The statements that bring a file of each format up to this one. An empty file has format 0.
_MIGRATIONS = {
    0: [_CREATE_BLOCKS, *_SINCE_FORMAT_1, f"PRAGMA application_id = {APPLICATION_ID}"],
    1: ["DROP TABLE streams", *_SINCE_FORMAT_1],
    2: [_CREATE_ARCHIVE],
    3: [_CREATE_ARCHIVE],
    4: [],
}


def open_file(path: Path, parts: Mapping[str, Part]) -> tuple[sqlite3.Connection, Contents]:
    """Lock the file for this process, and read its parts. Raises StorageError."""
    try:
        # Closing a writer folds a killed process's write-ahead log into the file. So a read-only
        # connection first finds out whether the file will be refused.
        if Path(f"{path}-wal").exists() and path.exists():
            with closing(_connect(path, "ro")) as reader:
                read_contents(reader, parts)
        with ExitStack() as on_failure:
            connection = on_failure.enter_context(closing(_connect(path, "rwc")))
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            connection.execute(f"PRAGMA page_size = {PAGE_SIZE}")
            contents = read_contents(connection, parts)
            connection.execute("PRAGMA journal_mode = WAL")
            connection.executescript("BEGIN EXCLUSIVE; COMMIT;")
            if contents.format < FORMAT_VERSION or contents.has_old_parts:
                _migrate(connection, path, contents, parts)
            on_failure.pop_all()
    except (sqlite3.Error, OSError) as error:
        raise explain(error) from None
    return connection, contents


def open_temporary() -> sqlite3.Connection:
    """An empty state, in a file that is gone once it is closed."""
    connection = sqlite3.connect("", isolation_level=None, check_same_thread=False)
    connection.execute(f"PRAGMA page_size = {PAGE_SIZE}")
    write(connection, _migration(0))
    return connection


def read_copy(path: Path, parts: Mapping[str, Part]) -> sqlite3.Connection:
    """A temporary copy of a file, migrated. The file is left as it is. Raises StorageError."""
    # A writer would fold a killed process's log into the file, and a reader leave a new one behind.
    mode = "ro" if Path(f"{path}-wal").exists() else "rw"
    try:
        with ExitStack() as on_failure, closing(_connect(path, mode)) as file:
            contents = read_contents(file, parts)
            copy = on_failure.enter_context(closing(sqlite3.connect("", isolation_level=None)))
            file.backup(copy)
            write(copy, [*_migration(contents.format), upsert_parts(contents.encoded, parts)])
            on_failure.pop_all()
    except sqlite3.Error as error:
        raise explain(error) from None
    return copy


def write(connection: sqlite3.Connection, statements: list[Statement]) -> None:
    with connection:
        connection.execute("BEGIN")
        for sql, rows in statements:
            for row in rows:
                connection.execute(sql, row)


def upsert_parts(encoded: EncodedParts, parts: Mapping[str, Part]) -> Statement:
    # An update in place changes fewer pages than REPLACE does.
    return Statement(
        "INSERT INTO parts VALUES (?1, ?2, ?3, ?4) ON CONFLICT (stream, name)"
        " DO UPDATE SET version = excluded.version, data = excluded.data",
        [(*key, parts[key[1]].version, compress(data)) for key, data in encoded.items()],
    )


def check_format(format: int) -> None:
    if format > FORMAT_VERSION:
        raise StorageError(
            f"has format {format}, newer than this release's {FORMAT_VERSION}: upgrade tlsync"
        )


def copy_file(connection: sqlite3.Connection, copy: Path, mode: int) -> None:
    copy.write_bytes(b"")
    copy.chmod(mode)
    with closing(_connect(copy, "rw")) as target:
        connection.backup(target)


def write_copy(connection: sqlite3.Connection, copy: Path, mode: int) -> None:
    """Under another name first, so that a copy which exists is whole. Raises StorageError."""
    draft = Path(f"{copy}.tmp")
    try:
        try:
            copy_file(connection, draft, mode)
            draft.replace(copy)
        finally:
            draft.unlink(missing_ok=True)
    except (sqlite3.Error, OSError) as error:
        raise explain(error) from None


def explain(error: sqlite3.Error | OSError) -> StorageError:
    name = getattr(error, "sqlite_errorname", "")
    detail = error.strerror if isinstance(error, OSError) else error
    if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return InUse(
            "is in use by another process, and until that ends no gap stops a receiver here:"
            " outside a rolling update, give each sidecar its own"
        )
    if name.startswith("SQLITE_FULL"):
        return StorageError("cannot grow, as the disk is full: free some space")
    if name.startswith("SQLITE_IOERR"):
        return StorageError(f"cannot be written ({detail}): the disk may be full or failing")
    is_denied = name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM"))
    if is_denied or isinstance(error, OSError):
        return StorageError(f"cannot be written ({detail}): check its folder and permissions")
    return corrupt(str(detail))


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(uri, uri=True, timeout=0, isolation_level=None, check_same_thread=False)


def read_contents(connection: sqlite3.Connection, parts: Mapping[str, Part]) -> Contents:
    """Upgrade and decode every part in memory, so that nothing is written unless all succeed."""
    format, has_old_parts = _check_file(connection), False
    encoded: EncodedParts = {}
    streams: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    try:
        for stream, name, version, data in _rows(connection, format):
            if name not in parts or not 1 <= version <= parts[name].version:
                raise StorageError(
                    f"has version {version} of the part {name}, which this release does not know:"
                    " upgrade tlsync"
                )
            has_old_parts |= version < parts[name].version
            data = parts[name].upgrade(data, version)
            encoded[stream, name], streams[stream][name] = data, parts[name].decode(data)
    except (StorageError, sqlite3.Error):
        raise
    except Exception as error:  # A migration has met data that it does not expect.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else type(error).__name__
        raise StorageError(
            f"cannot be migrated from format {format} ({cause}), and is unchanged: report this"
        ) from None
    for found in streams.values():
        if missing := [part.name for part in LEDGER_PARTS if part.name not in found]:
            raise corrupt(f"a stream lacks its part {missing[0]}")
    saved_at = _read_clock(connection) if format >= 2 else None
    return Contents(format, has_old_parts, encoded, dict(streams), saved_at)


def _read_clock(connection: sqlite3.Connection) -> Instant | None:
    row = connection.execute("SELECT * FROM clock").fetchone()
    if row is None:
        return None
    if not all(isinstance(value, float) and isfinite(value) for value in row):
        raise corrupt("its clock is not a time")
    return Instant(*row)


def _rows(connection: sqlite3.Connection, format: int) -> Iterator[tuple[str, str, int, bytes]]:
    if format == 1:
        for stream, state in connection.execute("SELECT name, state FROM streams").fetchall():
            for name, part in migrate_format_1.split(msgpack.decode(decompress(state))).items():
                yield stream, name, 1, msgpack.encode(part)
    elif format > 1:
        for stream, name, version, data in connection.execute("SELECT * FROM parts").fetchall():
            yield stream, name, version, decompress(data)


def _check_file(connection: sqlite3.Connection) -> int:
    """Return its format. Raises StorageError if it is damaged or not this release's to use."""

    def pragma(name: str) -> Any:
        return connection.execute(f"PRAGMA {name}").fetchone()[0]

    is_empty = connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0] == 0
    owner, format = pragma("application_id"), int(pragma("user_version"))
    if format < 0 or (owner != APPLICATION_ID and (owner or format or not is_empty)):
        raise StorageError("is another program's database: name another file")
    check_format(format)
    is_small = pragma("page_count") * pragma("page_size") < MAX_CHECKED_BYTES
    if is_small and pragma("quick_check(1)") != "ok":
        raise corrupt("it fails SQLite's integrity check")
    return format


def _migrate(
    connection: sqlite3.Connection, path: Path, contents: Contents, parts: Mapping[str, Part]
) -> None:
    if contents.format:
        copy = Path(f"{path}.format-{contents.format}.bak")
        try:
            write_copy(connection, copy, path.stat().st_mode)
        except StorageError as error:
            raise StorageError(f"is not migrated, as its copy {copy.name} {error}") from None
    write(connection, [*_migration(contents.format), upsert_parts(contents.encoded, parts)])


def _migration(format: int) -> list[Statement]:
    return list(map(Statement, [*_MIGRATIONS[format], f"PRAGMA user_version = {FORMAT_VERSION}"]))
