"""Sorted lists of holes, kept within a limit."""

from functools import reduce

from msgspec.structs import replace

from exporter.model.gaps import Hole

MAX_LISTED = 1_000  # Missing revisions that one hole or gap lists.
MAX_HOLES = 100  # For one receiver and origin. Further ones widen the last.


def join(older: Hole, newer: Hole) -> Hole:
    return replace(
        older,
        after=min(older.after, newer.after),
        through=max(older.through, newer.through),
        noticed_at=min(older.noticed_at, newer.noticed_at),
        missing=tuple(sorted({*older.missing, *newer.missing})[:MAX_LISTED]),
        may_be_applied=older.may_be_applied and newer.may_be_applied,
        never_carried=tuple(sorted({*older.never_carried, *newer.never_carried})[:MAX_HOLES]),
        revealed_by=older.revealed_by or newer.revealed_by,
    )


def add(holes: list[Hole], hole: Hole) -> None:
    """Add a hole to a sorted list, joining it with those that it touches."""
    touching = [old for old in holes if _touch(old, hole)]
    others = [old for old in holes if old not in touching]
    joined = reduce(join, [*touching, hole])
    holes[:] = within_limit(sorted([*others, joined], key=lambda each: each.after))


def within_limit(holes: list[Hole]) -> list[Hole]:
    if len(holes) <= MAX_HOLES:
        return holes
    return [*holes[: MAX_HOLES - 1], reduce(join, holes[MAX_HOLES - 1 :])]


def _touch(one: Hole, other: Hole) -> bool:
    """Adjacent holes stay apart if the receiver could disprove only one of them."""
    margin = 1 if one.may_be_applied == other.may_be_applied else 0
    return one.overlaps(other.after - margin, other.through + margin)
