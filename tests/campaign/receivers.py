"""Receivers that know what they hold.

They obey no stop. So the sidecar has no effect on what they lack in the end.
"""

from collections import deque
from contextlib import closing, suppress

import psycopg
from confluent_kafka import Consumer, KafkaException, TopicPartition

from tests.campaign.senders import STRIDE
from tests.campaign.worker import Worker
from tests.support.topic import ORIGIN
from tlsync import NOTHING


class Receiver(Worker):
    """Checks nothing: it applies whatever Kafka hands it, and then commits."""

    pause = 0.3

    def __init__(self, sender, name):
        super().__init__()
        self.sender, self.name = sender, name
        self.group = f"{name}-of-{sender.topic.name}"
        self.held = set()
        self.commits = {}
        self._read = deque()
        self._applied = {}
        self._first_missing = NOTHING + STRIDE

    @property
    def settings(self):
        return {
            "name": self.name,
            "group": self.group,
            "checks_order": False,
            "stop_on_gap": True,
            "stall_after": "10s",
        }

    def has_received(self, number):
        """It holds the record, or was handed it and could apply it if nothing blocked it."""
        return number in self.held or any(number == each for each, _ in self._read.copy())

    def oldest_missing_ms(self):
        """The earliest source time of what was sent and is not held, or None."""
        while self._first_missing in self.held:
            self._first_missing += STRIDE
        return self.sender.sent.get(self._first_missing)

    def lost(self):
        return sorted(self.sender.sent.keys() - self.held - {number for number, _ in self._read})

    def run(self):
        config = self.sender.topic.kafka.own_client_config() | {
            "group.id": self.group,
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "fetch.min.bytes": 100_000,
            "fetch.wait.max.ms": 300,
            "topic.metadata.refresh.interval.ms": 5_000,
            "log_level": 0,
        }
        self._read.clear()
        self.commits, self._applied = {}, {}
        with closing(Consumer(config)) as self._consumer:
            self.begin()
            super().run()

    def begin(self):
        self._consumer.subscribe([self.sender.topic.name])

    def step(self):
        records = (each for each in self._consumer.consume(500, 0) if not each.error())
        self._read.extend((int(record.key()), record) for record in records)
        for _ in range(self.apply([number for number, _ in self._read])):
            _, record = self._read.popleft()
            self._applied[record.partition()] = record.offset() + 1
        if self._applied != self.commits:
            offsets = [TopicPartition(self.sender.topic.name, *at) for at in self._applied.items()]
            with suppress(KafkaException):
                self._consumer.commit(offsets=offsets, asynchronous=False)
                self.commits = dict(self._applied)

    def apply(self, numbers):
        """Return how many of them it is done with."""
        self.held.update(numbers)
        return len(numbers)


class AssigningReceiver(Receiver):
    """Assigns its partitions as Flink does, so it commits to a group that has no members."""

    def begin(self):
        self._assigned = 0

    def step(self):
        topic = self.sender.topic
        if added := range(self._assigned, topic.partitions):
            self._consumer.incremental_assign([TopicPartition(topic.name, p) for p in added])
            self._assigned = added.stop
        super().step()


class OrderedReceiver(Receiver):
    """Follows the order rule, and keeps its checkpoint where TL-Sync does."""

    def __init__(self, sender, name, database):
        super().__init__(sender, name)
        self._database = database
        self._processed = NOTHING
        self._accepted = NOTHING

    @property
    def settings(self):
        checkpoint = {"sql": self._database.url, "grace": "3s"}
        return super().settings | {"checks_order": True, "checkpoint": checkpoint}

    def accept_loss(self, through):
        self._accepted = through

    def apply(self, numbers):
        processed, new, done = max(self._processed, self._accepted), [], 0
        for number in numbers:
            if number > processed + STRIDE:
                break
            if number > processed:
                processed = number
                new.append(number)
            done += 1
        if processed != self._processed:
            try:
                self._database.set_processed(ORIGIN, processed)
            except psycopg.OperationalError:
                return 0
        self._processed = processed
        self.held.update(new)
        return done
