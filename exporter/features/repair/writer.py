"""All that a repair by the sidecar changes in Kafka, with the properties of `repair.kafka`."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, Producer, TopicCollection, TopicPartition
from confluent_kafka.admin import AclOperation

from exporter.features.repair.errors import RepairError
from exporter.features.repair.groups import groups_on_topic
from exporter.features.vault.records import KafkaRecord
from exporter.formats.base import Message
from exporter.model.commands import Move
from exporter.model.records import Offsets
from exporter.sources.clients import TIMEOUT, Connection, description_of
from exporter.sources.cluster import Cluster

DEFAULT_MAX_MESSAGE_BYTES = 1_048_588  # Kafka's own, for a topic whose settings are hidden.
DELIVERY_TIMEOUT = 60
MAX_BATCH_BYTES = 64 << 20

_RIGHTS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "Write on the topic to replay, Read to move an offset,"
    " and Delete to delete records",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "Read on the group to move its offset",
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: "Write on the topic",
}


class TopicLimits(NamedTuple):
    partitions: int
    max_message_bytes: int
    retention_bytes: int | None
    may_write: bool


class TopicWriter:
    """Every method blocks, and raises RepairError."""

    def __init__(self, topic: str, properties: dict[str, str]) -> None:
        self.topic, self._connection = topic, Connection(properties)
        self._producer: Producer | None = None

    def close(self) -> None:
        if self._producer is not None:
            self._producer.purge()

    def limits(self) -> TopicLimits:
        with self._translating_errors(), closing(Cluster(self._connection)) as cluster:
            info = cluster.topics([self.topic])[self.topic]
            if isinstance(info, KafkaError):
                raise KafkaException(info)
            settings = cluster.topic_settings([self.topic]).get(self.topic, {})
            retention = int(settings.get("retention.bytes", -1))
            return TopicLimits(
                len(info.layouts),
                int(settings.get("max.message.bytes", DEFAULT_MAX_MESSAGE_BYTES)),
                retention if retention >= 0 else None,
                self._may_write() if cluster.can_describe else True,
            )

    def groups(self) -> dict[str, Offsets]:
        return groups_on_topic(self._connection, self.topic)

    def connect(self, limits: TopicLimits) -> None:
        """Before `write`, so that no time is lost between reading the log's end and writing."""
        # A batch is appended whole, so no live record can come between the copies in one.
        size = min(max(limits.max_message_bytes, 1_000), 10**9)
        tuning = {
            "client.id": "tlsync-repair",
            "batch.size": min(size, MAX_BATCH_BYTES),
            "batch.num.messages": 1_000_000,
            "linger.ms": DELIVERY_TIMEOUT * 1000 - 1,  # Until the flush, even across a pause.
            "message.max.bytes": size,
        }
        safety = {
            "enable.idempotence": True,
            "acks": "all",
            "delivery.timeout.ms": DELIVERY_TIMEOUT * 1000,
        }
        with self._translating_errors():
            self._producer = self._connection.producer(tuning, safety)
            self._producer.list_topics(self.topic, TIMEOUT)

    def write(self, partition: int, records: Iterable[KafkaRecord]) -> range:
        """Returns the offsets from the first to the last. They all get a new timestamp."""
        producer, offsets, errors = self._producer, list[int](), list[KafkaError]()
        assert producer is not None

        def on_delivery(error: KafkaError | None, message: Message) -> None:
            if error:
                errors.append(error)
            else:
                offsets.append(message.offset())

        with self._translating_errors():
            for each in records:
                headers: Any = each.headers  # The client's stubs allow only a list of another type.
                producer.produce(
                    self.topic, each.value, each.key, partition, on_delivery, headers=headers
                )
            if producer.flush(2 * DELIVERY_TIMEOUT):
                errors.append(KafkaError(KafkaError._MSG_TIMED_OUT))
            if errors:
                raise KafkaException(errors[0])
        return range(offsets[0], offsets[-1] + 1)

    def move(self, group: str, moves: list[Move]) -> bool:
        """Returns False if the group has members. A consumer does it: see sources/groups.py."""
        with (
            self._translating_errors(),
            closing(self._connection.offsets_consumer(group)) as consumer,
        ):
            try:
                committed = consumer.commit(offsets=self._targets(moves), asynchronous=False)
                for each in committed or ():
                    if each.error:
                        raise KafkaException(each.error)
            except KafkaException as error:
                if error.args[0].code() != KafkaError.UNKNOWN_MEMBER_ID:
                    raise
                return False
        return True

    def delete_records(self, moves: list[Move]) -> None:
        admin = self._connection.admin()
        with self._translating_errors():
            for future in admin.delete_records(self._targets(moves), request_timeout=30).values():
                future.result()

    def _targets(self, moves: list[Move]) -> list[TopicPartition]:
        return [TopicPartition(self.topic, move.partition, move.to_offset) for move in moves]

    def _may_write(self) -> bool:
        admin, topics = self._connection.admin(), TopicCollection([self.topic])
        futures = admin.describe_topics(
            topics, include_authorized_operations=True, request_timeout=TIMEOUT
        )
        if isinstance(topic := description_of(futures[self.topic]), KafkaError):
            raise KafkaException(topic)
        return not topic.authorized_operations or AclOperation.WRITE in topic.authorized_operations

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as failure:
            error = self._connection.cause(failure.args[0])
            if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise RepairError(f"The topic {self.topic} does not exist: create it.") from None
            if rights := _RIGHTS.get(error.code()):
                raise RepairError(
                    f"Kafka's ACLs refuse the repair. It needs {rights}: see repair.kafka."
                ) from None
            raise RepairError(f"Kafka refused the repair: {error.str()}.") from None
