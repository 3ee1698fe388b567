"""How far a sender has come with its work, and since when it has not moved."""

from msgspec import Struct

from exporter.config import SenderConfig
from exporter.formats.dialects import dialect_of
from exporter.formats.toplogic_sql import PAUSED, POSITION, Statements
from exporter.model.events import Problem
from exporter.sources.sql import parse_revision, sql_client
from exporter.storage.parts import Part, Stored

FIRST_REVISION = 1  # TopLogic makes it with the database, and never sends it.


class SenderProgress(Struct, frozen=True):
    position: int  # It has dealt with everything up to here.
    latest: int  # The end of its work.
    is_paused: bool | None = None  # None: its database does not say.

    @property
    def has_work(self) -> bool:
        return self.latest > self.position


class Wait(Struct):
    """It is saved, so that a restart of the sidecar does not make a stalled sender seem healthy."""

    position: int | None = None  # None: the sender has no work.
    since: float = 0

    def update(self, progress: SenderProgress, at: float) -> None:
        # A step back counts as a move too: the sender is sending again.
        position = progress.position if progress.has_work else None
        if position != self.position:
            self.position, self.since = position, at

    def seconds_until(self, at: float) -> float:
        return 0 if self.position is None else max(0, at - self.since)


class StoredWait(Stored):
    position: int | None
    since: float


PART = Part("senders", StoredWait, Wait)


class ProgressQuery:
    """Reads it from TopLogic's tables, or by the user's query."""

    def __init__(self, config: SenderConfig) -> None:
        self._database, self._statements = sql_client(config.sql), Statements(dialect_of(config))
        self._query = config.progress_query

    def read_progress(self) -> SenderProgress | Problem:
        """It blocks."""
        return self._database.or_problem(self._by_query if self._query else self._of_toplogic)

    def _by_query(self) -> SenderProgress:
        match [tuple(row) for row in self._database.fetch(self._query or "")]:
            case [(position, latest)]:
                return SenderProgress(parse_revision(position), parse_revision(latest))
        raise ValueError("progress_query must give one row: its position, and the end of its work.")

    def _of_toplogic(self) -> SenderProgress:
        # The end is read first, so that all before it existed when the position was read.
        ((latest,),) = self._database.fetch(self._statements.latest_revision())
        found = self._database.fetch_pairs(self._statements.select(POSITION, PAUSED))
        position = found[POSITION].partition("@")[0] if POSITION in found else FIRST_REVISION
        is_paused = found.get(PAUSED, "").lower() == "true"
        return SenderProgress(parse_revision(position), parse_revision(latest), is_paused)
