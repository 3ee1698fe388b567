"""The records that a receiver can still read and has not committed."""

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from exporter.ledger.judging.judge import RECEIVER_BATCH
from exporter.ledger.judging.receiver import Receiver
from exporter.ledger.records import Record
from exporter.ledger.untailed import UntailedReceiver


class Queue(Struct, frozen=True):
    depth: int | None
    bytes: int | None
    oldest_at: float | None
    exact: bool  # If not, the depth is an upper bound, unless a partition has no leader.


def position(receiver: Receiver, partition: int) -> int:
    head = receiver.heads.get(partition) if isinstance(receiver, UntailedReceiver) else None
    start = receiver.topic.logs[partition].start
    return max(receiver.commit(partition) or 0, start, head.offset if head else 0)


def measure(receiver: Receiver) -> Queue:
    if isinstance(receiver, UntailedReceiver):
        return _measure_offsets(receiver)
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
        exact &= not unseen and (not count or partition in state.commits.keys() - state.outdated)
        if (oldest := journal.record_from(partition, offset)) and oldest.time_ms >= 0:
            times.append(oldest.time_ms / 1000)
    return Queue(depth, size, min(times, default=None), exact)


def _measure_offsets(receiver: UntailedReceiver) -> Queue:
    logs = receiver.topic.logs.items()
    depths = {p: depth for p, log in logs if (depth := log.end - position(receiver, p)) > 0}
    heads = [receiver.heads.get(partition) for partition in depths]
    times = [head.time_ms / 1000 for head in heads if head and head.time_ms and head.time_ms > 0]
    oldest_at = min(times) if times and len(times) == len(heads) else None
    return Queue(sum(depths.values()), None if depths else 0, oldest_at, exact=not depths)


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
