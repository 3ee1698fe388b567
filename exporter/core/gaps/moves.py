"""Finds the offset from which a receiver misses nothing, by replaying its backlog from each."""

from collections.abc import Iterator

from exporter.core.log.chain import Chain
from exporter.core.progress.backlog import backlog
from exporter.core.progress.receiver import Receiver
from exporter.core.progress.replay import holes_ahead, reachable_revision
from exporter.model.commands import Move, MovePlan, Obstacle, ObstacleKind
from exporter.model.gaps import Gap, GapState
from exporter.model.records import Offsets
from tlsync import NOTHING

MAX_CANDIDATES = 20  # Of one origin's resends, only the latest can still reach its newest revision.


def plan_moves(receiver: Receiver, receivers: dict[str, Receiver], current: set[str]) -> MovePlan:
    """`current` names the receivers whose cursors describe the log as it is now."""
    gaps = _gaps_to_move_for(receiver)
    is_current = receiver.settings.name in current
    found = _find_moves(receiver, gaps, is_current)
    origins = {gap.origin or "" for gap in gaps}
    is_copied = is_current and has_copies(receiver)
    if isinstance(found, Obstacle):
        if is_current:
            origins |= _skipped_origins(receiver, gaps)
        return MovePlan([], found, found, sorted(origins), is_copied)
    obstacle = check_deletion(receivers, current, {m.partition: m.to_offset for m in found})
    if any(move.to_offset < receiver.progress.cursor[move.partition] for move in found):
        obstacle = Obstacle(ObstacleKind.MOVE_IS_BACKWARDS)
    return MovePlan(found, None, obstacle, sorted(origins), is_copied)


def planned_offsets(receiver: Receiver) -> Offsets:
    """Where `plan_moves` would move it to, if anywhere."""
    found = _find_moves(receiver, _gaps_to_move_for(receiver), is_current=True)
    return {} if isinstance(found, Obstacle) else {m.partition: m.to_offset for m in found}


def has_copies(receiver: Receiver) -> bool:
    """Whether an idempotent receiver's backlog holds what it lacks, and all that came after it."""
    if not (receiver.settings.idempotent and receiver.open_gaps and receiver.has_cursor):
        return False
    for gap in receiver.open_gaps:
        if not gap.can_be_resent or gap.origin is None or gap.after is None:
            return False
        chain = receiver.topic.chains[gap.origin]
        if reachable_revision(gap.after, backlog(receiver, chain)) < chain.highest:
            return False
    return not receiver.is_cursor_waiting


def _gaps_to_move_for(receiver: Receiver) -> list[Gap]:
    """An idempotent receiver fills a gap that it has passed by reading on, which needs no move."""
    return [g for g in receiver.open_gaps if g.can_be_resent and g.state is not GapState.PASSED]


def _find_moves(receiver: Receiver, gaps: list[Gap], is_current: bool) -> list[Move] | Obstacle:
    progress = receiver.progress
    if not gaps:
        return Obstacle(ObstacleKind.NO_GAP_TO_RESEND)
    if not is_current or receiver.is_cursor_waiting or progress.baseline_commit:
        return Obstacle(ObstacleKind.NOT_CAUGHT_UP)
    chains = [receiver.topic.chains[gap.origin or ""] for gap in gaps]
    partitions = {c.partition for c in chains if c.partition is not None and not c.multi_partition}
    moves = [
        Move(partition, progress.commits.get(partition), offset)
        for partition in sorted(partitions)
        if (offset := _complete_offset(receiver, partition)) is not None
    ]
    if moves:
        return moves
    for copies in filter(None, (gap.first_copy for gap in gaps)):
        if dropped := _dropped(receiver, progress.cursor | {copies.partition: copies.offset}):
            return Obstacle(ObstacleKind.MOVE_DROPS_CHANGESETS, dropped, copies.offset)
    return Obstacle(ObstacleKind.NO_COMPLETE_OFFSET)


def check_deletion(
    receivers: dict[str, Receiver], current: set[str], before: Offsets
) -> Obstacle | None:
    """Deleting the records before these offsets moves every receiver, so none may lose by it."""
    for name, receiver in receivers.items():
        cursor = receiver.progress.cursor
        if name not in current or receiver.progress.group_problem or before.keys() - cursor.keys():
            return Obstacle(ObstacleKind.POSITION_UNKNOWN, receiver=name)
        moved = cursor | {p: max(offset, cursor[p]) for p, offset in before.items()}
        dropped = _dropped(receiver, moved)
        # A repair restores the offsets of only the receivers that have a gap.
        may_skip = receiver.may_skip_to_end and not receiver.open_gaps
        if dropped or (moved != cursor and (may_skip or not receiver.stream.chained)):
            return Obstacle(ObstacleKind.DELETION_DROPS_CHANGESETS, dropped, receiver=name)
    return None


def _skipped_origins(receiver: Receiver, gaps: list[Gap]) -> set[str]:
    """A move to the copies skips every origin's waiting changesets, so those need copies too."""
    chains = [receiver.topic.chains[gap.origin or ""] for gap in gaps]
    blocked = {gap.blocked_by.partition for gap in gaps if gap.blocked_by}
    blocked -= {chain.partition for chain in chains if chain.multi_partition}
    if not blocked:
        return set()
    ends = {partition: receiver.topic.read_to.get(partition, 0) for partition in blocked}
    return set(filter(None, _dropped(receiver, receiver.progress.cursor | ends)))


def _complete_offset(receiver: Receiver, partition: int) -> int | None:
    """The lowest offset from which no origin of the partition misses anything."""
    cursor = receiver.progress.cursor
    for offset in sorted(set(_candidates(receiver, partition)) - {cursor[partition]}):
        moved = cursor | {partition: offset}
        if not _dropped(receiver, moved) and _is_complete(receiver, partition, moved):
            return offset
    return None


def _dropped(receiver: Receiver, moved: Offsets) -> list[str | None]:
    """The origins that a move would cost a changeset with no later copy. None: unseen records."""
    topic, cursor = receiver.topic, receiver.progress.cursor
    if any(topic.logs[p].unseen_between(cursor[p], moved[p]) for p in cursor):
        return [None]
    return [origin for origin, chain in topic.chains.items() if _loses(receiver, chain, moved)]


def _loses(receiver: Receiver, chain: Chain, moved: Offsets) -> bool:
    topic, cursor = receiver.topic, receiver.progress.cursor
    if chain.multi_partition:  # Its copies cannot be told from its originals, so none may go.
        before = topic.journal.revisions_before
        return any(
            before(p, cursor[p]).get(chain.origin) != before(p, moved[p]).get(chain.origin)
            for p in cursor
            if moved[p] > cursor[p]
        )
    skipped = topic.runs(chain, cursor, moved)
    if not skipped:
        return False
    rest = topic.runs(chain, moved, topic.read_to)
    if rest and skipped[0].generation != rest[-1].generation:
        return True  # What was sent before a restart has no copies.
    applied = receiver.origin_progress(chain.origin).applied_revision
    if applied is None:
        applied = min(run.base for run in skipped)
    if (stored := receiver.revision_in(receiver.progress.checkpoint, chain.origin)) is not None:
        applied = min(applied, stored)  # A checkpoint that trails its commits may be right.
    needed = NOTHING
    for run in skipped:  # A conflict shows that the origin has rolled back all above its base.
        needed = run.highest if run.reuses_through is not None else max(needed, run.highest)
    if conflict := next((run for run in rest if run.reuses_through is not None), None):
        needed = min(needed, conflict.base)
    return reachable_revision(applied, rest) < needed


def _candidates(receiver: Receiver, partition: int) -> Iterator[int]:
    topic, cursor = receiver.topic, receiver.progress.cursor[partition]
    start = {partition: topic.logs[partition].start}
    for chain in _chains_on(receiver, partition):
        applied = receiver.origin_progress(chain.origin).applied_revision
        applied = NOTHING if applied is None else applied
        runs = [run for run in topic.runs(chain, start, topic.read_to) if run.highest > applied]
        for run in runs[-MAX_CANDIDATES:]:
            if run.first.offset > cursor:
                yield run.first.offset
            else:  # A move backwards goes only as far as the first changeset that it lacks.
                yield topic.first_above(chain, run, applied).offset


def _is_complete(receiver: Receiver, partition: int, moved: Offsets) -> bool:
    """An unknown baseline is tolerated, but only as far as it is unknown without the move too."""
    topic = receiver.topic
    for chain in _chains_on(receiver, partition):
        for hole in holes_ahead(receiver, chain, topic.runs(chain, moved, topic.read_to)):
            if hole.uncertainty != "baseline":
                return False
            runs = backlog(receiver, chain)
            if hole.through > (runs[0].assumed_applied if runs else NOTHING):
                return False
    return True


def _chains_on(receiver: Receiver, partition: int) -> list[Chain]:
    chains = receiver.topic.chains.values()
    return [chain for chain in chains if chain.partition == partition and not chain.multi_partition]
