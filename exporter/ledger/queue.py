"""The records that a receiver can still read and has not committed."""

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from exporter.ledger.events import Record
from exporter.ledger.judge import RECEIVER_BATCH
from exporter.ledger.receiver import Receiver


class Queue(Struct, frozen=True):
    depth: int | None
    bytes: int | None
    oldest_at: float | None
    exact: bool  # If not, the depth is an upper bound, unless a partition has no leader.


def position(receiver: Receiver, partition: int) -> int:
    return max(receiver.commit(partition) or 0, receiver.topic.logs[partition].start)


def measure(receiver: Receiver) -> Queue:
    journal, state = receiver.topic.journal, receiver.state
    depth = size = 0
    times = []
    exact = not receiver.topic.state.compacted
    for partition, log in journal.logs.items():
        offset = position(receiver, partition)
        unseen = log.unseen_between(offset, log.end)
        count_before, bytes_before = journal.totals(partition, offset)
        count = log.count - count_before + unseen
        depth, size = depth + count, size + log.bytes - bytes_before
        exact &= not unseen and (partition in state.commits or not count)
        if (oldest := journal.record_from(partition, offset)) and oldest.time_ms >= 0:
            times.append(oldest.time_ms / 1000)
    return Queue(depth, size, min(times, default=None), exact)


def note_waiting(receiver: Receiver, now: float) -> None:
    waiting, journal = receiver.state.waiting, receiver.topic.journal
    for partition, log in journal.logs.items():
        offset = position(receiver, partition)
        if log.unseen_between(offset, log.end) or journal.record_from(partition, offset):
            waiting.setdefault(partition, now)
        else:
            waiting.pop(partition, None)


def stalled_partitions(receiver: Receiver) -> list[int]:
    """Time counts only up to the last commits read: a silent broker stalls no one."""
    state = receiver.state
    return [
        partition
        for partition, since in sorted(state.waiting.items())
        if state.commits_at - since >= receiver.settings.stall_after
    ]


def is_stalled(receiver: Receiver) -> bool:
    return bool(stalled_partitions(receiver))


def next_batch(receiver: Receiver, partition: int) -> Iterator[Record]:
    """The records at which it may be stuck."""
    offset, end = position(receiver, partition), receiver.topic.logs[partition].next
    return islice(receiver.topic.journal.records(partition, offset, end), RECEIVER_BATCH)
