"""Controls a TopLogic sender through the table TL_PROPERTIES of its database."""

from pydantic import SecretStr

from exporter.config import DatabaseConfig
from exporter.features.repair.kafka import RepairError
from exporter.formats.base import SenderSql
from exporter.formats.toplogic_sql import SYSTEM_ID
from exporter.model.events import Problem
from exporter.sources.sql import SqlCheckpoint
from tlsync import NOTHING


class SqlHook(SqlCheckpoint):
    def __init__(self, url: SecretStr, sql: SenderSql) -> None:
        super().__init__(DatabaseConfig(sql=url))
        self._sql = sql

    def call(self, name: str, origin: str, after: int | None) -> None:
        """Blocks, and raises RepairError."""
        statements = {
            "pause": self._sql.pause(),
            "resend": self._sql.resend(NOTHING if after is None else after),
            "unpause": self._sql.unpause(),
        }
        try:
            if problem := self._or_problem(lambda: self._execute(origin, statements[name])):
                raise RepairError(problem.message)
        finally:
            self._engine.dispose()  # A connection would not last until the next repair.

    def _execute(self, origin: str, statements: list[str]) -> Problem | None:
        if origin and (own := self._properties(SYSTEM_ID).get(SYSTEM_ID)) != origin:
            return Problem(f"its database is that of origin {own}, and not of {origin}")
        with self._engine.begin() as connection:
            for statement in statements:
                connection.execution_options(no_parameters=True).exec_driver_sql(statement)
        return None
