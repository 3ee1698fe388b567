"""A range of revisions that a receiver lacks, or may lack."""

from enum import StrEnum
from functools import reduce

from msgspec import Struct
from msgspec.structs import replace

from exporter.ledger.log.spans import Place

MOST_NAMED = 1_000  # Missing revisions that one gap lists.
MOST_HOLES = 100  # For one receiver and origin. Further ones widen the last.


class Cause(StrEnum):
    MISSING = "missing"
    DELETED = "deleted"
    RESET = "reset"
    SKIPPED = "skipped"
    INCONSISTENT = "inconsistent"
    CONFLICT = "conflict"


class Hole(Struct, frozen=True):
    cause: Cause
    after: int
    through: int
    since: float = 0  # It is believed once the tail and the checkpoint have been read past this.
    missing: tuple[int, ...] = ()
    provable: bool = False  # The stream did carry it, linked, so the receiver may yet have it.
    breaks: tuple[tuple[int, int], ...] = ()  # But for these ranges, which it never carried.
    owed: bool = False  # It left the receiver's way, as against never having been on it.
    doubt: str | None = None  # Why it is only a blind spot.
    revealed_by: Place | None = None
    commit_seen_at: float | None = None  # After a reset, the age of all the evidence.

    def overlaps(self, after: int, through: int) -> bool:
        return self.after < through and after < self.through

    def breaks_below(self, revision: int) -> bool:
        return any(after < revision and self.after < through for after, through in self.breaks)


def join(older: Hole, newer: Hole) -> Hole:
    return replace(
        older,
        after=min(older.after, newer.after),
        through=max(older.through, newer.through),
        since=min(older.since, newer.since),
        missing=tuple(sorted({*older.missing, *newer.missing})[:MOST_NAMED]),
        provable=older.provable and newer.provable,
        breaks=tuple(sorted({*older.breaks, *newer.breaks})[:MOST_HOLES]),
        revealed_by=older.revealed_by or newer.revealed_by,
    )


def include(holes: list[Hole], hole: Hole) -> None:
    """Add a hole to a sorted list, joining it with those that it touches."""
    touching = [old for old in holes if _touch(old, hole)]
    others = [old for old in holes if old not in touching]
    holes[:] = fewer(sorted([*others, reduce(join, [*touching, hole])], key=lambda h: h.after))


def _touch(one: Hole, other: Hole) -> bool:
    """Neighbours stay apart if only one of them can be withdrawn."""
    margin = one.provable == other.provable
    return one.overlaps(other.after - margin, other.through + margin)


def fewer(holes: list[Hole]) -> list[Hole]:
    if len(holes) <= MOST_HOLES:
        return holes
    return [*holes[: MOST_HOLES - 1], reduce(join, holes[MOST_HOLES - 1 :])]
