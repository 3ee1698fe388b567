"""The rate of tlsync.Sender, beside a bare producer that writes the same headers."""

import time
from statistics import median

from confluent_kafka import Producer

from tests.support.topic import Topic
from tlsync import Sender

RECORDS, ROUNDS = 300_000, 5
KEYS = [b"customer %d" % number for number in range(RECORDS)]
CASES = {
    "100 bytes": (100, "consistent_random"),
    "1 KiB": (1_024, "consistent_random"),
    "1 KiB, with murmur2": (1_024, "murmur2_random"),
}


def measure(kafka, folder):
    for name, (size, partitioner) in CASES.items():
        config = kafka.client_config() | {"enable.idempotence": True, "partitioner": partitioner}
        config["queue.buffering.max.messages"] = RECORDS  # Neither has to wait for room.
        rounds = [
            [_rate(kafka, config, size, each) for each in SEND_FUNCTIONS] for _ in range(ROUNDS)
        ]
        bare, linked = map(median, zip(*rounds, strict=True))
        yield name, f"{linked / bare:.2f}: {linked:,.0f} a second against {bare:,.0f}", "0.6"


def _rate(kafka, config, size, send_all):
    topic, producer = Topic(kafka, partitions=12).create(), Producer(config)
    producer.list_topics(topic.name, 30)
    began = time.perf_counter()
    send_all(producer, topic.name, bytes(size))
    assert producer.flush(120) == 0
    rate = RECORDS / (time.perf_counter() - began)
    assert sum(map(topic.end, range(12))) == RECORDS
    topic.delete()
    return rate


def _bare(producer, topic, value):
    """It hears of failures too, and polls after every thousand records."""
    origin, errors = b"shop@3f9c2a7be0d14c55/7", []

    def on_delivery(error, message):
        if error:
            errors.append(error)

    for revision, key in enumerate(KEYS):
        headers = [
            ("tlsync-origin", origin),
            ("tlsync-revision", b"%d" % revision),
            ("tlsync-previous", b"%d" % (revision - 1)),
            ("tlsync-time", b"%d" % (time.time_ns() // 1_000_000)),
        ]
        producer.produce(topic, value, key, on_delivery=on_delivery, headers=headers)
        if revision % 1_000 == 0:
            producer.poll(0)


def _linked(producer, topic, value):
    with Sender(producer, "shop") as sender:
        for key in KEYS:
            sender.send(topic, value, key)


SEND_FUNCTIONS = _bare, _linked
