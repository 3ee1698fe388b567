"""Controls a TopLogic sender through the table TL_PROPERTIES of its database."""

import time

from pydantic import SecretStr

from exporter.features.repair.errors import RepairError
from exporter.formats.dialects import dialect_of_url
from exporter.formats.toplogic_sql import SYSTEM_ID, Statements
from exporter.model.events import Problem
from exporter.sources.sql import sql_client
from tlsync import NOTHING

RETRY_INTERVAL = 0.25


class SqlHook:
    """Each of its three hooks blocks, and raises RepairError."""

    def __init__(self, url: SecretStr, timeout: float) -> None:
        self._database, self._statements = sql_client(url), Statements(dialect_of_url(url))
        self._timeout = timeout

    def pause(self, origin: str, after: int | None) -> None:
        self._change(origin, self._statements.pause())

    def resend(self, origin: str, after: int | None) -> None:
        """A round that is under way would link its next changeset to `after`, and skip the rest."""
        rewind = self._statements.resend(NOTHING if after is None else after)
        deadline = time.monotonic() + self._timeout
        while not self._change(origin, rewind, only_if_idle=True):
            if time.monotonic() > deadline:
                raise RepairError(
                    f"the sender's task has not ended its round within {self._timeout:g}s. If the"
                    " sender has crashed in one, let its task run once first"
                )
            time.sleep(RETRY_INTERVAL)

    def unpause(self, origin: str, after: int | None) -> None:
        self._change(origin, self._statements.unpause())

    def _change(self, origin: str, statements: list[str], only_if_idle: bool = False) -> bool:
        """Runs the statements in one transaction, and returns whether it did."""
        database, sql = self._database, self._statements

        def transact() -> bool:
            if origin:
                own = database.fetch_pairs(sql.select(SYSTEM_ID)).get(SYSTEM_ID)
                if own != origin:
                    raise RepairError(f"its database is that of origin {own}, and not of {origin}")
            with database.transaction() as execute:
                if only_if_idle:
                    execute(sql.lock_position())
                    if len({str(value) for _, value in execute(sql.check_idle())}) > 1:
                        return False
                for statement in statements:
                    execute(statement)
                return True

        try:
            if isinstance(result := database.or_problem(transact), Problem):
                raise RepairError(result.message)
            return result
        finally:
            database.disconnect()  # A connection would not last until the next repair.
