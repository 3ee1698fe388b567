"""What is posted about full loads and merges."""

from typing import Annotated

from msgspec import Meta, Struct

from exporter.ledger.changes.changes import MOST_TABLES
from exporter.ledger.merges.clues import Clue
from exporter.ledger.merges.runs import Status
from exporter.web.bodies import Reasoned

Day = Annotated[str, Meta(max_length=32)]


class LoadReport(Struct, forbid_unknown_fields=True):
    tables: Annotated[list[str], Meta(min_length=1, max_length=MOST_TABLES)]
    done: bool = True

    def __post_init__(self) -> None:
        self.tables = [table.strip() for table in self.tables]
        if not all(0 < len(table) <= 400 and table.isprintable() for table in self.tables):
            raise ValueError("a table's name must be 1 to 400 printable characters")


class RunReport(Struct, forbid_unknown_fields=True):
    status: Status
    day: Day | None = None
    log: str | None = None
    clue: Clue | None = None  # What is left of a log that the sender has classified.


class Restart(Reasoned):
    day: Day
