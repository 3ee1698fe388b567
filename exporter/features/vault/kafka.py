"""Reads whole records from a topic, with a client of its own, so that no tail waits for it."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from exporter.features.vault.records import KafkaRecord, VaultError, records_of
from exporter.formats.base import Message
from exporter.model.records import Offsets
from exporter.sources.clients import TIMEOUT, Connection, Partition
from exporter.sources.cluster import Cluster, OffsetAndEpoch
from exporter.sources.tail import OFFSET_GONE, next_messages, raise_for_errors

BATCH_SIZE = 1_000
READ_TIMEOUT = 30.0  # Seconds with no record, before the end that was asked for.

_T = TypeVar("_T")


class LogChanged(VaultError):
    """The offset that was to be read next has been deleted or truncated."""


class TopicLog:
    """Every method blocks, and raises VaultError."""

    def __init__(self, topic: str, properties: dict[str, str]) -> None:
        self.topic, self.connection = topic, Connection(properties)
        self._isolation = properties["isolation.level"]
        self._cluster, self._consumer = Cluster(self.connection), self.connection.consumer()
        self.positions: Offsets = {}  # By partition: the next offset to be read.
        self._unread: list[KafkaRecord] = []  # Fetched by `read` beyond its end.
        self._errors: list[Message] = []

    def close(self) -> None:
        self._consumer.close()
        self._cluster.close()

    def topic_id(self) -> str | None:
        with self._translating_errors():
            info = self._cluster.topics([self.topic])[self.topic]
            if isinstance(info, KafkaError):
                raise KafkaException(info)
        return info.topic_id

    def start(self, partition: int) -> int:
        return self._only(self._cluster.starts([(self.topic, partition)]), partition)

    def end(self, partition: int) -> int:
        return self._end_and_epoch(partition)[0]

    def leader_epoch(self, partition: int) -> int | None:
        return self._end_and_epoch(partition)[1]

    def assign(self, offsets: Offsets) -> None:
        self.positions, self._unread, self._errors = dict(offsets), [], []
        self._consumer.assign([TopicPartition(self.topic, *each) for each in offsets.items()])

    def poll(self, timeout: float) -> dict[int, list[KafkaRecord]]:
        """The next records of each assigned partition. Moves `positions`, over markers too."""
        with self._translating_errors():
            raise_for_errors(self._errors)
        messages = next_messages(self._consumer, BATCH_SIZE, timeout)
        found: defaultdict[int, list[Message]] = defaultdict(list)
        self._errors = []  # The next call raises them, so that no record before them is dropped.
        for message in messages:
            if (error := message.error()) is None:
                found[message.partition()].append(message)
            elif error.code() == KafkaError._PARTITION_EOF:
                self._advance(message.partition(), message.offset())
            else:
                self._errors.append(message)
        for partition, own in found.items():
            self._advance(partition, own[-1].offset() + 1)
        return {partition: records_of(own) for partition, own in found.items()}

    def read(self, partition: int, start: int, end: int) -> Iterator[KafkaRecord]:
        """It replaces any assignment. Going on from where the last one ended is quick."""
        position = self._unread[0].offset if self._unread else self.positions.get(partition)
        if start < end and (self.positions.keys() != {partition} or position != start):
            self.assign({partition: start})
        answered_at = time.monotonic()
        while start < end:
            records = [each for each in self._unread if each.offset < end]
            self._unread, start = self._unread[len(records) :], self.positions[partition]
            yield from records
            if records:
                answered_at = time.monotonic()
            elif start < end and time.monotonic() - answered_at > READ_TIMEOUT:
                raise VaultError(
                    f"Partition {partition} gives nothing from offset {start} on. A transaction"
                    " may be open there."
                )
            if start < end:
                self._unread = self.poll(TIMEOUT).get(partition, [])

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            if error.args[0].code() in OFFSET_GONE:
                raise LogChanged("Kafka deleted records while they were being read.") from None
            raise VaultError(self.connection.problem(error.args[0]).message) from None

    def _advance(self, partition: int, offset: int) -> None:
        self.positions[partition] = max(self.positions[partition], offset)

    def _end_and_epoch(self, partition: int) -> OffsetAndEpoch:
        return self._only(self._cluster.ends([(self.topic, partition)], self._isolation), partition)

    def _only(self, answer: dict[Partition, _T], partition: int) -> _T:
        if not answer:
            raise VaultError(f"Partition {partition} of {self.topic} does not answer.")
        return answer[self.topic, partition]
