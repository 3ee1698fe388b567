"""Records a group's commits: who made them, and whether they rewound or lie beyond the log."""

from exporter.core.progress import evidence, out_of_range
from exporter.core.progress.cursor import skip_to_copies
from exporter.core.progress.receiver import Committer, Receiver
from exporter.model.events import GroupOffsets, OffsetPoll
from exporter.model.gaps import BlindSpot


def place_cursor(receiver: Receiver, partition: int, commit: int | None) -> None:
    """Start watching a receiver on a partition. It is assumed to have all before its commit."""
    progress, log = receiver.progress, receiver.topic.logs[partition]
    if commit is None or commit > log.high_watermark:
        progress.cursor[partition] = log.start
        if commit is None:
            progress.first_seen_ends[partition] = log.high_watermark
        return
    progress.cursor[partition] = progress.commits[partition] = commit
    progress.baseline_commit[partition] = progress.max_committed[partition] = commit
    progress.has_committed = True


def record_commits(
    receiver: Receiver, group: GroupOffsets, poll: OffsetPoll, partitions: set[int]
) -> bool:
    """Return whether the receiver itself has read on, rather than a person moving its offset."""
    progress = receiver.progress
    has_advanced, is_as_announced = False, True
    if not (progress.has_committed or progress.has_subscribed):  # It has yet to be seen to run.
        progress.first_seen_ends = {p: log.high_watermark for p, log in receiver.topic.logs.items()}
    out_of_range.follow_members(receiver, group, poll.began)
    for partition in partitions:
        log = receiver.topic.logs[partition]
        old, new = progress.commits.get(partition), group.commits.get(partition)
        # A move to the very offset of a commit from before a truncation changes no number.
        is_renewed = partition in progress.truncated_at and new == progress.announced_moves.get(
            partition, -1
        )
        if partition in progress.truncated_at and group.members and log.end >= (new or 0):
            progress.note_read_on(partition)  # It may have come to the very same offset again.
        if new == old and not is_renewed:
            continue
        progress.waiting_since.pop(partition, None)
        if (bounds := poll.partitions.get(partition)) is None:
            continue  # With no leader, the log start is unknown, so the commit cannot be judged.
        is_announced = progress.announced_moves.pop(partition, None) == new
        is_as_announced &= is_announced
        is_followed = progress.cursor[partition] >= (receiver.effective_commit(partition) or 0)
        if is_announced and new is not None and is_followed and not progress.baseline_commit:
            skip_to_copies(receiver, partition, new)
        _leave_commit_beyond_end(receiver, partition, poll.ended)
        if new is None:
            del progress.commits[partition]
            progress.cursor_at_expiry[partition] = progress.cursor[partition]
            _rewind(receiver, partition, log.start)
            out_of_range.begin_risk(receiver, partition)
            continue
        out_of_range.end_risk(receiver, partition, new, is_announced, poll.ended)
        progress.commits[partition], progress.has_committed = new, True
        progress.cursor_at_expiry.pop(partition, None)
        if new < progress.first_seen_ends.get(partition, 0):  # It did not begin at the end.
            del progress.first_seen_ends[partition]
        if new > log.high_watermark:
            progress.truncated_at[partition] = progress.cursor[partition]
            if log.high_watermark:  # MirrorMaker commits beyond the end of a topic that is empty.
                receiver.add_blind_spot(BlindSpot("beyond_end", poll.ended))
        elif old is not None and new < old:
            if old <= log.high_watermark:  # Coming back from beyond a truncation is no rewind.
                progress.rewinds += 1
            _rewind(receiver, partition, max(new, log.start))
        else:
            has_advanced = True
            deleted_to = min(new, bounds.start_after_commits)
            _check_race(receiver, partition, old or 0, deleted_to, poll.ended)
            if receiver.was_polled_before(poll.began):
                _observe_latency(receiver, partition, new, poll.ended + poll.wall_offset)
    committer = evidence.committer(receiver, group.members, poll.began, is_as_announced)
    if has_advanced:
        progress.committer, progress.moved_at = max(progress.committer, committer), poll.ended
        # Keep the earlier time while the cursor waits, or a slow tail would never reach it.
        if not receiver.is_cursor_waiting:
            progress.commits_moved_at = poll.began
    progress.has_subscribed |= bool(group.members)
    progress.members, progress.commits_read_at = group.members, poll.began
    has_read_on = has_advanced and committer > Committer.PERSON
    if has_read_on:
        progress.unblocked_at = 0
    return has_read_on


def record_queue_heads(receiver: Receiver, group: GroupOffsets, poll: OffsetPoll) -> None:
    """On a topic that is not tailed, count the offsets up to a queue's head as committed.

    They are transaction markers or were compacted away, so deleting them loses nothing.
    """
    progress = receiver.progress
    for partition, commit in group.commits.items():
        bounds, head = poll.partitions.get(partition), group.heads.get(partition)
        if bounds is None or partition not in progress.cursor or commit > bounds.high_watermark:
            continue
        before = max(progress.cursor[partition], progress.max_committed.get(partition, 0))
        if before < min(commit, bounds.start_after_commits) and not receiver.settings.purges:
            receiver.add_blind_spot(BlindSpot("raced", poll.ended))
        # A head that was looked up from the log start says nothing of the deleted offsets.
        if head and commit >= bounds.start_after_commits:
            commit = max(commit, head.offset)
        progress.max_committed[partition] = max(before, commit)


def _leave_commit_beyond_end(receiver: Receiver, partition: int, now: float) -> None:
    """Its commit has moved. It may have skipped the records that grew up to the old one."""
    progress = receiver.progress
    offset = progress.truncated_at.pop(partition, None)
    if offset is None or any(s.reason in ("truncated", "beyond_end") for s in progress.blind_spots):
        return
    if receiver.topic.logs[partition].end > offset:
        receiver.add_blind_spot(BlindSpot("beyond_end", now))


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
    is_all_read = progress.commits[partition] <= topic.logs[partition].journal_end
    has_one_origin = is_all_read and len(topic.chains) == 1
    if receiver.settings.purges or (receiver.checks_every_link and has_one_origin):
        return
    low = max(old, progress.cursor[partition], progress.max_committed.get(partition, 0))
    if low < high and topic.journal.count(partition, low, high):
        receiver.add_blind_spot(BlindSpot("raced", now))


def _observe_latency(receiver: Receiver, partition: int, commit: int, wall_time: float) -> None:
    if receiver.is_cursor_waiting:  # The same records would be observed again with each commit.
        return
    progress = receiver.progress
    low = max(progress.cursor[partition], progress.max_committed.get(partition, 0))
    for each in receiver.topic.journal.columns(partition, low, commit):
        columns = each.commit_times_ms, each.source_times_ms, each.are_changes, each.repeated
        latencies = [
            wall_time - time_ms / 1000
            for commit_ms, source_ms, is_change, is_repeated in zip(*columns, strict=True)
            if (time_ms := commit_ms or source_ms) and is_change and not is_repeated
        ]
        progress.latency.observe(latencies)
