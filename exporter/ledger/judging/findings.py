"""What the judge says of a receiver, and the words for where a gap stands."""

from enum import StrEnum

from msgspec import Struct

from exporter.ledger.judging.holes import Hole
from exporter.ledger.log.spans import Place


class GapState(StrEnum):
    AHEAD = "ahead"
    REACHED = "reached"
    PASSED = "passed"
    REPAIRED = "repaired"
    WITHDRAWN = "withdrawn"
    ACKNOWLEDGED = "acknowledged"


class Finding(Struct, frozen=True):
    origin: str | None  # None: records are gone, and their revisions are not known.
    hole: Hole
    state: GapState
    pending: bool  # It opens no gap and no blind spot yet, but lets none end.
    resent_at: Place | None = None  # Copies that would mend it, if the receiver came to them.
    records: int | None = None

    @property
    def is_gap(self) -> bool:
        return not self.pending and not self.hole.doubt
