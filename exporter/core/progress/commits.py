"""Records a group's commits, moves the receiver's cursor after them, and notes what it passes."""

from msgspec.structs import replace

from exporter.core.log.chain import Chain, Run
from exporter.core.progress.backlog import backlog, backlog_before, reachable_revision, replay
from exporter.core.progress.receiver import Receiver
from exporter.model.events import GroupOffsets, OffsetPoll
from exporter.model.gaps import BlindSpot, Cause, Hole
from tlsync import NOTHING


def place_cursor(receiver: Receiver, partition: int, commit: int | None) -> None:
    """Start watching a receiver on a partition. It is assumed to have all before its commit."""
    progress, log = receiver.progress, receiver.topic.logs[partition]
    if commit is None or commit > log.end:
        progress.cursor[partition] = log.start
        return
    progress.cursor[partition] = progress.commits[partition] = commit
    progress.baseline_commit[partition] = progress.max_committed[partition] = commit
    progress.has_committed = True


def record_commits(
    receiver: Receiver, group: GroupOffsets, poll: OffsetPoll, partitions: set[int]
) -> bool:
    """Return whether the receiver itself has read on, rather than a person moving its offset."""
    progress = receiver.progress
    is_continuous = poll.began - progress.commits_read_at <= receiver.stream.stale_after
    members_before = progress.members if is_continuous else None
    has_advanced, is_as_announced = False, True
    for partition in partitions:
        log = receiver.topic.logs[partition]
        old, new = progress.commits.get(partition), group.commits.get(partition)
        if new == old:
            continue
        progress.waiting_since.pop(partition, None)
        if (bounds := poll.partitions.get(partition)) is None:
            continue  # With no leader, the log start is unknown, so the commit cannot be judged.
        is_as_announced &= progress.announced_moves.pop(partition, None) == new
        progress.truncated_at.pop(partition, None)
        if new is None:
            del progress.commits[partition]
            _rewind(receiver, partition, log.start)
            continue
        progress.commits[partition], progress.has_committed = new, True
        if new > log.end:
            record_truncated_commit(receiver, partition, progress.cursor[partition], poll.ended)
        elif old is not None and new < old:
            if old <= log.end:  # Coming back from beyond a truncation is no rewind.
                progress.rewinds += 1
            _rewind(receiver, partition, max(new, log.start))
        else:
            has_advanced = True
            deleted_to = min(new, bounds.start_after_commits)
            _check_race(receiver, partition, old or 0, deleted_to, poll.ended)
            if is_continuous:
                _observe_latency(receiver, partition, new, poll.ended + poll.wall_offset)
    is_by_hand = is_as_announced or (group.members == 0 and members_before == 0)
    if has_advanced:
        progress.only_moved_by_hand &= is_by_hand
        progress.committed_by_members |= not is_by_hand and bool(group.members or members_before)
        progress.moved_at = poll.ended
    progress.members, progress.commits_read_at = group.members, poll.began
    return has_advanced and not is_by_hand


def record_queue_heads(receiver: Receiver, group: GroupOffsets, poll: OffsetPoll) -> None:
    """On a topic that is not tailed, count the offsets up to a queue's head as committed.

    They are transaction markers or were compacted away, so deleting them loses nothing.
    """
    progress, receiver.heads = receiver.progress, group.heads
    for partition, commit in group.commits.items():
        bounds, head = poll.partitions.get(partition), group.heads.get(partition)
        if bounds is None or partition not in progress.cursor or commit > bounds.end:
            continue
        before = max(progress.cursor[partition], progress.max_committed.get(partition, 0))
        if before < min(commit, bounds.start_after_commits):
            receiver.add_blind_spot(BlindSpot("raced", poll.ended))
        # A head that was looked up from the log start says nothing of the deleted offsets.
        if head and commit >= bounds.start_after_commits:
            commit = max(commit, head.offset)
        progress.max_committed[partition] = max(before, commit)


def record_truncated_commit(receiver: Receiver, partition: int, offset: int, now: float) -> None:
    """Its commit lies beyond a truncation, so it may skip the new records below that commit."""
    receiver.progress.truncated_at[partition] = offset
    receiver.add_blind_spot(BlindSpot("truncated", now))


def advance_cursor(receiver: Receiver, now: float, force: bool = False) -> None:
    """Move the cursor up to the commits, and apply the runs that it passes to each origin.

    Unless forced, a cursor that would pass a hole waits until the tail has caught up. The missing
    changeset, or a copy that the offset was moved to, may simply not have been read yet.
    """
    progress, topic = receiver.progress, receiver.topic
    _apply_baseline(receiver)
    lacks_baseline = bool(progress.baseline_commit) or receiver.awaits_first_checkpoint(now)
    receiver.is_cursor_waiting = lacks_baseline and not force
    commits = {p: receiver.effective_commit(p) or 0 for p in progress.cursor}
    target = {
        partition: max(cursor, min(commits[partition], topic.logs[partition].journal_end))
        for partition, cursor in progress.cursor.items()
    }
    if receiver.is_cursor_waiting or target == progress.cursor:
        return
    consumed = []
    for chain in topic.chains.values():
        if runs := backlog_before(receiver, chain, target):
            origin = receiver.origin_progress(chain.origin)
            consumed.append((chain, runs, origin.unacknowledged(replay(receiver, chain, runs))))
    noticed = [hole.noticed_at for _, _, holes in consumed for hole in holes]
    if noticed and topic.caught_up_at < max(*noticed, progress.commits_read_at) and not force:
        receiver.is_cursor_waiting = True
        return

    for partition, offset in target.items():
        cursor, highest = progress.cursor[partition], progress.max_committed.get(partition, 0)
        if topic.logs[partition].unseen_between(max(cursor, highest), offset):
            receiver.add_blind_spot(BlindSpot("unseen", now))
        if offset > cursor:
            progress.max_committed[partition] = max(highest, offset)
            for loss in progress.unidentified_losses:
                loss.passed |= offset > loss.resume_offsets.get(partition, offset)
    progress.cursor = target
    for chain, runs, holes in consumed:
        if chain.multi_partition:
            holes = [_uncertain_if_unconfirmed(hole, topic.caught_up_at) for hole in holes]
        _apply_runs(receiver, chain, runs, holes, now)
    if all(target[partition] >= commit for partition, commit in commits.items()):
        progress.committed_by_members, progress.only_moved_by_hand = False, True


def assume_unobserved_applied(receiver: Receiver, chain: Chain, hole: Hole, now: float) -> bool:
    """Move an uncertain hole behind a receiver that has committed past the unobserved records.

    The hole stays a blind spot. Returns whether it was moved.
    """
    origin = receiver.origin_progress(chain.origin)
    topic, location = receiver.topic, hole.revealed_by
    is_next = hole.after == origin.applied_revision
    if not hole.uncertainty or not is_next or location is None or chain.multi_partition:
        return False
    cursor, own = receiver.progress.cursor, location.partition
    is_past_unobserved = all(
        cursor[partition] > each.offset or (partition == own and cursor[own] == location.offset)
        for partition, each in topic.state.unobserved.items()
    )
    if not is_past_unobserved or cursor[own] < topic.logs[own].journal_start:
        return False
    at_cursor, at_link = (
        topic.journal.revisions_before(own, offset).get(chain.origin)
        for offset in (cursor[own], location.offset)
    )
    if at_cursor != at_link:  # It has more of this origin to read before the broken link.
        return False
    receiver.go_past(chain.origin, [hole], now)
    origin.applied_revision = hole.through
    return True


def _uncertain_if_unconfirmed(hole: Hole, caught_up_at: float) -> Hole:
    """A forced cursor cannot wait to see whether another partition holds the changeset."""
    if hole.noticed_at > caught_up_at and not hole.outstanding:
        return replace(hole, uncertainty="unseen")
    return hole


def _apply_runs(
    receiver: Receiver, chain: Chain, runs: list[Run], holes: list[Hole], now: float
) -> None:
    progress, origin = receiver.progress, receiver.origin_progress(chain.origin)
    before = NOTHING if origin.applied_revision is None else origin.applied_revision
    highest = max(before, *(run.highest for run in runs))
    checks_links = receiver.settings.checks_order and runs[-1].linked and not chain.legacy
    certain = [hole for hole in holes if not hole.uncertainty]
    has_conflict = any(hole.cause is Cause.CONFLICT and not hole.outstanding for hole in certain)
    cannot_have_passed = checks_links or progress.only_moved_by_hand
    if certain and cannot_have_passed and not has_conflict and not chain.multi_partition:
        # The receiver did not apply what follows the hole: its offset was moved over that. If
        # copies fill the hole, it can still come out right.
        reached = reachable_revision(certain[0].after, runs) if checks_links else certain[0].after
        if reached >= highest or any(run.base <= reached for run in backlog(receiver, chain)):
            passed = [hole for hole in holes if hole.after < reached and hole.uncertainty]
            receiver.go_past(chain.origin, passed, now)
            origin.applied_revision = reached
            if reached < highest:
                origin.add_outstanding(Hole(Cause.SKIPPED, reached, highest))
            return
    receiver.go_past(chain.origin, holes, now)
    origin.applied_revision = highest
    has_read_on = progress.committed_by_members and highest > before
    if checks_links and has_read_on and not _may_be_unread(receiver, chain, highest):
        origin.verified_revision = highest


def _may_be_unread(receiver: Receiver, chain: Chain, revision: int) -> bool:
    """Whether the revision is deleted, so that the commit may be for another origin's record."""
    topic = receiver.topic
    return len(topic.chains) > 1 and any(
        topic.journal.revisions_before(partition, log.start).get(chain.origin) == revision
        for partition, log in topic.logs.items()
    )


def _apply_baseline(receiver: Receiver) -> None:
    """Once the tail has read up to its first commit, take the revisions before that as applied."""
    progress, topic = receiver.progress, receiver.topic
    for partition, commit in list(progress.baseline_commit.items()):
        if topic.logs[partition].journal_end < commit:
            continue
        del progress.baseline_commit[partition]
        for name, revision in topic.journal.revisions_before(partition, commit).items():
            origin = receiver.origin_progress(name)
            runs = topic.runs(topic.chains[name], {}, {partition: commit})
            known = origin.applied_revision or NOTHING
            origin.applied_revision = max(revision, known, *(run.highest for run in runs))


def _rewind(receiver: Receiver, partition: int, offset: int) -> None:
    progress = receiver.progress
    progress.cursor[partition] = min(progress.cursor[partition], offset)
    for origin in progress.origins.values():
        origin.searched_to = None


def _check_race(receiver: Receiver, partition: int, old: int, high: int, now: float) -> None:
    """Records both committed and deleted since the last poll may have been deleted unread."""
    progress, topic = receiver.progress, receiver.topic
    # A receiver that checks links would have halted at the loss, unless it then read only another
    # origin's records.
    if receiver.checks_every_link and len(topic.chains) == 1:
        return
    low = max(old, progress.cursor[partition], progress.max_committed.get(partition, 0))
    if low < high and topic.journal.count(partition, low, high):
        receiver.add_blind_spot(BlindSpot("raced", now))


def _observe_latency(receiver: Receiver, partition: int, commit: int, wall_time: float) -> None:
    if receiver.is_cursor_waiting:  # The same records would be observed again with each commit.
        return
    progress = receiver.progress
    low = max(progress.cursor[partition], progress.max_committed.get(partition, 0))
    for record in receiver.topic.journal.records(partition, low, commit):
        time_ms = record.changeset.commit_time_ms if record.changeset else record.source_ms
        if time_ms and record.is_change and not record.repeated:
            progress.latency.observe(wall_time - time_ms / 1000)
