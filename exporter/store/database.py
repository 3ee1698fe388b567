"""Opens the state file, or refuses it without changing it."""

import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TypeVar

import msgspec
import zstandard

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"tlsy")
CHECKED_WHOLE_BELOW = 64 << 20  # A larger file would slow the start; its blocks have checksums.

_SCHEMA = f"""
BEGIN;
CREATE TABLE streams (name TEXT PRIMARY KEY, state BLOB NOT NULL);
CREATE TABLE blocks (
    stream TEXT, partition INTEGER, first INTEGER, block BLOB NOT NULL,
    PRIMARY KEY (stream, partition, first)
);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""

_T = TypeVar("_T")


class StorageError(Exception):
    """Completes the sentence "The state file ..."."""


def connect(path: Path) -> sqlite3.Connection:
    try:
        # A writer folds the log of a killed process into the file, even if it then refuses it.
        if Path(f"{path}-wal").exists() and path.exists():
            with closing(_open(path, "ro")) as reader:
                _vet(reader)
        with ExitStack() as on_failure:
            connection = on_failure.enter_context(closing(_open(path, "rwc")))
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            is_empty = _vet(connection)
            connection.execute("PRAGMA journal_mode = WAL")
            connection.executescript(_SCHEMA if is_empty else "BEGIN EXCLUSIVE; COMMIT;")
            on_failure.pop_all()
    except sqlite3.Error as error:
        raise explain(error) from None
    except OSError as error:
        raise _unwritable(str(error.strerror)) from None
    return connection


def explain(error: Exception) -> StorageError:
    if isinstance(error, StorageError):
        return error
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return StorageError("is in use by another process: give each sidecar its own")
    if name.startswith("SQLITE_FULL"):
        return StorageError("cannot grow, as the disk is full: free some space")
    if name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM")):
        return _unwritable(str(error))
    if name.startswith("SQLITE_IOERR"):
        return StorageError(f"cannot be written ({error}): the disk may be full or failing")
    return _corrupt(str(error))


def pack(value: object) -> bytes:
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    return compressor.compress(msgspec.msgpack.encode(value))


def unpack(data: bytes, kind: type[_T]) -> _T:
    try:
        # As a stream, since a damaged header could ask for any amount of memory at once.
        stream = zstandard.ZstdDecompressor().decompressobj()
        packed = stream.decompress(data)
        if not stream.eof:
            raise _corrupt("a block is cut short")
        return msgspec.msgpack.decode(packed, type=kind)
    except (zstandard.ZstdError, msgspec.DecodeError, TypeError) as error:
        raise _corrupt(str(error)) from None


def _open(path: Path, mode: str) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(uri, uri=True, timeout=0, isolation_level=None, check_same_thread=False)


def _vet(connection: sqlite3.Connection) -> bool:
    """Whether it is a new, empty database. Raises StorageError if it is not ours to use."""

    def ask(pragma: str) -> int | str:
        answer: int | str = connection.execute(f"PRAGMA {pragma}").fetchone()[0]
        return answer

    is_empty: bool = connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0] == 0
    owner, version = ask("application_id"), int(ask("user_version"))
    if owner != APPLICATION_ID and (owner or version or not is_empty):
        raise StorageError("is another program's database: name another file")
    if version > FORMAT_VERSION:
        raise StorageError(
            f"has format {version}, newer than this release's {FORMAT_VERSION}: upgrade tlsync"
        )
    is_small = int(ask("page_count")) * int(ask("page_size")) < CHECKED_WHOLE_BELOW
    if is_small and ask("quick_check(1)") != "ok":
        raise _corrupt("it fails SQLite's integrity check")
    return is_empty


def _unwritable(detail: str) -> StorageError:
    return StorageError(f"cannot be written ({detail}): check its folder and permissions")


def _corrupt(detail: str) -> StorageError:
    return StorageError(f"is corrupt ({detail}): restore it, or move it away to start afresh")
