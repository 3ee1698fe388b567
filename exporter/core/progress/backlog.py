"""Replays a receiver's backlog under the order rule, a run at a time, to find its holes."""

from collections.abc import Iterator
from functools import reduce

from msgspec.structs import replace

from exporter.core.log import ranges
from exporter.core.log.chain import Chain, Run, base_revision
from exporter.core.log.ranges import RevisionRange
from exporter.core.progress.holes import MAX_LISTED, join
from exporter.core.progress.receiver import Receiver
from exporter.model.gaps import Cause, Hole, Location
from exporter.model.records import Offsets
from tlsync import NOTHING, Verdict, verdict

NO_OFFSET = -1  # Of a run that stands for revisions from several partitions.


def backlog(receiver: Receiver, chain: Chain) -> list[Run]:
    """One origin's runs from the receiver's cursor on, in the order in which it will read them."""
    runs = receiver.topic.runs(chain, receiver.progress.cursor, receiver.topic.read_to)
    if not chain.multi_partition:
        return runs
    return [*_runs_by_revision(receiver, chain, chain.highest), *runs]


def backlog_before(receiver: Receiver, chain: Chain, offsets: Offsets) -> list[Run]:
    cursor, journal = receiver.progress.cursor, receiver.topic.journal
    runs = receiver.topic.runs(chain, cursor, offsets)
    if not chain.multi_partition:
        return runs
    revisions = (
        record.changeset.revision
        for partition, offset in offsets.items()
        for record in journal.records(partition, cursor[partition], offset)
        if record.changeset and record.changeset.origin == chain.origin
    )
    return [*_runs_by_revision(receiver, chain, max(revisions, default=NOTHING)), *runs]


def replay(receiver: Receiver, chain: Chain, runs: list[Run]) -> list[Hole]:
    """The holes that the receiver meets if it reads these runs, from its applied revision on."""
    reached = receiver.origin_progress(chain.origin).applied_revision
    holes: list[Hole] = []
    for run in runs:
        if reached is None:
            # With no baseline, nothing says whether it has what the first link points at.
            if run.linked and run.base != NOTHING:
                through, at = run.assumed_applied, _noticed_at(receiver, run.first)
                holes.append(Hole(Cause.MISSING, NOTHING, through, at, uncertainty="baseline"))
            reached = run.highest
            continue
        hole = _hole_before(receiver, chain, run, reached) if run.highest > reached else None
        if run.reuses_through is not None and _may_have_first_use(receiver, chain, run, reached):
            location = receiver.topic.first_above(chain, run, run.first.revision - 1)
            through = max(run.reuses_through, hole.through if hole else NOTHING)
            hole = Hole(Cause.CONFLICT, min(reached, run.base), through, revealed_by=location)
        if hole:
            holes.append(hole)
        reached = max(reached, run.highest)
    return holes


def holes_ahead(receiver: Receiver, chain: Chain, runs: list[Run]) -> list[Hole]:
    """The holes in these runs and those outstanding after them, less the acknowledged ones."""
    origin = receiver.origin_progress(chain.origin)
    holes = replay(receiver, chain, runs)
    revisions = [run.highest for run in runs]
    if origin.applied_revision is not None:
        revisions.append(origin.applied_revision)
    if revisions:
        reached = max(revisions)
        if outstanding := [hole for hole in origin.outstanding if hole.through > reached]:
            holes.append(_part_of(outstanding, reached, outstanding[-1].through))
    return origin.unacknowledged(holes)


def reachable_revision(applied: int, runs: list[Run]) -> int:
    """How far a receiver comes in these runs, if it leaves out every run that is too new."""
    for run in runs:
        if run.base <= applied:
            applied = max(applied, run.highest)
    return applied


def _may_have_first_use(receiver: Receiver, chain: Chain, run: Run, reached: int) -> bool:
    """Whether the receiver may have the old changesets of the revisions that a run uses again.

    Without a checkpoint, it may also have applied records that were lost before it committed.
    """
    if not receiver.progress.reconciled_checkpoint:
        outstanding = receiver.origin_progress(chain.origin).outstanding
        reached = max([reached, *(hole.through for hole in outstanding)])
    return run.base < min(reached, run.reuses_through or 0)


def _hole_before(receiver: Receiver, chain: Chain, run: Run, reached: int) -> Hole | None:
    """What lies between the revision that the receiver has reached and a run that goes beyond."""
    if run.base == reached and run.first.previous in (None, reached):
        return None
    origin = receiver.origin_progress(chain.origin)
    outstanding = origin.unacknowledged(origin.outstanding)
    if not run.linked:
        return _hole_before_legacy(receiver, chain, run, reached, outstanding)

    if run.last_offset == NO_OFFSET:  # The links inside such a run cannot be looked up.
        if run.base < reached:
            return None
        location, through = run.first, run.base
    else:
        location = receiver.topic.first_above(chain, run, max(reached, run.first.revision - 1))
        previous, revision = location.previous, location.revision
        found = verdict(None if reached == NOTHING else reached, previous, revision)
        if found is Verdict.INCONSISTENT:
            return Hole(Cause.INCONSISTENT, reached, revision, revealed_by=location)
        if found is not Verdict.MISSING or previous is None:
            return None
        through = min(previous, revision)  # A resend's first copy names a later one as previous.

    if lost := [hole for hole in outstanding if hole.overlaps(reached, through)]:
        return _part_of(lost, reached, through, location)
    return _never_seen(receiver, chain, reached, through, location)


def _hole_before_legacy(
    receiver: Receiver, chain: Chain, run: Run, reached: int, outstanding: list[Hole]
) -> Hole | None:
    """Legacy changesets have no links, so only changesets that were seen to go can be missed."""
    if not any(hole.overlaps(reached, run.highest) for hole in outstanding):
        return None
    location = receiver.topic.first_above(chain, run, max(reached, run.base))
    lost = [hole for hole in outstanding if _has_revision(hole, reached, location.revision - 1)]
    if not lost:
        return None
    through = min(location.revision - 1, max(hole.through for hole in lost))
    return _part_of(lost, reached, through, location)


def _never_seen(
    receiver: Receiver, chain: Chain, after: int, through: int, location: Location
) -> Hole:
    """The hole for a link that points at changesets which the tail never read."""
    is_first_seen = location.revision == chain.lowest
    noticed_at = _noticed_at(receiver, location)
    if is_first_seen and receiver.progress.reconciled_checkpoint:
        noticed_at = location.seen_at  # `after` comes from a checkpoint that may be out of date.
    hole = Hole(Cause.MISSING, after, through, noticed_at, revealed_by=location)
    if ranges.overlaps(chain.unobserved_revisions, after, through):
        if any(gap.matches(chain.origin, hole) for gap in receiver.open_gaps):
            # An open gap stays one, but the unobserved records may have been copies.
            return replace(hole, may_be_applied=True)
        unobserved = receiver.topic.state.unobserved.values()
        latest = max(unobserved, key=lambda each: each.at, default=None)
        return replace(hole, uncertainty=latest.reason if latest else "unseen")
    if is_first_seen:  # The topic may have carried them before the sidecar watched it.
        has_deleted = receiver.topic.logs[location.partition].start > 0
        cause = Cause.DELETED if has_deleted else Cause.MISSING
        return replace(hole, cause=cause, may_be_applied=True)
    return hole


def _noticed_at(receiver: Receiver, location: Location) -> float:
    """On one partition a broken link counts at once. On several, another may hold the changeset."""
    return location.seen_at if receiver.topic.state.partitions > 1 else 0


def _has_revision(hole: Hole, after: int, through: int) -> bool:
    """Whether a changeset of the hole lies in this range. Revisions are not consecutive."""
    if not hole.overlaps(after, through):
        return False
    listed = hole.missing
    is_complete = listed and (len(listed) < MAX_LISTED or through <= listed[-1])
    return not is_complete or any(after < revision <= through for revision in listed)


def _part_of(
    outstanding: list[Hole], after: int, through: int, revealed_by: Location | None = None
) -> Hole:
    """The hole for this range, with the cause and the revisions of the losses that made it."""
    hole = reduce(join, outstanding)
    missing = tuple(revision for revision in hole.missing if after < revision <= through)
    return replace(hole, after=after, through=through, missing=missing, revealed_by=revealed_by)


def _runs_by_revision(receiver: Receiver, chain: Chain, highest: int) -> Iterator[Run]:
    """Partitions have no common order, so all that they still hold is replayed by revision."""
    origin = receiver.origin_progress(chain.origin)
    held, applied = chain.carried, origin.applied_revision
    if origin.outstanding:
        held = list(held)
        for hole in origin.outstanding:
            ranges.remove(held, hole.after, hole.through)
        for copies in _find_resent(receiver, chain):
            ranges.add(held, copies)
    for each in held:
        if each.after < highest and (applied is None or each.through > applied):
            first = each.first or Location(chain.partition or 0, NO_OFFSET, each.after + 1, None)
            first = replace(first, previous=each.after)
            yield Run(first, NO_OFFSET, min(each.through, highest), linked=True)


def _find_resent(receiver: Receiver, chain: Chain) -> list[RevisionRange]:
    origin, topic = receiver.origin_progress(chain.origin), receiver.topic
    if origin.searched_to is None:
        origin.searched_to, origin.resent = dict(receiver.progress.cursor), []
    after, through = origin.outstanding[0].after, origin.outstanding[-1].through
    for partition, end in topic.read_to.items():
        for record in topic.journal.records(partition, origin.searched_to.get(partition, 0), end):
            found = record.changeset
            if found and found.origin == chain.origin and after < found.revision <= through:
                ranges.add(origin.resent, RevisionRange(base_revision(found), found.revision))
        origin.searched_to[partition] = end
    return origin.resent
