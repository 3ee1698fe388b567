"""A stream's traffic with no ledger to ask: its newest records, and each group's oldest."""

import time
from contextlib import closing

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from exporter.features.doctor.case import Reader, Traffic, recent_count
from exporter.features.doctor.setup import problem_of
from exporter.formats import Format
from exporter.formats.base import Message
from exporter.ledger.events import Problem
from exporter.ledger.records import Record
from exporter.ledger.settings import StreamSettings
from exporter.sources.checkpoints import Source
from exporter.sources.clients import Connection
from exporter.sources.cluster import Cluster

MOST_BYTES = 64 * 2**20  # Of a topic's records. Where they are large, fewer are read.
PATIENCE = 15.0  # Seconds with no answer.

_QUICK = {"fetch.wait.max.ms": "20", "max.partition.fetch.bytes": "262144"}

Ranges = dict[int, range]  # Offsets, by partition.


class _Unread(Exception):
    """Says why the records cannot be had."""


class Sampler:
    def __init__(
        self, cluster: Cluster, connection: Connection, stream: StreamSettings, format: Format
    ) -> None:
        self._cluster, self._stream, self._format = cluster, stream, format
        own = {"isolation.level": format.isolation}
        self._connection = Connection(_QUICK | own | connection.properties)

    def traffic(self, sender: Source | None) -> Traffic:
        sent = sender.read() if sender else None  # First, so that all it has sent is in the topic.
        try:
            held = self._held()
            with closing(self._connection.consumer()) as consumer:
                recent, readers = self._recent(consumer, held), self._readers(consumer, held)
        except _Unread as why:
            problem = Problem(str(why))
            readers = [Reader(r.name, r.group, problem=problem) for r in self._stream.receivers]
            return Traffic(problem, readers, sent)
        is_unused = not any(own.stop for own in held.values())
        return Traffic(recent, readers, sent, _arrived(recent, held), is_unused)

    def _held(self) -> Ranges:
        topic = self._stream.topic
        try:
            facts = self._cluster.topics([topic])[topic]
        except KafkaException as error:
            facts = error.args[0]
        if isinstance(facts, KafkaError):
            raise _Unread(problem_of(facts).message)
        own = [(topic, partition) for partition in facts.layouts]
        starts = self._cluster.starts(own)
        ends = self._cluster.ends(starts, self._connection.properties["isolation.level"])
        if silent := [partition for _, partition in own if (topic, partition) not in ends]:
            raise _Unread(f"Partition {silent[0]} does not answer.")
        return {key[1]: range(starts[key], ends[key]) for key in own}

    def _readers(self, consumer: Consumer, held: Ranges) -> list[Reader]:
        receivers = [each for each in self._stream.receivers if not each.quiet]
        own = [(self._stream.topic, partition) for partition in held]
        commits = self._cluster.commits({each.group: own for each in receivers})
        groups = self._cluster.describe_groups([g for g in commits if isinstance(commits[g], dict)])

        def reader(name: str, group: str) -> Reader:
            if isinstance(found := commits[group], KafkaError):
                return Reader(name, group, problem=self._connection.problem(found))
            queued = {p: range(max(n, held[p].start), held[p].stop) for (_, p), n in found.items()}
            members = groups[group].members if group in groups else None
            return Reader(name, group, self._delay(consumer, queued), bool(found), members)

        return [reader(each.name, each.group) for each in receivers]

    def _recent(self, consumer: Consumer, held: Ranges) -> dict[int, list[Record]]:
        def last(count: int) -> dict[int, list[Record]]:
            return self._read(consumer, {p: own[-count:] for p, own in held.items()})

        # Two offsets, as the last may be a transaction's marker.
        sizes = [max(record.size for record in own) for own in last(2).values() if own]
        return last(max(2, min(recent_count(len(held)), MOST_BYTES // (sum(sizes) + 1))))

    def _delay(self, consumer: Consumer, queued: Ranges) -> float:
        oldest = self._read(consumer, {partition: own[:1] for partition, own in queued.items()})
        times = [own[0].time_ms / 1000 for own in oldest.values() if own and own[0].time_ms >= 0]
        return max(0, time.time() - min(times)) if times else 0

    def _read(self, consumer: Consumer, wanted: Ranges) -> dict[int, list[Record]]:
        """Where a range ends on no record, the next one is taken too."""
        topic = self._stream.topic
        records: dict[int, list[Record]] = {partition: [] for partition in wanted}
        left = {partition: own for partition, own in wanted.items() if own}
        consumer.incremental_assign([TopicPartition(topic, p, left[p].start) for p in left])
        heard_at = time.monotonic()
        while left:
            if time.monotonic() - heard_at > PATIENCE:
                raise _Unread(f"Partition {min(left)} does not answer.")
            message: Message = consumer.poll(0.2)
            if message is None:
                continue
            error, partition = message.error(), message.partition()
            if error and error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                continue  # Of the group that is never joined.
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise _Unread(problem_of(error).message)
            if partition not in left:
                continue
            heard_at = time.monotonic()
            if not error:
                records[partition] += self._format.read([message])[0]
            if error or message.offset() >= left[partition][-1]:
                del left[partition]
                consumer.incremental_unassign([TopicPartition(topic, partition)])
        return records


def _arrived(recent: dict[int, list[Record]], held: Ranges) -> dict[str, int]:
    """An origin is left out if a later changeset of it may lie in what was not read."""
    cut = [p for p, own in recent.items() if own and own[0].offset > held[p].start]
    arrived: dict[str, int] = {}
    for partition, own in recent.items():
        horizon = max((recent[p][0].time_ms for p in cut if p != partition), default=-1)
        for record in own:
            if (changeset := record.changeset) and record.time_ms >= horizon:
                arrived[changeset.origin] = max(
                    changeset.revision, arrived.get(changeset.origin, 0)
                )
    return arrived
