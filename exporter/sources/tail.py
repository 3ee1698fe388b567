"""Reads topics with one client, each from the offsets in its ledger's plan.

A client has five threads, so streams share one. A topic that fails gets a client of its own, where
its retries disturb no other.
"""

import threading
from collections import defaultdict
from collections.abc import Iterable

import structlog
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from exporter.backoff import Backoff
from exporter.formats.base import CannotDecodeYet, Message
from exporter.model.events import Problem
from exporter.sources.clients import TIMEOUT, Connection
from exporter.sources.reader import TopicReader

POLL_TIMEOUT = 0.2  # How soon a new plan or a stop is noticed. A message ends the wait at once.
BATCH_WAIT = 0.06  # After a small batch. Each batch costs as much as some fifty records.

OFFSET_GONE = {KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION}
# The client retries these by itself, or they concern the group that is never joined.
_HARMLESS = {
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError._TRANSPORT,
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._MAX_POLL_EXCEEDED,
}

log = structlog.get_logger()


class Tail:
    def __init__(
        self, connection: Connection, readers: Iterable[TopicReader], stopping: threading.Event
    ) -> None:
        self._connection, self._stopping = connection, stopping
        self._readers = {reader.topic: reader for reader in readers}
        self._batch_size = max(reader.batch_size for reader in self._readers.values())
        self._consumer: Consumer | None = None
        self._admin: AdminClient | None = None
        self._topic_generations: dict[str, int] = {}  # Those that the client has known.
        self._separated: list[threading.Thread] = []
        self._backoff = Backoff()

    def run(self) -> None:
        """Blocks until told to stop. Submits each failure."""
        try:
            while not self._stopping.is_set():
                try:
                    self._follow_plans()
                    self._read()
                except Exception as error:
                    problem = self._problem(error)
                    for reader in self._readers.values():
                        reader.interrupt(problem)
                    self._close()
                    self._stopping.wait(self._backoff.next())
        finally:
            self._close()
            for thread in self._separated:
                thread.join()

    def _follow_plans(self) -> None:
        for reader in self._readers.values():
            plan = reader.wanted_plan()
            if plan is reader.plan:
                continue
            self._unassign(reader)
            reader.plan = None
            if plan is None:
                continue
            generation = plan.topic_generation
            if self._topic_generations.get(reader.topic, generation) != generation:
                self._close()  # A client may stay silent once a topic has been recreated.
            if self._consumer is None:
                self._consumer = self._connection.consumer()
            self._topic_generations[reader.topic] = generation
            reader.plan = plan
            offsets = plan.read_from.items()
            self._consumer.incremental_assign([TopicPartition(reader.topic, *o) for o in offsets])

    def _read(self) -> None:
        consumer = self._consumer
        if consumer is None:
            self._stopping.wait(POLL_TIMEOUT / 4)
            return
        messages = next_messages(consumer, self._batch_size, POLL_TIMEOUT)
        for topic, own in self._by_topic(messages).items():
            if topic is None:
                raise_for_errors(own)
            elif (reader := self._readers.get(topic)) and reader.plan:
                self._submit(reader, own)
        if 0 < len(messages) < self._batch_size // 2:
            self._stopping.wait(BATCH_WAIT)

    def _by_topic(self, messages: list[Message]) -> dict[str | None, list[Message]]:
        if len(self._readers) == 1:
            return dict.fromkeys(self._readers, messages) if messages else {}
        found: defaultdict[str | None, list[Message]] = defaultdict(list)
        for message in messages:
            found[message.topic()].append(message)
        return found

    def _submit(self, reader: TopicReader, messages: list[Message]) -> None:
        try:
            events = [each for each in messages if each.error() is not None]
            records = [each for each in messages if each.error() is None] if events else messages
            if reader.submit(records, events, self._count_partitions):
                self._backoff.reset()
            raise_for_errors(events)
        except Exception as error:
            is_gone = isinstance(error, KafkaException) and error.args[0].code() in OFFSET_GONE
            if len(self._readers) == 1 and not is_gone:
                raise
            self._unassign(reader)
            reader.interrupt(None if is_gone else self._problem(error))
            if not is_gone:
                self._separate(reader)

    def _count_partitions(self, topic: str) -> int:
        """Not by the consumer, whose request would wait half a second behind its next fetch."""
        if self._admin is None:
            self._admin = self._connection.admin()
        self._admin.poll(0)
        try:
            return len(self._admin.list_topics(topic, TIMEOUT).topics[topic].partitions)
        except KafkaException:
            return 0  # The records must not wait for ever, as they would under a quota.

    def _separate(self, reader: TopicReader) -> None:
        tail = Tail(self._connection, [self._readers.pop(reader.topic)], self._stopping)
        thread = threading.Thread(target=tail.run, name=f"tail {reader.topic}", daemon=True)
        self._separated.append(thread)
        thread.start()

    def _problem(self, error: Exception) -> Problem:
        if isinstance(error, KafkaException):
            return self._connection.problem(error.args[0])
        if isinstance(error, CannotDecodeYet):
            return error.problem
        log.error("tail failed", exc_info=error)
        return Problem(f"The tail failed ({type(error).__name__}): see the log.")

    def _unassign(self, reader: TopicReader) -> None:
        if self._consumer is not None and reader.plan:
            partitions = [TopicPartition(reader.topic, each) for each in reader.plan.read_from]
            self._consumer.incremental_unassign(partitions)

    def _close(self) -> None:
        """Its streams need new plans: a client that is assigned again detects no truncation."""
        for reader in self._readers.values():
            reader.end()
        if self._consumer is not None:
            self._consumer.close()
        self._consumer, self._admin, self._topic_generations = None, None, {}


def next_messages(consumer: Consumer, limit: int, timeout: float) -> list[Message]:
    """Waits only for the first: `consume` would wait all of `timeout` unless `limit` came."""
    messages = consumer.consume(limit, 0)
    if not messages and (first := consumer.poll(timeout)) is not None:
        return [first, *consumer.consume(limit, 0)]
    return messages


def raise_for_errors(events: list[Message]) -> None:
    for error in (event.error() for event in events):
        if error.code() != KafkaError._PARTITION_EOF and error.code() not in _HARMLESS:
            raise KafkaException(error)
