"""A client with no offset in the log follows auto.offset.reset, and `latest` skips its queue.

No commit shows where it began, so its next one on that partition is a blind spot.

The risk begins when the partition loses records or is created, when the group's last member leaves,
and with a gap. Otherwise a running client has its position in memory, as after a deleted marker.
It ends with no blind spot by a commit at the log start, by an announced move, or when members find
the partition empty.
"""

from exporter.core.progress.receiver import Receiver
from exporter.model.gaps import BlindSpot

METADATA_MAX_AGE = 300  # Seconds in which a client finds an added partition, by Kafka's default.


def partitions_without_offset(receiver: Receiver) -> set[int]:
    progress, logs = receiver.progress, receiver.topic.logs
    if not (receiver.may_skip_to_end and progress.has_committed):
        return set()
    return {
        partition
        for partition in logs.keys() & progress.cursor.keys()
        if (commit := receiver.effective_commit(partition)) is None
        or commit < logs[partition].start
        if receiver.possible_start(partition) <= progress.cursor[partition]
    }


def begin_risk(receiver: Receiver, partition: int) -> None:
    receiver.progress.out_of_range |= partitions_without_offset(receiver) & {partition}


def begin_risk_if_halted(receiver: Receiver, is_stopped_for_gap: bool) -> None:
    progress = receiver.progress
    has_left = progress.has_subscribed and progress.members == 0
    if has_left or receiver.open_gaps or is_stopped_for_gap:
        progress.out_of_range |= partitions_without_offset(receiver)


def end_risk_if_empty(receiver: Receiver, partition: int, now: float) -> None:
    """Call it when the group has members. They reset at once, and have nothing to skip."""
    log, added_at = receiver.topic.logs[partition], receiver.partition_added_at
    may_be_unnoticed = added_at is not None and now - added_at < METADATA_MAX_AGE
    if log.start == log.end and not may_be_unnoticed:
        receiver.progress.out_of_range.discard(partition)


def end_risk_by_commit(receiver: Receiver, partition: int, is_announced: bool, now: float) -> None:
    progress, log = receiver.progress, receiver.topic.logs[partition]
    commit = progress.commits[partition]
    if partition not in progress.out_of_range or commit < log.start:
        return
    progress.out_of_range.remove(partition)
    # A commit beyond the end has a blind spot of its own.
    if log.start < commit <= log.high_watermark and receiver.may_skip_to_end and not is_announced:
        has_loss = any(each.partition == partition for each in progress.lost_ranges)
        receiver.add_blind_spot(BlindSpot("after_loss" if has_loss else "out_of_range", now))


def drop_replayed_spots(receiver: Receiver, since: float) -> None:
    """A replay copies all that follows a loss on its partition, so also what was skipped there."""
    progress = receiver.progress
    progress.blind_spots = [
        spot for spot in progress.blind_spots if spot.reason != "after_loss" or spot.since < since
    ]
