"""Finds the record at the head of each queue, for streams whose records are not read."""

import time
from collections.abc import Iterator, Mapping

from confluent_kafka import Consumer, KafkaError, TopicPartition
from msgspec.structs import replace

from exporter.formats.base import Message
from exporter.ledger.events import Head, Reading
from exporter.sources.clients import Connection, Partition
from exporter.sources.round import Watch

MOST_AT_ONCE = 250  # Partitions. Each is fetched up to a size that the connection sets.

Queue = tuple[str, Partition]  # A group's, in a partition.


class Heads:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._consumer: Consumer | None = None
        self._known: dict[Queue, tuple[int, Head]] = {}  # From which offset; the stalest first.

    def find(self, positions: Mapping[Queue, int], seconds: float) -> dict[Queue, Head]:
        """A queue that there was no time for keeps its former head, if that was an older one."""
        deadline = time.monotonic() + seconds
        self._known = {
            queue: (offset, head)
            for queue, (offset, head) in self._known.items()
            # That a queue held only markers says nothing of what has come since.
            if queue in positions and offset <= positions[queue] and head.time_ms is not None
        }
        unknown = [queue for queue in positions if queue not in self._known]
        due = [*unknown, *(q for q, (_, head) in self._known.items() if head.offset < positions[q])]
        while due and time.monotonic() < deadline:
            offsets: dict[Partition, int] = {}  # A client reads a partition at one place at a time.
            for queue in due:
                if len(offsets) < MOST_AT_ONCE:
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

    def first_records(self, offsets: dict[Partition, int], seconds: float) -> dict[Partition, Head]:
        deadline = time.monotonic() + seconds
        if self._consumer is None:
            self._consumer = self._connection.prober()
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
                    found[partition] = Head(message.offset(), time_ms, message.leader_epoch())
                elif error.code() == KafkaError._PARTITION_EOF:
                    found[partition] = Head(message.offset(), None)
            if answered:
                consumer.incremental_unassign(answered)
        consumer.unassign()
        return found


def with_heads(
    heads: Heads, readings: list[tuple[Watch, Reading]], seconds: float
) -> Iterator[tuple[Watch, Reading]]:
    positions = {
        (watch.groups[receiver], (watch.topic, partition)): position
        for watch, reading in readings
        for receiver, group in reading.groups.items()
        for partition, extent in reading.extents.items()
        if extent and not group.problem
        if (position := max(group.commits.get(partition, 0), extent.late_start)) < extent.end
    }
    found = heads.find(positions, seconds)
    for watch, reading in readings:
        groups = {}
        for receiver, group in reading.groups.items():
            queues = {p: (watch.groups[receiver], (watch.topic, p)) for p in reading.extents}
            own = {partition: found[queue] for partition, queue in queues.items() if queue in found}
            groups[receiver] = replace(group, heads=own)
        yield watch, replace(reading, groups=groups)
