"""Fetches single records of streams that are not tailed, to learn what offsets cannot show.

The record at the head of a group's queue gives the queue's age. The record before a partition's
previous end shows whether the log was truncated and has grown back.
"""

import time
from collections.abc import Iterator, Mapping
from itertools import islice

from confluent_kafka import Consumer, KafkaError, TopicPartition
from msgspec.structs import replace

from exporter.formats.base import Message
from exporter.model.events import OffsetPoll, QueueHead
from exporter.sources.clients import Connection, Partition
from exporter.sources.cluster import PollTarget

MAX_PARTITIONS_PER_FETCH = 250

Queue = tuple[str, Partition]  # A group, and a partition that it reads.


class HeadFinder:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._consumer: Consumer | None = None
        # Each head, with the offset that it was fetched from. The stalest entry comes first.
        self._known: dict[Queue, tuple[int, QueueHead]] = {}

    def find(self, positions: Mapping[Queue, int], seconds: float) -> dict[Queue, QueueHead]:
        """Blocks for up to `seconds`. A queue not reached by then keeps its older, cached head."""
        deadline = time.monotonic() + seconds
        self._known = {
            queue: (offset, head)
            for queue, (offset, head) in self._known.items()
            # Fetch a queue again if it held only transaction markers: records may have come since.
            if queue in positions and offset <= positions[queue] and head.time_ms is not None
        }
        unknown = [queue for queue in positions if queue not in self._known]
        due = [*unknown, *(q for q, (_, head) in self._known.items() if head.offset < positions[q])]
        while due and time.monotonic() < deadline:
            offsets: dict[Partition, int] = {}  # A consumer has one position in a partition.
            for queue in due:
                if len(offsets) < MAX_PARTITIONS_PER_FETCH:
                    offsets.setdefault(queue[1], positions[queue])
            found, later = self.first_records(offsets, deadline - time.monotonic()), []
            for queue in due:
                if offsets.get(queue[1]) != positions[queue]:
                    later.append(queue)
                elif queue[1] in found:
                    self._known.pop(queue, None)
                    self._known[queue] = (positions[queue], found[queue[1]])
            due = later
        return {queue: head for queue, (_, head) in self._known.items()}

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()

    def first_records(
        self, offsets: dict[Partition, int], seconds: float
    ) -> dict[Partition, QueueHead]:
        """Fetches the first record from each offset.

        Leaves out partitions that exceed `seconds`.
        """
        deadline = time.monotonic() + seconds
        if self._consumer is None:
            self._consumer = self._connection.head_consumer()
        consumer, waiting, found = self._consumer, set(offsets), {}
        consumer.assign([TopicPartition(*partition, offsets[partition]) for partition in offsets])
        while waiting and time.monotonic() < deadline:
            answered = []
            messages: list[Message] = consumer.consume(2_000, 0.01)
            for message in messages:
                partition, error = (message.topic(), message.partition()), message.error()
                if partition not in waiting:
                    continue
                waiting.remove(partition)
                answered.append(TopicPartition(*partition))
                if error is None:
                    time_ms = message.timestamp()[1]
                    found[partition] = QueueHead(message.offset(), time_ms, message.leader_epoch())
                elif error.code() == KafkaError._PARTITION_EOF:
                    found[partition] = QueueHead(message.offset(), None)
            if answered:
                consumer.incremental_unassign(answered)
        consumer.unassign()
        return found


def with_heads(
    heads: HeadFinder, polls: list[tuple[PollTarget, OffsetPoll]], seconds: float
) -> Iterator[tuple[PollTarget, OffsetPoll]]:
    """Adds the head of each group's queue to the polls. Blocks for up to `seconds`."""
    positions = {
        (target.groups[receiver], (target.topic, partition)): position
        for target, poll in polls
        for receiver, group in poll.groups.items()
        for partition, bounds in poll.partitions.items()
        if bounds and not group.problem
        if (position := max(group.commits.get(partition, 0), bounds.start_after_commits))
        < bounds.end
    }
    found = heads.find(positions, seconds)
    for target, poll in polls:
        groups = {}
        for receiver, group in poll.groups.items():
            queues = {p: (target.groups[receiver], (target.topic, p)) for p in poll.partitions}
            first = {
                partition: found[queue] for partition, queue in queues.items() if queue in found
            }
            groups[receiver] = replace(group, heads=first)
        yield target, replace(poll, groups=groups)


def with_truncations(
    heads: HeadFinder, polls: list[tuple[PollTarget, OffsetPoll]], seconds: float
) -> list[tuple[PollTarget, OffsetPoll]]:
    """Marks the partitions that were truncated and have grown back. Blocks for up to `seconds`.

    After such a truncation, the record before the previous end has a later leader epoch.
    """
    changed: dict[Partition, tuple[int, int]] = {
        (target.topic, partition): (end, epoch)
        for target, poll in polls
        for partition, (end, epoch) in target.known_ends().items()
        if (bounds := poll.partitions.get(partition)) and bounds.leader_epoch not in (None, epoch)
        if bounds.start_after_commits < end <= bounds.end
    }
    if not changed:
        return polls
    offsets = {key: end - 1 for key, (end, _) in islice(changed.items(), MAX_PARTITIONS_PER_FETCH)}
    found = heads.first_records(offsets, seconds)

    def checked(topic: str, poll: OffsetPoll) -> OffsetPoll:
        partitions = dict(poll.partitions)
        for partition, bounds in poll.partitions.items():
            if bounds is None or (topic, partition) not in changed:
                continue
            end, epoch = changed[topic, partition]
            if head := found.get((topic, partition)):
                is_rewritten = head.offset < end and (head.leader_epoch or 0) > epoch
                partitions[partition] = replace(bounds, is_rewritten=is_rewritten)
            else:  # The ledger keeps the previous end, so the next poll tries again.
                partitions[partition] = replace(bounds, leader_epoch=None)
        return replace(poll, partitions=partitions)

    return [(target, checked(target.topic, poll)) for target, poll in polls]
