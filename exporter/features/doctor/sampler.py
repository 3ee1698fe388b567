"""Reads a sample of a stream's records for `tlsync doctor`, which has no ledger to ask."""

import time
from contextlib import closing

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from exporter.features.doctor.kafka import problem_of
from exporter.features.doctor.model import (
    ReceiverFacts,
    Traffic,
    recent_count,
)
from exporter.formats import Format
from exporter.formats.base import CannotDecodeYet, Message
from exporter.formats.changes import latest_row
from exporter.model.events import Problem
from exporter.model.records import Record, Records
from exporter.model.settings import StreamSettings
from exporter.sources.clients import Connection
from exporter.sources.cluster import Cluster
from exporter.sources.sql import SqlCheckpoint
from tlsync import Change

MAX_SAMPLE_BYTES = 64 * 2**20  # Per topic. If its records are large, fewer are read.
READ_TIMEOUT = 15.0  # Seconds with no answer.

_SMALL_FETCHES = {"fetch.wait.max.ms": "20", "max.partition.fetch.bytes": "262144"}

Ranges = dict[int, range]  # Offsets, by partition.


class _ReadError(Exception):
    """The records cannot be read. The message says why."""


class Sampler:
    """Reads a stream's newest records, and each group's oldest."""

    def __init__(
        self, cluster: Cluster, connection: Connection, stream: StreamSettings, format: Format
    ) -> None:
        self._cluster, self._stream, self._format = cluster, stream, format
        own = {"isolation.level": "read_committed"}
        self._connection = Connection(_SMALL_FETCHES | own | connection.properties)
        self._latest_row: Change | None = None

    def traffic(self, sender: SqlCheckpoint | None) -> Traffic:
        """Reads Kafka and the sender's database, and blocks. Failures are returned as Problems."""
        # Read the sender first, so that everything it has sent by then is in the topic.
        sent = sender.read() if sender else None
        try:
            ranges = self._retained_offsets()
            with closing(self._connection.consumer()) as consumer:
                recent, row = self._recent(consumer, ranges), self._latest_row
                receivers = self._receivers(consumer, ranges)
        except _ReadError as error:
            problem = Problem(str(error))
            receivers = [
                ReceiverFacts(r.name, r.group, problem=problem) for r in self._stream.receivers
            ]
            return Traffic(problem, receivers, sent)
        is_unused = not any(own.stop for own in ranges.values())
        arrived = _highest_revisions(recent, ranges)
        return Traffic(recent, receivers, sent, arrived, is_unused, latest_row=row)

    def _retained_offsets(self) -> Ranges:
        topic = self._stream.topic
        try:
            info = self._cluster.topics([topic])[topic]
        except KafkaException as error:
            info = error.args[0]
        if isinstance(info, KafkaError):
            raise _ReadError(problem_of(info).message)
        own = [(topic, partition) for partition in info.layouts]
        starts = self._cluster.starts(own)
        ends = self._cluster.ends(starts, self._connection.properties["isolation.level"])
        if unanswered := [partition for _, partition in own if (topic, partition) not in ends]:
            raise _ReadError(f"Partition {unanswered[0]} does not answer.")
        return {p: range(starts[topic, p], ends[topic, p][0]) for _, p in own}

    def _receivers(self, consumer: Consumer, ranges: Ranges) -> list[ReceiverFacts]:
        receivers = [each for each in self._stream.receivers if not each.quiet]
        own = [(self._stream.topic, partition) for partition in ranges]
        commits = self._cluster.commits({each.group: own for each in receivers})
        groups = self._cluster.describe_groups([g for g in commits if isinstance(commits[g], dict)])

        def receiver(name: str, group: str) -> ReceiverFacts:
            if isinstance(found := commits[group], KafkaError):
                return ReceiverFacts(name, group, problem=self._connection.problem(found))
            queued = {
                p: range(max(n, ranges[p].start), ranges[p].stop) for (_, p), n in found.items()
            }
            members = (
                groups[group].members if group in groups and not groups[group].is_dead else None
            )
            return ReceiverFacts(name, group, self._delay(consumer, queued), bool(found), members)

        return [receiver(each.name, each.group) for each in receivers]

    def _recent(self, consumer: Consumer, ranges: Ranges) -> dict[int, list[Record]]:
        def last(count: int) -> dict[int, list[Record]]:
            return self._read(consumer, {p: own[-count:] for p, own in ranges.items()})

        # Two offsets, as the last may be a transaction's marker.
        sizes = [max(record.size for record in own) for own in last(2).values() if own]
        return last(max(2, min(recent_count(len(ranges)), MAX_SAMPLE_BYTES // (sum(sizes) + 1))))

    def _delay(self, consumer: Consumer, queued: Ranges) -> float:
        oldest = self._read(consumer, {partition: own[:1] for partition, own in queued.items()})
        times = [own[0].time_ms / 1000 for own in oldest.values() if own and own[0].time_ms >= 0]
        return max(0, time.time() - min(times)) if times else 0

    def _read(self, consumer: Consumer, wanted: Ranges) -> dict[int, list[Record]]:
        """Reads the ranges, or one record more if the last offset is empty. Raises _ReadError."""
        topic = self._stream.topic
        records: dict[int, list[Record]] = {partition: [] for partition in wanted}
        left = {partition: own for partition, own in wanted.items() if own}
        consumer.incremental_assign([TopicPartition(topic, p, left[p].start) for p in left])
        answered_at = time.monotonic()
        while left:
            if time.monotonic() - answered_at > READ_TIMEOUT:
                raise _ReadError(f"Partition {min(left)} does not answer.")
            message: Message = consumer.poll(0.2)
            if message is None:
                continue
            error, partition = message.error(), message.partition()
            if error and error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                continue  # This concerns the consumer's own group, which it never joins.
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise _ReadError(problem_of(error).message)
            if partition not in left:
                continue
            answered_at = time.monotonic()
            if not error:
                records[partition] += self._decode(message)
            if error or message.offset() >= left[partition][-1]:
                del left[partition]
                consumer.incremental_unassign([TopicPartition(topic, partition)])
        return records

    def _decode(self, message: Message) -> Records:
        try:
            contents = self._format.read([message])
        except CannotDecodeYet as error:
            raise _ReadError(error.problem.message) from None
        self._latest_row = latest_row(contents.changes) or self._latest_row
        return contents.records


def _highest_revisions(recent: dict[int, list[Record]], ranges: Ranges) -> dict[str, int]:
    """Leaves out an origin whose latest changeset may be among the records that were not read."""
    partly_read = [p for p, own in recent.items() if own and own[0].offset > ranges[p].start]
    arrived: dict[str, int] = {}
    for partition, own in recent.items():
        read_since = max((recent[p][0].time_ms for p in partly_read if p != partition), default=-1)
        for record in own:
            if (changeset := record.changeset) and record.time_ms >= read_since:
                origin = changeset.origin
                arrived[origin] = max(changeset.revision, arrived.get(origin, 0))
    return arrived
