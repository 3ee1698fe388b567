"""Reads a topic's records from where the ledger's plan says."""

import time
from collections.abc import Callable
from threading import Event as Signal

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from exporter.backoff import Backoff
from exporter.formats import Format, detect_format
from exporter.formats.base import Message
from exporter.ledger.events import Batch, Event, Problem, TailLost, TailPlan
from exporter.ledger.records import Records
from exporter.sources.clients import Connection

WAIT = 0.2  # How soon a new plan or a stop is noticed. A message ends the wait at once.

_PLACE_GONE = {KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION}
# The client retries these by itself, or they concern the group that is never joined.
_HARMLESS = {
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError._TRANSPORT,
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._MAX_POLL_EXCEEDED,
}


class Tail:
    def __init__(
        self,
        connection: Connection,
        topic: str,
        format: Format,
        plan: Callable[[], TailPlan | None],
        tell: Callable[[Event], None],
    ) -> None:
        self._connection, self._topic, self._format = connection, topic, format
        self._plan, self._tell = plan, tell
        self._consumer: Consumer | None = None
        self._incarnation: int | None = None
        self._backoff = Backoff()

    def run(self, stopping: Signal) -> None:
        finished = None
        try:
            while not stopping.is_set():
                plan = self._plan()
                if plan is None or plan is finished:
                    stopping.wait(WAIT / 4)
                    continue
                try:
                    self._follow(plan, stopping)
                except KafkaException as error:
                    self._give_up(plan, error.args[0])
                    stopping.wait(self._backoff.next())
                except Exception as error:
                    # Or /health would pass with nothing read, and the plan be followed twice.
                    problem = Problem(f"The tail failed ({type(error).__name__}): see the log.")
                    self._tell(TailLost(plan.epoch, time.time(), problem))
                    raise
                finished = plan
        finally:
            self._close()

    def _follow(self, plan: TailPlan, stopping: Signal) -> None:
        if self._consumer is None or plan.incarnation != self._incarnation:
            self._close()
            self._consumer, self._incarnation = self._connection.consumer(), plan.incarnation
        consumer = self._consumer
        consumer.assign([TopicPartition(self._topic, *each) for each in plan.read_from.items()])
        while self._plan() is plan and not stopping.is_set():
            messages = consumer.consume(self._format.batch_size, 0)
            if not messages and (first := consumer.poll(WAIT)) is not None:
                messages = [first, *consumer.consume(self._format.batch_size, 0)]
            begin = 0
            for event in [each for each in messages if each.error() is not None]:
                end = next(i for i in range(begin, len(messages)) if messages[i] is event)
                self._take_records(plan, messages[begin:end])
                self._take_event(plan, event)
                begin = end + 1
            self._take_records(plan, messages[begin:])

    def _take_records(self, plan: TailPlan, messages: list[Message]) -> None:
        for partition, own in _by_partition(messages).items():
            self._backoff.reset()
            again = 0
            while again < len(own) and own[again].offset() < plan.count_from[partition]:
                again += 1
            for part in filter(None, (own[:again], own[again:])):
                records, operations, changes = self._format.read(part)
                next_offset = records.offsets[-1] + 1
                facts = operations, changes, detect_format(part, records)
                self._tell(Batch(plan.epoch, partition, records, next_offset, time.time(), *facts))

    def _take_event(self, plan: TailPlan, event: Message) -> None:
        error = event.error()
        if error.code() == KafkaError._PARTITION_EOF:
            self._backoff.reset()
            self._tell(Batch(plan.epoch, event.partition(), Records(), event.offset(), time.time()))
        elif error.code() not in _HARMLESS:
            raise KafkaException(error)

    def _give_up(self, plan: TailPlan, error: KafkaError) -> None:
        is_gone = error.code() in _PLACE_GONE
        problem = None if is_gone else self._connection.problem(error)
        self._tell(TailLost(plan.epoch, time.time(), problem))
        if not is_gone:
            self._close()

    def _close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()
            self._consumer = None


def _by_partition(messages: list[Message]) -> dict[int, list[Message]]:
    partitions = {each.partition() for each in messages}
    if len(partitions) == 1:
        return {partitions.pop(): messages}
    found: dict[int, list[Message]] = {partition: [] for partition in partitions}
    for each in messages:
        found[each.partition()].append(each)
    return found
