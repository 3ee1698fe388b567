"""The state in PostgreSQL, as the replica of one term reads and writes it.

The ledger reads its journal at any time, and must go on while the database is away. So the state
is downloaded into a temporary SQLite database, and each save that PostgreSQL has taken is repeated
there.
"""

import sqlite3
from collections.abc import Mapping
from contextlib import ExitStack, closing

import structlog

from exporter.config.state import DatabaseUrl
from exporter.model.lease import Lease
from exporter.storage import database
from exporter.storage.backend import UNCONFIRMED, Contents, Statement, name_of
from exporter.storage.parts import InUse, Part, StorageError, Unavailable
from exporter.storage.postgres.connection import LONG_TIMEOUT, SHORT_TIMEOUT, Connection
from exporter.storage.postgres.tables import (
    count_save,
    download,
    end_other_sessions,
    fenced,
    migrate,
    upload,
)

log = structlog.get_logger()


class PostgresState:
    """Implements `Backend`. It has no lock of its own: see election.py."""

    def __init__(self, url: DatabaseUrl, lease: Lease) -> None:
        self.name, self.lease = name_of(url), lease
        self.connection: sqlite3.Connection | None = None
        self._server = Connection(url, LONG_TIMEOUT)
        self._saves = 0  # The server's count, as long as it holds what the temporary database does.

    def open(self, parts: Mapping[str, Part]) -> Contents:
        if not self.lease.term:
            raise InUse("may be in use by another replica")
        try:
            with ExitStack() as on_failure:
                copy = on_failure.enter_context(closing(database.open_temporary()))
                with fenced(self._server, self.lease.term):
                    ((self._saves,),) = self._server.query("SELECT number FROM saves")
                    download(self._server, copy)
                contents = database.read_contents(copy, parts)
                with fenced(self._server, self.lease.term):  # Only now: it may have been refused.
                    migrate(self._server)
                on_failure.pop_all()
        except sqlite3.Error as error:
            raise _explain_copy(error) from None
        self.connection = copy
        # An old part stays as it is until its stream is saved, which must then not skip it.
        return contents._replace(encoded={}) if contents.has_old_parts else contents

    def check(self) -> None:
        if not self.lease.is_confirmed:
            self.lease.is_saved = False
            raise Unavailable(UNCONFIRMED)

    def write(self, statements: list[Statement], durably: bool) -> None:
        """Always durably, as far as the server's own settings go."""
        assert self.connection is not None
        self.check()
        self._server.timeout = SHORT_TIMEOUT
        try:
            with fenced(self._server, self.lease.term):
                if not self.lease.is_saved:  # The save that failed may still be open.
                    end_other_sessions(self._server, "saves", "RowExclusiveLock")
                saves = count_save(self._server)
                # A commit's answer was lost, or the server has lost commits, as in its failover.
                if saves != self._saves + 1:
                    log.warning("state database lacks the last save, and is written again")
                    self._server.timeout = LONG_TIMEOUT
                    upload(self.connection, self._server)
                for statement in statements:
                    self._server.run(statement)
            database.write(self.connection, statements)
        except (sqlite3.Error, Unavailable) as error:
            self.lease.is_saved = False
            raise _explain_copy(error) if isinstance(error, sqlite3.Error) else error from None
        self._saves, self.lease.is_saved = saves, True

    def close(self) -> None:
        self._server.close()
        self.lease.is_saved = False
        if self.connection:
            self.connection.close()
            self.connection = None


def _explain_copy(error: sqlite3.Error) -> StorageError:
    return Unavailable(f"needs a copy in the temporary folder, which {database.explain(error)}")
