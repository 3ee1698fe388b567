"""Reads a cluster's setup for the checks: replicas, settings, ACLs and the rate of inflow."""

import time
from collections.abc import Collection
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import (
    AclOperation,
    AdminClient,
    ConfigResource,
    OffsetSpec,
    ResourceType,
)

from exporter.features.doctor.headroom import MIN_RATE_SPAN
from exporter.features.doctor.model import (
    Settings,
    TopicSetup,
)
from exporter.model.events import Problem
from exporter.sources.clients import TIMEOUT, Connection, Partition, description_of, result_of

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
        return _setup_from_metadata(admin, names, metadata.brokers)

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


def _setup_from_metadata(
    admin: AdminClient, names: Collection[str], brokers: Collection[int]
) -> ClusterSetup:
    """Any broker names a topic's replicas, even in a cluster that has no controller."""
    hidden = Problem("The cluster names no controller, so its settings and ACLs cannot be read.")

    def replicas(name: str) -> dict[int, list[int]] | Problem:
        try:
            topic = admin.list_topics(name, timeout=TIMEOUT).topics[name]
        except KafkaException as error:
            return problem_of(error.args[0])
        if topic.error:
            return problem_of(topic.error)
        return {partition: each.replicas for partition, each in topic.partitions.items()}

    topics = {name: TopicSetup(replicas(name), hidden, hidden, hidden) for name in names}
    return ClusterSetup(topics, dict.fromkeys(sorted(brokers), hidden))


def _get_configs(admin: AdminClient, kind: ResourceType, names: Collection[str]) -> dict[str, Any]:
    resources = [ConfigResource(kind, name) for name in names]
    futures = admin.describe_configs(resources, request_timeout=TIMEOUT)
    return {resource.name: future for resource, future in futures.items()}


def _settings(answer: Any) -> Settings | Problem:
    if isinstance(answer, KafkaError):
        return problem_of(answer)
    return {key: entry.value for key, entry in answer.items() if entry.value is not None}


def _replicas(topic: Any) -> dict[int, list[int]] | Problem:
    if isinstance(topic, KafkaError):
        return problem_of(topic)
    return {each.id: [node.id for node in each.replicas] for each in topic.partitions}


def _missing_acls(topic: Any) -> list[str] | Problem:
    if isinstance(topic, KafkaError):
        is_hidden = topic.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED
        return list(TOPIC_ACLS) if is_hidden else problem_of(topic)
    if not topic.authorized_operations:
        return Problem("Kafka does not say what the sidecar may do.")
    return [name for name, own in TOPIC_ACLS.items() if own not in topic.authorized_operations]


def problem_of(error: KafkaError) -> Problem:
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
