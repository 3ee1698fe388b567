"""Reads a checkpoint from a database: from TopLogic's TL_PROPERTIES, or by the user's query."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pydantic import SecretStr

from exporter.config import DatabaseConfig, SenderConfig
from exporter.core.log.topic import MAX_ORIGINS
from exporter.formats.dialects import dialect_of
from exporter.formats.toplogic_sql import LAST_MESSAGE, PROCESSED, SYSTEM_ID, Statements
from exporter.model.events import ANY_ORIGIN, Problem
from tlsync import NOTHING
from tlsync.changeset import MAX_REVISION

if TYPE_CHECKING:
    from exporter.sources.sql_client import SqlClient

Rows = Sequence[Sequence[Any]]

_KEY = re.compile(r"TLSync\.source(.*)\.lastProcessedRev")
_REVISION = re.compile(r"(-?[0-9]{1,19})(?:\.0*)?")


def sql_client(url: SecretStr) -> "SqlClient":
    """Raises ValueError if the URL cannot work. Nothing is contacted."""
    from exporter.sources.sql_client import SqlClient  # Only now, as SQLAlchemy takes 20 MiB.

    return SqlClient(url)


class SqlCheckpoint:
    def __init__(self, config: DatabaseConfig) -> None:
        """Raises ValueError if the URL cannot work. Nothing is contacted."""
        self._config, self._statements = config, Statements(dialect_of(config))
        self._database = sql_client(config.sql)

    def read(self) -> dict[str, int] | Problem:
        """Runs the query, and returns the revisions by origin or the problem. It blocks."""
        return self._database.or_problem(lambda: self._parse_rows(self._checkpoint_rows()))

    def _checkpoint_rows(self) -> Rows:
        if self._config.query:
            return self._database.fetch(self._config.query)
        if not isinstance(self._config, SenderConfig):
            return self._database.fetch(self._statements.select(PROCESSED.format("%")))
        found = self._database.fetch_pairs(self._statements.select(SYSTEM_ID, LAST_MESSAGE))
        origin = self._config.origin or found.get(SYSTEM_ID, ANY_ORIGIN)
        return [(origin, found[LAST_MESSAGE])] if LAST_MESSAGE in found else []

    def _parse_rows(self, rows: Rows) -> dict[str, int]:
        if len(rows) > MAX_ORIGINS:
            raise ValueError(f"the query gives more than {MAX_ORIGINS:,} rows.")
        revisions: dict[str, int] = {}
        for row in rows:
            keys = row[:-1]
            only = self._config.origin if isinstance(self._config, SenderConfig) else None
            origin = str(keys[0]).strip() if keys else only or ANY_ORIGIN
            origin = match[1] if (match := _KEY.fullmatch(origin)) else origin
            if len(row) not in (1, 2) or origin in revisions:
                raise ValueError(
                    "the query must give one revision, or one (origin, revision) for each origin."
                )
            revisions[origin] = parse_revision(row[-1])
        return revisions


def parse_revision(value: object) -> int:
    if value is None:
        return NOTHING
    match = _REVISION.fullmatch(str(value).strip())
    if match is None or not NOTHING <= int(match[1]) <= MAX_REVISION:
        raise ValueError("the query gives a value that is not a revision.")
    return int(match[1])
