"""Reads what the checks need from Kafka: the settings, and a sample of each stream's records."""

import time
from collections.abc import Collection
from contextlib import closing
from typing import Any, NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import (
    AclOperation,
    AdminClient,
    ConfigResource,
    OffsetSpec,
    ResourceType,
)

from exporter.features.doctor.headroom import MIN_RATE_SPAN
from exporter.features.doctor.model import (
    ReceiverFacts,
    Settings,
    TopicSetup,
    Traffic,
    recent_count,
)
from exporter.formats import Format
from exporter.formats.base import CannotDecodeYet, Message
from exporter.formats.changes import latest_row
from exporter.model.events import Problem
from exporter.model.records import Record, Records
from exporter.model.settings import StreamSettings
from exporter.sources.clients import TIMEOUT, Connection, Partition, description_of, result_of
from exporter.sources.cluster import Cluster
from exporter.sources.sql import SqlCheckpoint
from tlsync import Change

MAX_SAMPLE_BYTES = 64 * 2**20  # Per topic. If its records are large, fewer are read.
READ_TIMEOUT = 15.0  # Seconds with no answer.
TOPIC_ACLS = {
    "Read": AclOperation.READ,
    "Describe": AclOperation.DESCRIBE,
    "DescribeConfigs": AclOperation.DESCRIBE_CONFIGS,
}

_AUTHORIZATION_ERRORS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "Kafka's ACLs hide this: see the check `rights`.",
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: (
        "Kafka's ACLs hide the brokers' settings. They need DescribeConfigs on the cluster."
    ),
}
_SMALL_FETCHES = {"fetch.wait.max.ms": "20", "max.partition.fetch.bytes": "262144"}

Ranges = dict[int, range]  # Offsets, by partition.


class ClusterSetup(NamedTuple):
    topics: dict[str, TopicSetup]
    brokers: dict[int, Settings | Problem] | Problem


def unknown_setup(names: Collection[str], reason: Problem) -> ClusterSetup:
    return ClusterSetup(dict.fromkeys(names, TopicSetup(reason, reason, reason, reason)), reason)


def read_setup(
    connection: Connection, names: Collection[str], span: float
) -> ClusterSetup | Problem:
    """Blocks. Inflow is the mean over `span`. Returns a Problem if the cluster does not answer."""
    admin = connection.admin()  # A new client: an old one may not follow a recreated cluster.
    try:
        metadata = admin.list_topics(min(names), timeout=TIMEOUT)
    except KafkaException as error:
        admin.poll(0)
        return connection.problem(error.args[0])
    connection.clear_error()
    if metadata.controller_id not in metadata.brokers:  # Describing waits for a controller.
        return unknown_setup(names, Problem("This cluster does not describe itself."))

    described = admin.describe_topics(
        TopicCollection(list(names)), include_authorized_operations=True, request_timeout=TIMEOUT
    )
    of_topics = _get_configs(admin, ResourceType.TOPIC, names)
    # A request may name one broker only.
    of_brokers = {n: _get_configs(admin, ResourceType.BROKER, [str(n)]) for n in metadata.brokers}
    topics = {name: description_of(future) for name, future in described.items()}
    replicas = {name: _replicas(topic) for name, topic in topics.items()}
    settings = {name: _settings(result_of(future)) for name, future in of_topics.items()}
    limited = {
        name: [(name, partition) for partition in own]
        for name, own in replicas.items()
        if not isinstance(own, Problem) and _is_size_limited(settings[name])
    }
    rates = _inflows(admin, [each for own in limited.values() for each in own], span)

    def inflow(name: str) -> float | Problem:
        if name not in limited or not rates.keys() >= set(limited[name]):
            return Problem("Not every partition gave its offsets.")
        return max(rates[partition] for partition in limited[name])

    brokers = {n: _settings(result_of(own[str(n)])) for n, own in of_brokers.items()}
    for own in replicas.values():
        for assignment in () if isinstance(own, Problem) else own.values():
            brokers |= {n: Problem(f"Broker {n} is away.") for n in assignment if n not in brokers}
    acls = {name: _missing_acls(topic) for name, topic in topics.items()}
    setups = {n: TopicSetup(replicas[n], settings[n], acls[n], inflow(n)) for n in names}
    return ClusterSetup(setups, dict(sorted(brokers.items())))


def _get_configs(admin: AdminClient, kind: ResourceType, names: Collection[str]) -> dict[str, Any]:
    resources = [ConfigResource(kind, name) for name in names]
    futures = admin.describe_configs(resources, request_timeout=TIMEOUT)
    return {resource.name: future for resource, future in futures.items()}


def _settings(answer: Any) -> Settings | Problem:
    if isinstance(answer, KafkaError):
        return _problem(answer)
    return {key: entry.value for key, entry in answer.items() if entry.value is not None}


def _replicas(topic: Any) -> dict[int, list[int]] | Problem:
    if isinstance(topic, KafkaError):
        return _problem(topic)
    return {each.id: [node.id for node in each.replicas] for each in topic.partitions}


def _missing_acls(topic: Any) -> list[str] | Problem:
    if isinstance(topic, KafkaError):
        is_hidden = topic.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED
        return list(TOPIC_ACLS) if is_hidden else _problem(topic)
    if not topic.authorized_operations:
        return Problem("Kafka does not say what the sidecar may do.")
    return [name for name, own in TOPIC_ACLS.items() if own not in topic.authorized_operations]


def _problem(error: KafkaError) -> Problem:
    if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
        return Problem("The topic does not exist.")
    return Problem(_AUTHORIZATION_ERRORS.get(error.code(), f"Kafka did not answer: {error.str()}."))


def _is_size_limited(settings: Settings | Problem) -> bool:
    return not isinstance(settings, Problem) and int(settings.get("retention.bytes", -1)) >= 0


def _inflows(
    admin: AdminClient, partitions: list[Partition], span: float
) -> dict[Partition, float]:
    """Returns records a second, over the span or as much of it as each partition retains."""
    if not partitions:
        return {}

    def offsets(which: Any) -> dict[Partition, Any]:
        request = {TopicPartition(*partition): which for partition in partitions}
        return {
            (partition.topic, partition.partition): answer
            for partition, future in admin.list_offsets(request, request_timeout=TIMEOUT).items()
            if not isinstance(answer := result_of(future), KafkaError)
        }

    now = time.time()
    firsts = offsets(OffsetSpec.for_timestamp(max(0, int((now - span) * 1000))))
    starts, ends = offsets(OffsetSpec.earliest()), offsets(OffsetSpec.latest())
    rates = {}
    for partition in firsts.keys() & starts.keys() & ends.keys():
        first, start, end = firsts[partition], starts[partition].offset, ends[partition].offset
        if min(start, end) < 0:  # The partition has no leader.
            continue
        seconds = span if first.offset > start else now - first.timestamp / 1000
        arrived = end - first.offset if first.offset >= 0 else 0
        rates[partition] = arrived / max(seconds, 1 if start else MIN_RATE_SPAN)
    return rates


class _ReadError(Exception):
    """The records cannot be read. The message says why."""


class Sampler:
    """Reads a stream's newest records and each group's oldest, where there is no ledger to ask."""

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
            raise _ReadError(_problem(info).message)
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
                raise _ReadError(_problem(error).message)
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
