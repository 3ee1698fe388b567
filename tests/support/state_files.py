"""State files that the sidecar must refuse. Each function damages the one at `path`."""

import sqlite3
import sys
from contextlib import closing

from exporter.core.state import LedgerState, StreamState
from exporter.features.registry import FEATURES
from exporter.model.clock import Instant
from exporter.storage.database import FORMAT_VERSION
from exporter.storage.store import EncodedStream, Store, encode_ledger
from tests.support.process import run

SAVED_AT = Instant(1_800_000_000.0)


def save(store, stream="orders", gaps_opened=0):
    """Save a stream that is empty but for one number, and return whether that succeeded."""
    state = LedgerState(StreamState(gaps_opened=gaps_opened))
    encoded = EncodedStream(encode_ledger(state), store.blocks(stream).encode())
    return store.save({stream: encoded}, SAVED_AT)


def write_good(path):
    with closing(Store(path, [each.part for each in FEATURES if each.part])) as store:
        store.open()
        assert save(store, gaps_opened=3)


def execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def execute_and_die(path, statement):
    """The change is left in the write-ahead log, as by a process that was killed."""
    program = "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute(sys.argv[2])"
    run(sys.executable, "-c", f"{program}; db.commit(); os._exit(0)", path, statement)


def text(path):
    path.write_text("streams:\n  - name: orders\n")


def truncated(path):
    write_good(path)
    path.write_bytes(path.read_bytes()[:5000])


def page_overwritten(path):
    write_good(path)
    content = path.read_bytes()
    path.write_bytes(content[:-4096] + b"\xaa" * 4096)


def row_garbled(path):
    write_good(path)
    execute(path, "UPDATE parts SET data = x'00ff'")


def newer(path):
    write_good(path)
    execute(path, f"PRAGMA user_version = {FORMAT_VERSION + 1}")


def newer_and_killed(path):
    write_good(path)
    execute_and_die(path, f"PRAGMA user_version = {FORMAT_VERSION + 1}")


def foreign(path):
    execute(path, "CREATE TABLE orders (id); PRAGMA user_version = 12")


def foreign_and_empty(path):
    execute(path, "PRAGMA application_id = 12")


def contents(path):
    """The bytes of the file and of its log. SQLite's -shm file holds no data."""
    files = (path, path.with_name(f"{path.name}-wal"))
    return {file.name: file.read_bytes() for file in files if file.exists()}
