"""A sender that keeps sending, and a sink that upserts, each in a thread of the test."""

import json
from contextlib import closing, suppress

from confluent_kafka import Consumer, KafkaException, TopicPartition

from tests.campaign.worker import Worker
from tests.support.topic import BODY


class LiveSender(Worker):
    """Sends one TL-Sync changeset at a time, as TopLogic does."""

    pause = 0.2

    def __init__(self, topic, body=BODY):
        super().__init__()
        self._topic, self._body, self.sent = topic, body, []

    def step(self):
        self.send(1)

    def send(self, count):
        last = self.sent[-1] if self.sent else -1
        revisions = [last + 2 * number for number in range(1, count + 1)]
        self._topic.send_chain(revisions, previous=last, body=self._body)
        self.sent += revisions


class UpsertSink(Worker):
    """Keeps each key's latest value, and drops a key at its tombstone."""

    pause = 0.05

    def __init__(self, group):
        super().__init__()
        self._group, self.values, self.count = group, {}, 0

    @property
    def rows(self):
        """Of Debezium's events: each row as it is now, by its id."""
        rows = (json.loads(value)["after"] for value in self.values.copy().values())
        return {row["id"]: row for row in rows if row}

    def run(self):
        config = self._group.topic.kafka.own_client_config() | {
            "group.id": self._group.name,
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 50,
            "heartbeat.interval.ms": 500,
            "session.timeout.ms": 6000,
            "log_level": 0,
        }
        self._uncommitted = {}
        with closing(Consumer(config)) as self._consumer:
            self._consumer.subscribe([self._group.topic.name])
            super().run()

    def step(self):
        for record in (each for each in self._consumer.consume(5_000, 0) if not each.error()):
            self.values[record.key()] = record.value()
            if record.value() is None:
                del self.values[record.key()]
            self._uncommitted[record.partition()] = record.offset() + 1
            self.count += 1
        if self._uncommitted:
            topic = self._group.topic.name
            offsets = [TopicPartition(topic, *each) for each in self._uncommitted.items()]
            with suppress(KafkaException):
                self._consumer.commit(offsets=offsets, asynchronous=False)
                self._uncommitted = {}
