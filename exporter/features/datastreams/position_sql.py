"""Reads a receiver's opaque position from a database, by the user's query."""

from sqlalchemy.exc import SQLAlchemyError

from exporter.model.events import Problem
from exporter.sources.sql import SqlCheckpoint
from tlsync.goldengate import mark


class PositionSql(SqlCheckpoint):
    def read_hash(self) -> int | Problem:
        """Runs the query, and returns the position's hash or the problem. It blocks."""
        try:
            with self._engine.connect() as connection:  # Leaving the block rolls back.
                plain = connection.execution_options(no_parameters=True)
                rows = plain.exec_driver_sql(self._config.query or "").fetchmany(2)
        except SQLAlchemyError as error:
            return self._problem(error)
        match [tuple(row) for row in rows]:
            case [(str(position),)] if position.strip():
                return mark(position.strip())  # A CHAR column pads its value.
            case [] | [(None | str(),)]:
                return Problem("the query gives no position yet.")
        return Problem("the query must give one row with one column of text.", retryable=False)
