"""A client with no offset in the log follows auto.offset.reset, and `latest` skips its queue.

A partition with no offset is *at risk* from whatever makes a client look for one: a loss, a new
partition or topic, an expired offset, a rebalance, or a stop for a gap. No commit shows where the
client began, so its next one there is a blind spot, unless that has passed over nothing.
"""

from exporter.core.progress.receiver import Receiver
from exporter.model.events import GroupOffsets
from exporter.model.gaps import BlindSpot
from exporter.model.records import Offsets

# Seconds in which a member begins to read a partition that it is given. By default, Kafka's
# metadata.max.age.ms and max.poll.interval.ms are both this long.
TAKES_PARTITION_WITHIN = 300


def begin_risk(receiver: Receiver, partition: int, at_least_until: float = 0) -> None:
    progress, commit = receiver.progress, receiver.effective_commit(partition)
    # The cursor passes a commit once its deletion is recorded. Until then a later one may come.
    start = min(progress.cursor[partition], receiver.topic.logs[partition].start)
    has_no_offset = commit is None or commit < start
    if has_no_offset and progress.has_committed and receiver.may_skip_to_end:
        known = progress.out_of_range.get(partition, 0)
        progress.out_of_range[partition] = max(known, at_least_until)


def begin_risk_while_it_may_restart(receiver: Receiver, is_stopped_for_gap: bool) -> None:
    progress = receiver.progress
    has_left = progress.has_subscribed and progress.members == 0
    if has_left or receiver.open_gaps or is_stopped_for_gap:
        for partition in progress.cursor:
            begin_risk(receiver, partition)


def follow_members(receiver: Receiver, group: GroupOffsets, now: float) -> None:
    """Call it before this poll's commits and members are recorded."""
    progress, owners = receiver.progress, group.membership.owners if group.membership else None
    has_rebalanced = _differ(group.members, progress.members) or _differ(owners, receiver.owners)
    may_have_rebalanced = progress.has_subscribed and not receiver.was_polled_before(now)
    if (group.members and has_rebalanced) or may_have_rebalanced:
        for partition in progress.cursor:
            begin_risk(receiver, partition, now + TAKES_PARTITION_WITHIN)
    receiver.owners = owners
    for partition, until in list(progress.out_of_range.items()):
        if group.members and now >= until and _has_nothing_to_skip(receiver, partition):
            del progress.out_of_range[partition]


def end_risk(
    receiver: Receiver, partition: int, commit: int, is_announced: bool, now: float
) -> None:
    """Call it before the new commit is recorded."""
    progress, log = receiver.progress, receiver.topic.logs[partition]
    if partition not in progress.out_of_range or commit < log.start:
        return
    del progress.out_of_range[partition]
    # A commit beyond the end has a blind spot of its own.
    has_passed_records = _first_needed(receiver, partition) < commit <= log.high_watermark
    spot = BlindSpot("out_of_range", now)
    is_shown = spot in progress.blind_spots  # For another partition.
    if has_passed_records and receiver.may_skip_to_end and not (is_announced or is_shown):
        receiver.add_blind_spot(spot)


def give_up_offsets(receiver: Receiver, now: float) -> None:
    """Call it before its offsets are forgotten: its next commits will not be followed."""
    if receiver.progress.out_of_range and receiver.may_skip_to_end:
        receiver.add_blind_spot(BlindSpot("out_of_range", now))


def offsets_at_risk(receiver: Receiver) -> Offsets:
    """By partition, the offset that keeps its whole queue.

    It is not known whether the receiver wants records from before it was first seen, so a
    partition that has such records has no right offset.
    """
    progress = receiver.progress
    return {
        partition: _read_to(receiver, partition)
        for partition in sorted(progress.out_of_range if receiver.may_skip_to_end else ())
        if progress.first_seen_ends.get(partition, 0) <= _read_to(receiver, partition)
    }


def _differ(new: object, old: object) -> bool:
    return new is not None and old is not None and new != old


def _read_to(receiver: Receiver, partition: int) -> int:
    progress = receiver.progress
    return max(progress.cursor[partition], progress.cursor_at_expiry.get(partition, 0))


def _first_needed(receiver: Receiver, partition: int) -> int:
    return max(_read_to(receiver, partition), receiver.progress.first_seen_ends.get(partition, 0))


def _has_nothing_to_skip(receiver: Receiver, partition: int) -> bool:
    """Members that have let records be deleted may be paused, and may reset only much later."""
    log, commit = receiver.topic.logs[partition], receiver.effective_commit(partition)
    if commit is not None:
        low = min(log.start, max(commit, receiver.progress.max_committed.get(partition, 0)))
        deleted = receiver.topic.journal.count(partition, low, log.start)
        if deleted or log.unseen_between(low, log.start):
            return False
    return log.end <= _first_needed(receiver, partition)
