"""Moves a receiver's cursor after its group's commits, and notes what it goes past."""

from msgspec.structs import replace

from exporter.ledger.events import Group, Reading
from exporter.ledger.judging.holes import Cause, Hole
from exporter.ledger.judging.receiver import BlindSpot, Receiver
from exporter.ledger.judging.way import furthest, walk, way_ahead, way_to
from exporter.ledger.log.chain import Chain, Run
from exporter.ledger.log.topic import Offsets
from tlsync import NOTHING


def note_commits(receiver: Receiver, group: Group, reading: Reading, partitions: set[int]) -> None:
    state = receiver.state
    is_continuous = reading.began - state.commits_at <= receiver.stream.stale_after
    members_before = state.members if is_continuous else None
    advanced, as_announced = False, True
    for partition in partitions:
        log = receiver.topic.logs[partition]
        old, new = state.commits.get(partition), group.commits.get(partition)
        if new == old:
            continue
        state.waiting.pop(partition, None)
        if (extent := reading.extents.get(partition)) is None:
            continue  # With no leader to say what is deleted, a commit cannot be judged.
        as_announced &= state.moving_to.pop(partition, None) == new
        state.outdated.pop(partition, None)
        if new is None:
            del state.commits[partition]
            _rewind(receiver, partition, log.start)
            continue
        state.commits[partition], state.has_committed = new, True
        if new > log.end:
            outdate(receiver, partition, state.cursor[partition], reading.ended)
        elif old is not None and new < old:
            state.rewinds += old <= log.end
            _rewind(receiver, partition, max(new, log.start))
        else:
            advanced = True
            _doubt_race(receiver, partition, old or 0, min(new, extent.late_start), reading.ended)
            if is_continuous:
                _observe_latency(receiver, partition, new, reading.ended)
    if advanced:
        by_hand = as_announced or (group.members == 0 and members_before == 0)
        state.by_hand &= by_hand
        state.by_members |= not by_hand and bool(group.members or members_before)
        state.moved_at = reading.ended
        if not by_hand:
            # The commit may have come just after the reading before this one.
            state.stops.note_progress(state.commits_at, receiver.settings.grace)
    state.members, state.commits_at = group.members, reading.began


def follow_commits(receiver: Receiver, now: float, force: bool = False) -> None:
    """Unless forced, a cursor that would go past a hole waits until the tail has settled:
    the missing changeset, or a copy that the offset was moved to, may be yet unread."""
    state, topic = receiver.state, receiver.topic
    _follow_history(receiver)
    receiver.undecided = not force and (bool(state.history) or receiver.awaits_checkpoint(0, now))
    target = {
        partition: max(cursor, min(receiver.commit(partition) or 0, topic.logs[partition].next))
        for partition, cursor in state.cursor.items()
    }
    if receiver.undecided or target == state.cursor:
        return
    steps = []
    for chain in topic.chains.values():
        if runs := way_to(receiver, chain, target):
            holes = receiver.footing(chain.origin).unaccepted(walk(receiver, chain, runs)[1])
            steps.append((chain, runs, holes))
    since = [max(hole.since, state.commits_at) for _, _, holes in steps for hole in holes]
    if topic.settled_at < max(since, default=0) and not force:
        receiver.undecided = True
        return

    for partition, offset in target.items():
        log, furthest_before = topic.logs[partition], state.furthest.get(partition, 0)
        if log.unseen_between(max(state.cursor[partition], furthest_before), offset):
            receiver.doubt(BlindSpot("unseen", now))
        if offset > state.cursor[partition]:
            state.furthest[partition] = max(furthest_before, offset)
            for taken in state.takens:
                taken.passed |= offset > taken.ends.get(partition, offset)
    state.cursor = target
    for chain, runs, holes in steps:
        if chain.scattered:  # Forced, it cannot wait to see whether another partition has the link.
            holes = [_doubt_if_early(hole, topic.settled_at) for hole in holes]
        _consume(receiver, chain, runs, holes, now)
    if all(target[partition] >= (receiver.commit(partition) or 0) for partition in target):
        state.by_members, state.by_hand = False, True


def outdate(receiver: Receiver, partition: int, cut_at: int, now: float) -> None:
    """Its commit lies in a part of the log that has been cut off."""
    receiver.state.outdated[partition] = cut_at
    receiver.doubt(BlindSpot("truncated", now))  # It may go on from there, over newer records.


def trust_next_link(receiver: Receiver, chain: Chain, hole: Hole, now: float) -> bool:
    """A receiver whose offset is past what the tail could not read is taken to have that."""
    footing, topic, place = receiver.footing(chain.origin), receiver.topic, hole.revealed_by
    if not hole.doubt or hole.after != footing.has or place is None or chain.scattered:
        return False
    cursor = receiver.state.cursor
    here = cursor[place.partition]
    is_past_shades = all(
        cursor[partition] > shade.offset or (partition == place.partition and here == place.offset)
        for partition, shade in topic.state.shades.items()
    )
    latest = [
        topic.journal.revisions_before(place.partition, offset).get(chain.origin)
        for offset in (here, place.offset)
    ]
    if not is_past_shades or here < topic.logs[place.partition].first or latest[0] != latest[1]:
        return False
    receiver.go_past(chain.origin, [hole], now)
    footing.has = hole.through
    return True


def _doubt_if_early(hole: Hole, settled_at: float) -> Hole:
    return replace(hole, doubt="unseen") if hole.since > settled_at and not hole.owed else hole


def _consume(
    receiver: Receiver, chain: Chain, runs: list[Run], holes: list[Hole], now: float
) -> None:
    state, footing = receiver.state, receiver.footing(chain.origin)
    has = NOTHING if footing.has is None else footing.has
    top = max(has, *(run.highest for run in runs))
    refuses = receiver.settings.checks_order and runs[-1].linked and not chain.legacy
    breaks = [hole for hole in holes if not hole.doubt]
    conflicts = [hole for hole in breaks if hole.cause is Cause.CONFLICT and not hole.owed]
    if breaks and not conflicts and not chain.scattered and (refuses or state.by_hand):
        # It cannot have applied what was too new, so its offset was moved over that.
        reach = furthest(breaks[0].after, runs) if refuses else breaks[0].after
        if reach >= top or any(run.floor <= reach for run in way_ahead(receiver, chain)):
            receiver.go_past(
                chain.origin, [hole for hole in holes if hole.after < reach and hole.doubt], now
            )
            footing.has = reach
            if reach < top:
                footing.owe(Hole(Cause.SKIPPED, reach, top))
            return
    receiver.go_past(chain.origin, holes, now)
    footing.has = top
    if refuses and state.by_members and top > has and not _may_be_unread(receiver, chain, top):
        footing.proven = top


def _may_be_unread(receiver: Receiver, chain: Chain, revision: int) -> bool:
    """It is deleted, so the commit beyond it may be that of another origin's record."""
    topic = receiver.topic
    return len(topic.chains) > 1 and any(
        topic.journal.revisions_before(partition, log.start).get(chain.origin) == revision
        for partition, log in topic.logs.items()
    )


def _follow_history(receiver: Receiver) -> None:
    state, topic = receiver.state, receiver.topic
    read: Offsets = {
        partition: commit
        for partition, commit in state.history.items()
        if topic.logs[partition].next >= commit
    }
    for partition, commit in read.items():
        del state.history[partition]
        for origin, revision in topic.journal.revisions_before(partition, commit).items():
            runs = topic.runs(topic.chains[origin], {}, {partition: commit})
            footing = receiver.footing(origin)
            footing.has = max(revision, footing.has or NOTHING, *(run.highest for run in runs))


def _rewind(receiver: Receiver, partition: int, offset: int) -> None:
    state = receiver.state
    state.cursor[partition] = min(state.cursor[partition], offset)
    for footing in state.footings.values():
        footing.searched = None


def _doubt_race(receiver: Receiver, partition: int, old: int, high: int, now: float) -> None:
    """Records both committed and deleted since the last reading may have been deleted first."""
    state, topic = receiver.state, receiver.topic
    # Going on over checked links shows that nothing was lost, but only of the same origin.
    if receiver.checks_every_link and len(topic.chains) == 1:
        return
    low = max(old, state.cursor[partition], state.furthest.get(partition, 0))
    if low < high and topic.journal.count(partition, low, high):
        receiver.doubt(BlindSpot("raced", now))


def _observe_latency(receiver: Receiver, partition: int, commit: int, now: float) -> None:
    state, journal = receiver.state, receiver.topic.journal
    if receiver.undecided:
        return
    low = max(state.cursor[partition], state.furthest.get(partition, 0))
    for record in journal.records(partition, low, commit):
        time_ms = record.changeset.commit_time_ms if record.changeset else record.source_ms
        if time_ms and record.is_change and not record.repeated:
            state.latency.observe(now - time_ms / 1000)
