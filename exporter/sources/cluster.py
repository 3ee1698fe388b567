"""The questions that are put to a cluster, each batched over all its topics or groups."""

from collections.abc import Collection, Mapping
from typing import Any

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import ConfigResource, OffsetSpec, ResourceType
from msgspec import Struct

from exporter.ledger.events import Layout
from exporter.sources.clients import TIMEOUT, Connection, Partition, outcome
from exporter.sources.groups import Commits, Described, Groups

Led = tuple[int, int | None]  # An offset, and its leader's epoch.


class TopicFacts(Struct, frozen=True):
    cluster_id: str | None
    topic_id: str | None
    layouts: dict[int, Layout]
    brokers: int


class Cluster:
    def __init__(self, connection: Connection) -> None:
        self._admin = connection.admin()
        self._groups = Groups(connection)
        self._can_describe = False

    def close(self) -> None:
        self._groups.close()

    def hear_errors(self) -> None:
        self._admin.poll(0)

    def topics(self, names: Collection[str]) -> dict[str, TopicFacts | KafkaError]:
        """Raises KafkaException if the cluster does not answer."""
        metadata = self._admin.list_topics(min(names), timeout=TIMEOUT)
        brokers = metadata.brokers.keys()
        # Describing waits for a controller, which librdkafka's embedded cluster does not have.
        self._can_describe = metadata.controller_id in brokers
        if not self._can_describe:
            return {name: self._listed(name) for name in names}
        described = self._admin.describe_topics(
            TopicCollection(list(names)), request_timeout=TIMEOUT
        )
        facts: dict[str, TopicFacts | KafkaError] = {}
        for name, future in described.items():
            topic = outcome(future)
            if isinstance(topic, KafkaError):
                facts[name] = topic
                continue
            layouts = {
                p.id: Layout(
                    p.leader.id if p.leader and p.leader.id in brokers else None,
                    tuple(replica.id for replica in p.replicas),
                    len(p.isr),
                )
                for p in topic.partitions
            }
            has_id = topic.topic_id.get_most_significant_bits()
            topic_id = str(topic.topic_id) if has_id else None
            facts[name] = TopicFacts(metadata.cluster_id, topic_id, layouts, len(brokers))
        return facts

    def starts(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        found = self._offsets(partitions, OffsetSpec.earliest(), IsolationLevel.READ_UNCOMMITTED)
        return {partition: start for partition, (start, _) in found.items()}

    def ends(self, partitions: Collection[Partition], isolation: str) -> dict[Partition, int]:
        return {key: end for key, (end, _) in self.led_ends(partitions, isolation).items()}

    def led_ends(self, partitions: Collection[Partition], isolation: str) -> dict[Partition, Led]:
        return self._offsets(partitions, OffsetSpec.latest(), IsolationLevel[isolation.upper()])

    def commits(self, groups: Mapping[str, Collection[Partition]]) -> dict[str, Commits]:
        return self._groups.commits(groups)

    def groups(self, groups: Collection[str]) -> dict[str, Described]:
        return self._groups.describe(groups) if self._can_describe else {}

    def topic_settings(self, names: Collection[str]) -> dict[str, dict[str, str]]:
        """Topics whose settings cannot be read are left out."""
        if not self._can_describe:
            return {}
        resources = [ConfigResource(ResourceType.TOPIC, name) for name in names]
        futures = self._admin.describe_configs(resources, request_timeout=TIMEOUT)
        return {
            resource.name: {key: entry.value for key, entry in answer.items()}
            for resource, future in futures.items()
            if not isinstance(answer := outcome(future), KafkaError)
        }

    def _listed(self, name: str) -> TopicFacts | KafkaError:
        metadata = self._admin.list_topics(name, timeout=TIMEOUT)
        topic = metadata.topics[name]
        brokers = metadata.brokers
        layouts = {
            p.id: Layout(p.leader if p.leader in brokers else None, tuple(p.replicas), len(p.isrs))
            for p in topic.partitions.values()
        }
        return topic.error or TopicFacts(metadata.cluster_id, None, layouts, len(brokers))

    def _offsets(
        self, partitions: Collection[Partition], which: Any, isolation: IsolationLevel
    ) -> dict[Partition, Led]:
        """Partitions that do not answer are left out."""
        if not partitions:
            return {}
        request = {TopicPartition(*partition): which for partition in partitions}
        futures = self._admin.list_offsets(
            request, isolation_level=isolation, request_timeout=TIMEOUT
        )
        return {
            (partition.topic, partition.partition): (answer.offset, answer.leader_epoch)
            for partition, future in futures.items()
            # With a leader down, the request "succeeds" with a negative offset.
            if not isinstance(answer := outcome(future), KafkaError) and answer.offset >= 0
        }
