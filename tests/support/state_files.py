"""State files that the sidecar must refuse. Each function spoils the one at `path`."""

import sqlite3
import sys
from contextlib import closing

from exporter.ledger.state import StreamState
from exporter.store import FORMAT_VERSION, Store
from tests.support.process import run


def write_good(path):
    with closing(Store(path)) as store:
        store.open()
        store.blocks("orders")
        assert store.save({"orders": StreamState(gaps_opened=3)})


def execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def text(path):
    path.write_text("streams:\n  - name: orders\n")


def cut_short(path):
    write_good(path)
    path.write_bytes(path.read_bytes()[:5000])


def page_overwritten(path):
    write_good(path)
    content = path.read_bytes()
    path.write_bytes(content[:-4096] + b"\xaa" * 4096)


def row_garbled(path):
    write_good(path)
    execute(path, "UPDATE streams SET state = x'00ff'")


def newer(path):
    write_good(path)
    execute(path, f"PRAGMA user_version = {FORMAT_VERSION + 1}")


def newer_and_killed(path):
    """Its write-ahead log is still there."""
    write_good(path)
    program = "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute(sys.argv[2])"
    upgrade = f"PRAGMA user_version = {FORMAT_VERSION + 1}"
    run(sys.executable, "-c", f"{program}; os._exit(0)", path, upgrade)


def foreign(path):
    execute(path, "CREATE TABLE orders (id); PRAGMA user_version = 12")


def foreign_and_empty(path):
    execute(path, "PRAGMA application_id = 12")


def contents(path):
    """The bytes of the file and of its log. SQLite's -shm file holds no data."""
    files = (path, path.with_name(f"{path.name}-wal"))
    return {file.name: file.read_bytes() for file in files if file.exists()}
