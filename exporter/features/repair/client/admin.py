"""The moves that `recover --apply` makes in Kafka, with its own credentials."""

from concurrent.futures import Future, wait
from typing import Any

from confluent_kafka import (
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)

from exporter.features.repair.errors import RepairError
from exporter.features.repair.groups import groups_on_topic
from exporter.features.repair.views import Recovery
from exporter.model.records import Offsets
from exporter.sources.clients import Connection, check_properties
from exporter.sources.members import MAX_TIMEOUT

TIMEOUT = 10.0

_ERROR_HINTS = {
    KafkaError.GROUP_AUTHORIZATION_FAILED: "this principal needs Read on the group",
    KafkaError.TOPIC_AUTHORIZATION_FAILED: (
        "this principal needs Read on the topic to move an offset, and Delete to delete records"
    ),
    KafkaError.UNKNOWN_MEMBER_ID: "a member has joined the group again",
}


class RepairAdmin:
    """Applies a recovery plan to Kafka. Each method blocks, and raises RepairError."""

    def __init__(self, plan: Recovery, properties: dict[str, str]) -> None:
        properties = {"bootstrap.servers": plan.bootstrap} | properties
        try:
            check_properties(properties)
        except ValueError as error:
            raise RepairError(f"--kafka-config: {error}") from None
        self.bootstrap = properties["bootstrap.servers"]
        self._plan, self._connection = plan, Connection(properties)
        self._admin = self._connection.admin()

    def members(self) -> list[str]:
        self._verify_topic()
        group = self._plan.group
        future = self._admin.describe_consumer_groups([group], request_timeout=MAX_TIMEOUT)[group]
        wait([future], TIMEOUT)
        error = future.exception() if future.done() else None
        if isinstance(error, KafkaException) and error.args[0] == KafkaError.GROUP_ID_NOT_FOUND:
            return []
        return sorted(
            f"{m.client_id} at {m.host.lstrip('/')}" for m in self._result(future).members
        )

    def groups(self) -> dict[str, Offsets]:
        self._verify_topic()
        return groups_on_topic(self._connection, self._plan.topic)

    def move_offsets(self) -> None:
        self._verify_topic()
        request = ConsumerGroupTopicPartitions(self._plan.group, self._targets())
        futures = self._admin.alter_consumer_group_offsets([request], request_timeout=MAX_TIMEOUT)
        for partition in self._result(futures[self._plan.group]).topic_partitions:
            if partition.error:
                raise self._error(partition.error)

    def delete_records(self) -> None:
        self._verify_topic()
        for future in self._admin.delete_records(self._targets(), request_timeout=TIMEOUT).values():
            self._result(future)

    def _targets(self) -> list[TopicPartition]:
        return [
            TopicPartition(self._plan.topic, m.partition, m.to_offset) for m in self._plan.moves
        ]

    def _verify_topic(self) -> None:
        """Compares the topic and cluster ids with the plan's, whose offsets fit no other topic."""
        name = self._plan.topic
        futures = self._admin.describe_topics(TopicCollection([name]), request_timeout=TIMEOUT)
        topic_id = str(self._result(futures[name]).topic_id)
        cluster_id = self._result(self._admin.describe_cluster(request_timeout=TIMEOUT)).cluster_id
        pairs = ((self._plan.topic_id, topic_id), (self._plan.cluster_id, cluster_id))
        if any(planned not in (None, found) for planned, found in pairs):
            raise RepairError(
                f"The topic {name} at {self.bootstrap} is not the one that the sidecar watches."
                " Nothing was changed: check --bootstrap."
            )

    def _result(self, future: Future[Any]) -> Any:
        try:
            return future.result(2 * TIMEOUT)
        except TimeoutError:
            raise RepairError("The group's coordinator does not answer. Run this again.") from None
        except KafkaException as error:
            raise self._error(error.args[0]) from None

    def _error(self, error: KafkaError) -> RepairError:
        self._admin.poll(0)  # Run the error callback, to learn why the connection failed.
        if cause := _ERROR_HINTS.get(error.code()):
            return RepairError(f"Kafka refused: {cause}.")
        problem = self._connection.problem(error).message
        return RepairError(f"{problem} This command takes its credentials from --kafka-config.")
