"""Replays runs under the order rule, from a receiver's applied revision on, to find its holes."""

from collections.abc import Iterator
from functools import reduce

from msgspec import Struct
from msgspec.structs import replace

from exporter.core.log.chain import Chain, Run
from exporter.core.progress.backlog import NO_OFFSET
from exporter.core.progress.evidence import unproven
from exporter.core.progress.holes import MAX_LISTED, join
from exporter.core.progress.receiver import Receiver
from exporter.model.gaps import Cause, Hole, Location
from tlsync import NOTHING, Verdict, verdict

_GONE_BACK = (Cause.CONFLICT, Cause.INCONSISTENT)


def replay(receiver: Receiver, chain: Chain, runs: list[Run]) -> list[Hole]:
    """The holes that the receiver meets if it reads these runs, from its applied revision on."""
    return _replay(receiver, chain, runs).holes


def holes_ahead(receiver: Receiver, chain: Chain, runs: list[Run]) -> list[Hole]:
    """The holes in these runs and those outstanding after them, less the acknowledged ones."""
    state = _replay(receiver, chain, runs)
    state.pass_outstanding()
    return receiver.origin_progress(chain.origin).unacknowledged(state.holes)


def take_new_uses(receiver: Receiver, chain: Chain, runs: list[Run], through: int) -> list[Run]:
    """Call it before its applied revision rises, which would make them look like conflicts."""
    if all(run.reuses_through is None for run in runs):
        return []
    taken = [r for r in _replay(receiver, chain, runs).new_uses if r.first.revision <= through]
    for run in taken:
        receiver.origin_progress(chain.origin).take_new_use(run)
    return taken


def reachable_revision(applied: int, runs: list[Run]) -> int:
    """How far a receiver comes in these runs, if it leaves out every run that is too new."""
    for run in runs:
        if run.base <= applied:
            applied = max(applied, run.highest)
    return applied


class _Replay(Struct):
    reached: int | None
    generation: int
    outstanding: list[Hole]
    holes: list[Hole] = []
    new_uses: list[Run] = []  # Those that use revisions again, which the receiver does not have.

    def pass_outstanding(self) -> None:
        if (reached := self.reached) is None:
            return
        if left := [hole for hole in self.outstanding if hole.through > reached]:
            self.holes.append(_part_of(left, reached, left[-1].through))


def _replay(receiver: Receiver, chain: Chain, runs: list[Run]) -> _Replay:
    origin = receiver.origin_progress(chain.origin)
    state = _Replay(origin.applied_revision, origin.generation, origin.outstanding)
    for run in runs:
        if state.reached is None:
            # With no baseline, nothing says whether it has what the first link points at.
            state.reached, state.generation = run.assumed_applied, run.generation
            if run.linked and run.base != NOTHING and not run.begins_generation:
                at = _noticed_at(receiver, chain, run.first)
                state.holes.append(
                    Hole(Cause.MISSING, NOTHING, state.reached, at, uncertainty="baseline")
                )
        elif run.generation > state.generation and not receiver.checks_order:
            state.pass_outstanding()
            state.reached = run.base if run.begins_generation else NOTHING
            state.generation, state.outstanding = run.generation, []
        holes = _holes_before(receiver, chain, run, state.reached, state.outstanding)
        holes = holes or _false_link(receiver, chain, run, state.reached)
        if _is_conflict(receiver, chain, run, state.reached):
            location = receiver.topic.first_above(chain, run, run.first.revision - 1)
            through = max([run.reuses_through or NOTHING, *(hole.through for hole in holes)])
            after = min(state.reached, run.base)
            holes = [Hole(Cause.CONFLICT, after, through, revealed_by=location)]
        elif run.reuses_through is not None and (receiver.checks_order or not run.is_restart):
            state.new_uses.append(run)
        for hole in holes:
            if _precedes_receiver(receiver, hole):
                state.holes += unproven(receiver, chain.origin, hole, "before_start")
            else:
                state.holes.append(hole)
        state.reached = max(state.reached, run.highest)
    return state


def _false_link(receiver: Receiver, chain: Chain, run: Run, reached: int) -> list[Hole]:
    """A link that fits the receiver, but passes over changesets that were sent. It repairs no gap.

    TopLogic sends one if it is told to send again in the middle of a round.
    """
    first = run.first
    gaps = [gap for gap in receiver.open_gaps if gap.origin == chain.origin]
    if not gaps or first.previous != reached or run.last_offset == NO_OFFSET or chain.restart:
        return []
    if run.reuses_through is not None or any(gap.cause in _GONE_BACK for gap in gaps[:1]):
        return []
    sent = [gap.through for gap in gaps if gap.opened_at < first.seen_at and gap.through]
    if not sent:
        return []
    sent += [each.highest for each in chain.runs if each.first.offset < first.offset]
    if not any(reached < revision < first.revision for revision in sent):
        return []
    return [Hole(Cause.INCONSISTENT, reached, first.revision, revealed_by=first)]


def _is_conflict(receiver: Receiver, chain: Chain, run: Run, reached: int) -> bool:
    """Whether the receiver may have the old changesets of the revisions that a run uses again.

    Without a checkpoint, it may also have applied records that were lost before it committed.
    """
    if run.reuses_through is None or (run.is_restart and not receiver.checks_order):
        return False
    if not receiver.progress.reconciled_checkpoint:
        outstanding = receiver.origin_progress(chain.origin).outstanding
        reached = max([reached, *(hole.through for hole in outstanding)])
    return run.base < min(reached, run.reuses_through)


def _precedes_receiver(receiver: Receiver, hole: Hole) -> bool:
    """Whether it may have begun after the hole. A checkpoint would show what it has."""
    location = hole.revealed_by
    if location is None or hole.uncertainty or receiver.progress.reconciled_checkpoint:
        return False
    start = receiver.possible_start(location.partition)
    return not hole.outstanding and 0 <= location.offset < start


def _holes_before(
    receiver: Receiver, chain: Chain, run: Run, reached: int, outstanding: list[Hole]
) -> list[Hole]:
    """What lies between the revision that the receiver has reached and a run that goes beyond."""
    if run.highest <= reached or (run.linked and run.base == reached == run.first.previous):
        return []
    outstanding = receiver.origin_progress(chain.origin).unacknowledged(outstanding)
    if not run.linked:
        return list(_holes_in_legacy(receiver, chain, run, reached, outstanding))

    if run.last_offset == NO_OFFSET:  # The links inside such a run cannot be looked up.
        if run.base < reached:
            return []
        location, through = run.first, run.base
    else:
        location = receiver.topic.first_above(chain, run, reached)
        previous, revision = location.previous, location.revision
        found = verdict(None if reached == NOTHING else reached, previous, revision)
        if found is Verdict.INCONSISTENT:
            return [Hole(Cause.INCONSISTENT, reached, revision, revealed_by=location)]
        if found is not Verdict.MISSING or previous is None:
            return []
        through = min(previous, revision)  # A resend's first copy names a later one as previous.

    lost = [hole for hole in outstanding if hole.overlaps(reached, through)]
    if not lost:
        return _never_seen(receiver, chain, run, reached, through, location)
    cursor = receiver.progress.cursor.get(location.partition, 0)
    if receiver.topic.has_forgotten(chain, location.partition, cursor):
        # The link may point at records that only the journal lacks, so the loss does not widen.
        after, end = max(reached, lost[0].after), min(through, lost[-1].through)
        rest = [(reached, after), (end, through)]
        forgotten = [Hole(Cause.MISSING, *r, uncertainty="unseen") for r in rest if r[0] < r[1]]
        return sorted([_part_of(lost, after, end, location), *forgotten], key=lambda h: h.after)
    return [_part_of(lost, reached, through, location)]


def _holes_in_legacy(
    receiver: Receiver, chain: Chain, run: Run, reached: int, outstanding: list[Hole]
) -> Iterator[Hole]:
    """Legacy changesets have no links, so only changesets that were seen to go can be missed."""
    outstanding = [hole for hole in outstanding if hole.overlaps(reached, run.highest)]
    if not outstanding:
        return
    reached = max(reached, outstanding[0].after)
    first = receiver.topic.first_above(chain, run, reached)
    last_known = max(map(_last_known, outstanding))
    partition = first.partition
    for record in receiver.topic.journal.records(partition, first.offset, run.last_offset + 1):
        if (changeset := record.changeset) is None or changeset.origin != chain.origin:
            continue
        before = changeset.revision - 1
        if lost := [hole for hole in outstanding if _has_revision(hole, reached, before)]:
            location = Location(partition, record.offset, changeset.revision, None, first.seen_at)
            yield _part_of(lost, reached, min(before, max(h.through for h in lost)), location)
        reached = changeset.revision
        if reached >= last_known:  # Further on, a jump between copies may skip nothing.
            return


def _never_seen(
    receiver: Receiver, chain: Chain, run: Run, after: int, through: int, location: Location
) -> list[Hole]:
    """The holes for a link that points at changesets which the tail never read."""
    topic = receiver.topic
    is_first_seen = through < chain.lowest or location.revision == chain.lowest
    is_first_seen &= not topic.is_seen_whole(chain)
    noticed_at = _noticed_at(receiver, chain, location)
    if is_first_seen and receiver.progress.reconciled_checkpoint:
        noticed_at = location.seen_at  # `after` comes from a checkpoint that may be out of date.
    hole = Hole(Cause.MISSING, after, through, noticed_at, revealed_by=location)
    if chain.may_hide(after, through, run.generation):
        # Even where a gap is open, the unobserved records may have been copies that it has.
        hole = replace(hole, may_be_applied=True)
        return unproven(receiver, chain.origin, hole, topic.why_unobserved)
    log = topic.logs.get(location.partition)  # A lost journal leaves none without a leader.
    if is_first_seen and topic.state.partitions == 1 and log and log.start > 0:
        if noticed_at and log.journal_start:
            # It may have committed them before the sidecar watched, with a checkpoint that trails.
            noticed_at += receiver.settings.grace
        hole = replace(hole, cause=Cause.DELETED, noticed_at=noticed_at)
    return [replace(hole, may_be_applied=is_first_seen)]


def _noticed_at(receiver: Receiver, chain: Chain, location: Location) -> float:
    """A broken link counts at once, unless the changeset may yet come."""
    return location.seen_at if receiver.topic.may_come_late(chain.origin) else 0


def _has_revision(hole: Hole, after: int, through: int) -> bool:
    """Whether a changeset of the hole lies in this range. Revisions are not consecutive."""
    if after >= through or not hole.overlaps(after, through):
        return False
    is_beyond_list = min(through, hole.through) > _listed_through(hole)
    return is_beyond_list or any(after < revision <= through for revision in hole.missing)


def _last_known(hole: Hole) -> int:
    """Copies that reach this revision without a jump are taken to go on through the hole."""
    has_unseen_end = len(hole.missing) < MAX_LISTED and _listed_through(hole) < hole.through
    return _listed_through(hole) + 1 if has_unseen_end else _listed_through(hole)


def _listed_through(hole: Hole) -> int:
    """Its list ends early if it is too long, or if the last changesets were never seen."""
    return hole.missing[-1] if hole.missing else hole.after


def _part_of(
    outstanding: list[Hole], after: int, through: int, revealed_by: Location | None = None
) -> Hole:
    """The hole for this range, with the cause and the revisions of the losses that made it."""
    hole = reduce(join, outstanding)
    missing = tuple(revision for revision in hole.missing if after < revision <= through)
    return replace(hole, after=after, through=through, missing=missing, revealed_by=revealed_by)
