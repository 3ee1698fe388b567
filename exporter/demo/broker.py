"""librdkafka's embedded broker, which lives as long as the client that made it.

It drops the oldest records of a partition beyond about 5 MiB, as retention would. That is no
loss while the receiver's backlog stays far smaller, which the scenario ensures.
"""

import logging
from contextlib import closing

from confluent_kafka import Consumer, Producer, TopicPartition

TOPIC = "DATA_CHANGE"
GROUP = "kb-consumer-group-1"
PARTITION = 0  # The broker always creates four partitions, but a chain belongs on one.

_QUIET = {"logger": logging.getLogger("librdkafka"), "log_level": 2}


class DemoBroker:
    def __init__(self) -> None:
        self._producer = Producer({"test.mock.num.brokers": 1, "linger.ms": 0, **_QUIET})
        (broker,) = self._producer.list_topics(TOPIC, timeout=30).brokers.values()
        self.address = f"{broker.host}:{broker.port}"

    def send(self, value: bytes) -> None:
        self._producer.produce(TOPIC, value, partition=PARTITION)
        self._producer.flush()

    def consumer(self) -> Consumer:
        return Consumer(
            {
                "bootstrap.servers": self.address,
                "group.id": GROUP,
                "enable.auto.commit": False,
                "auto.offset.reset": "earliest",
                "fetch.wait.max.ms": 20,  # This broker waits that long even if records arrive.
                **_QUIET,
            }
        )

    def move_group(self, offset: int) -> None:
        with closing(self.consumer()) as consumer:
            consumer.commit(offsets=[TopicPartition(TOPIC, PARTITION, offset)], asynchronous=False)

    def close(self) -> None:
        self._producer.close()
