"""Controls a TopLogic sender through the table TL_PROPERTIES of its database."""

import time
from collections.abc import Callable

from pydantic import SecretStr
from sqlalchemy import Connection

from exporter.config import DatabaseConfig
from exporter.features.repair.kafka import RepairError
from exporter.formats.toplogic_sql import SYSTEM_ID
from exporter.model.events import Problem
from exporter.sources.sql import SqlCheckpoint
from tlsync import NOTHING

RETRY_INTERVAL = 0.25


class SqlHook(SqlCheckpoint):
    """Each of its three hooks blocks, and raises RepairError."""

    def __init__(self, url: SecretStr, timeout: float) -> None:
        super().__init__(DatabaseConfig(sql=url))
        self._timeout = timeout

    def pause(self, origin: str, after: int | None) -> None:
        self._change(origin, lambda connection: _execute(connection, self._statements.pause()))

    def resend(self, origin: str, after: int | None) -> None:
        """A round that is under way would link its next changeset to `after`, and skip the rest."""
        sql, deadline = self._statements, time.monotonic() + self._timeout

        def rewind_if_idle(connection: Connection) -> bool:
            connection.exec_driver_sql(sql.lock_position())
            values = {str(value) for _, value in connection.exec_driver_sql(sql.check_idle())}
            is_idle = len(values) <= 1
            return is_idle and _execute(connection, sql.resend(NOTHING if after is None else after))

        while not self._change(origin, rewind_if_idle):
            if time.monotonic() > deadline:
                raise RepairError(
                    f"the sender's task has not ended its round within {self._timeout:g}s. If the"
                    " sender has crashed in one, let its task run once first"
                )
            time.sleep(RETRY_INTERVAL)

    def unpause(self, origin: str, after: int | None) -> None:
        self._change(origin, lambda connection: _execute(connection, self._statements.unpause()))

    def _change(self, origin: str, change: Callable[[Connection], bool]) -> bool:
        """In one transaction."""

        def transact() -> bool:
            if origin and (own := self._properties(SYSTEM_ID).get(SYSTEM_ID)) != origin:
                raise RepairError(f"its database is that of origin {own}, and not of {origin}")
            with self._engine.begin() as connection:
                return change(connection.execution_options(no_parameters=True))

        try:
            if isinstance(result := self._or_problem(transact), Problem):
                raise RepairError(result.message)
            return result
        finally:
            self._engine.dispose()  # A connection would not last until the next repair.


def _execute(connection: Connection, statements: list[str]) -> bool:
    for statement in statements:
        connection.exec_driver_sql(statement)
    return True
