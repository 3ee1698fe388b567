"""Reads a receiver's opaque position from a database, by the user's query."""

from pydantic import SecretStr

from exporter.model.events import Problem
from exporter.sources.sql import sql_client
from tlsync.goldengate import mark


class PositionSql:
    def __init__(self, url: SecretStr, query: str) -> None:
        """Raises ValueError if the URL cannot work. Nothing is contacted."""
        self._database, self._query = sql_client(url), query

    def read_hash(self) -> int | Problem:
        """Runs the query, and returns the position's hash or the problem. It blocks."""
        return self._database.or_problem(self._read)

    def _read(self) -> int | Problem:
        match [tuple(row) for row in self._database.fetch(self._query, limit=2)]:
            case [(str(position),)] if position.strip():
                return mark(position.strip())  # A CHAR column pads its value.
            case [] | [(None | str(),)]:
                return Problem("the query gives no position yet.")
        raise ValueError("the query must give one row with one column of text.")
