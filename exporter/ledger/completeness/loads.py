"""Whether a receiver has each table's first full load: from marks, a query, or reports."""

from msgspec import Struct

from exporter.ledger.changes.changes import Changes
from exporter.ledger.completeness.settings import LoadSettings
from exporter.ledger.completeness.views import FullLoad
from exporter.ledger.judging.receiver import Receiver
from exporter.ledger.log.topic import Offsets

MOST_NAMED = 5  # In a sentence.


class Closing(Struct):
    """Tables whose load the stream has ended. Other partitions may still hold rows of it."""

    tables: list[str]
    seen_at: float
    incarnation: int
    ends: Offsets | None = None


class Loads(Struct):
    """By table, whether it is loaded. A report outranks the query, and that the marks."""

    marked: dict[str, bool] = {}
    queried: dict[str, bool] | None = None
    reported: dict[str, bool] = {}
    query_problem: str | None = None
    closing: Closing | None = None

    def follow_marks(
        self, receiver: Receiver, changes: Changes, incarnation: int, now: float
    ) -> None:
        over: dict[str, bool] = {}
        for (_, name), table in changes.tables.items():
            if table.has_load or table.is_load_over:
                over[name] = table.is_load_over and over.get(name, True)
        self.marked = {
            name: is_over and self.marked.get(name, False) for name, is_over in over.items()
        }
        if self.closing is None or self.closing.incarnation != incarnation:
            waiting = [name for name, is_over in over.items() if is_over and not self.marked[name]]
            self.closing = Closing(waiting, now, incarnation) if waiting else None
        elif self.closing.ends is None and receiver.topic.settled_at >= self.closing.seen_at:
            self.closing.ends = receiver.topic.ends

    def close(self, receiver: Receiver) -> None:
        """Call only while nothing may have been lost."""
        closing, journal, cursor = self.closing, receiver.topic.journal, receiver.state.cursor
        if closing is None or closing.ends is None:
            return
        if all(
            journal.count(p, cursor[p], end) <= 0 for p, end in closing.ends.items() if p in cursor
        ):
            self.marked |= dict.fromkeys(closing.tables, True)
            self.closing = None

    def view(self, settings: LoadSettings | None) -> FullLoad:
        wanted = settings or LoadSettings()
        queried = (self.queried or {}) if wanted.has_query else {}
        known = {
            name.casefold(): (name, is_done)
            for source in (self.marked, queried, self.reported)
            for name, is_done in source.items()
        }
        if wanted.tables:
            known = {name: known.get(name.casefold(), (name, False)) for name in wanted.tables}
        pending = sorted(name for name, is_done in known.values() if not is_done)
        loaded = len(known) - len(pending)
        if wanted.has_query and self.queried is None:
            why = f"failed: {self.query_problem}" if self.query_problem else "has not answered yet."
            return FullLoad(True, detail=f"The query for the full load {why}")
        if not known:
            detail = "No snapshot mark, query or report has told of the full load of any table."
            return FullLoad(settings is not None, detail=detail)
        if not pending:
            return FullLoad(True, True, loaded, [], "The full load of every table is done.")
        more = f" and {len(pending) - MOST_NAMED:,} more" if pending[MOST_NAMED:] else ""
        detail = f"The full load is not done for {', '.join(pending[:MOST_NAMED])}{more}."
        return FullLoad(True, False, loaded, pending, detail)
