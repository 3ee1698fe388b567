"""Senders that know what they sent. Each record's key is its number, whatever its format."""

import time

from confluent_kafka import Producer

from tests.campaign.worker import Worker
from tests.support import changes
from tlsync import NOTHING

STRIDE = 3  # Revisions are not consecutive.


class Sender(Worker):
    """Sends a few records to one partition, and no more until Kafka has acknowledged them."""

    format = "raw"
    pause, burst = 0.5, 15

    def __init__(self, topic):
        super().__init__()
        self.topic = topic
        self.sent = {}  # Source times in ms, by number.
        self.last = NOTHING
        self._to_drop = 0
        self._bursts = 0

    def value(self, number, previous, time_ms):
        return b"%d" % number

    def drop(self, count):
        """The next records are lost before they reach Kafka."""
        self._to_drop = count

    def run(self):
        self._producer = self._new_producer()
        super().run()
        self._producer = None

    def step(self):
        dropped, self._to_drop = self._to_drop, 0
        records = [self._next() for _ in range(dropped + self.burst)][dropped:]
        self._bursts += 1
        while not self._deliver(records) and not self.stopping:
            self._producer = self._new_producer()

    def _next(self):
        previous, self.last = self.last, self.last + STRIDE
        time_ms = self.sent[self.last] = int(time.time() * 1000)
        return str(self.last), self.value(self.last, previous, time_ms)

    def _deliver(self, records):
        errors = []
        for key, value in records:
            self._producer.produce(
                self.topic.name,
                value,
                key,
                partition=self._bursts % self.topic.partitions,
                on_delivery=lambda error, _: errors.append(error),
            )
        self._producer.flush()
        return not any(errors)

    def _new_producer(self):
        # With no idempotence, a retry leaves copies on the topic.
        ordered = {"max.in.flight": 1, "message.timeout.ms": 120_000, "log_level": 0}
        return Producer(self.topic.kafka.own_client_config() | ordered)


class ChangesetSender(Sender):
    format = "tlsync"
    pause, burst = 0.1, 12

    def value(self, number, previous, time_ms):
        return self.topic.changeset(number, previous=previous, commit_time_ms=time_ms)


class DebeziumSender(Sender):
    format = "debezium"
    pause, burst = 0.25, 10

    def value(self, number, previous, time_ms):
        return changes.debezium(number, table=f"table_{number % 5}", time_ms=time_ms)


class Extract(Worker):
    """Writes to a data stream's trail."""

    def __init__(self, service):
        super().__init__()
        self._service = service
        self.count = 0

    def step(self):
        self._service.commit(*range(self.count, self.count + 5))
        self.count += 5
