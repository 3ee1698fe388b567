"""What a changeset does to a position: the order rule, less the losses that were accepted."""

from collections.abc import Iterable
from typing import NamedTuple

from tlsync.changeset import NOTHING, Changeset
from tlsync.guard.checkpoints import Position
from tlsync.guard.refusals import Gap
from tlsync.order import Verdict, verdict


class Step(NamedTuple):
    applies: bool
    position: Position | None  # None: it stays.
    passed: Gap | None = None


def step(old: Position | None, changeset: Changeset, accepted: Iterable[tuple[int, int]]) -> Step:
    """Raises Gap. `accepted` are the origin's acknowledged losses, as (after, through)."""
    gap = _gap(old, changeset)
    if gap and not _is_covered(gap, accepted):
        raise gap
    if old and changeset.revision <= old.revision:
        return Step(False, None, gap)
    times = (changeset.commit_time_ms, old.commit_time_ms if old else None)
    latest = max((time for time in times if time is not None), default=None)
    # An inconsistent changeset is itself among the revisions that were given up.
    applies = gap is None or gap.cause == "missing"
    return Step(applies, Position(changeset.revision, latest), gap)


def _gap(old: Position | None, changeset: Changeset) -> Gap | None:
    has = old.revision if old else NOTHING
    revision, previous = changeset.revision, changeset.previous
    match verdict(None if has == NOTHING else has, previous, revision):
        case Verdict.MISSING if previous is not None:
            return Gap("missing", changeset, has, previous)
        case Verdict.INCONSISTENT:
            return Gap("inconsistent", changeset, has, revision)
        case Verdict.DUPLICATE if old and _is_later(changeset.commit_time_ms, old.commit_time_ms):
            after = revision - 1 if previous is None else min(previous, revision - 1)
            return Gap("conflict", changeset, after, has)
    return None


def _is_later(time: int | None, latest: int | None) -> bool:
    return time is not None and latest is not None and time > latest


def _is_covered(gap: Gap, accepted: Iterable[tuple[int, int]]) -> bool:
    reach = gap.after
    for after, through in sorted(accepted):
        if after <= reach:
            reach = max(reach, through)
    return reach >= gap.through
