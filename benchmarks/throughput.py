"""Messages a CPU-second, beside a loop that only takes them from the client."""

import time
from contextlib import closing
from statistics import median

from confluent_kafka import Consumer, TopicPartition

from benchmarks.common import changesets, cpu_seconds, filled, sidecar_on, wait_until_read
from tests.support import changes

MESSAGES = 500_000
ROUNDS = 3


def measure(kafka, folder):
    def compared(topic, stream):
        bare, own = zip(
            *((_bare(topic), _sidecar(folder, topic, stream)) for _ in range(ROUNDS)), strict=True
        )
        return f"{median(own) / median(bare):.2f}: {median(own):,.0f} against {median(bare):,.0f}"

    topic = filled(kafka, changesets(MESSAGES))
    yield "TL-Sync, without operation counts", compared(topic, {"count_operations": False}), "0.55"
    yield "TL-Sync, with them", compared(topic, {}), "0.3"
    for format in ("goldengate", "dataworks", "debezium"):
        topic.delete()
        topic = filled(kafka, (changes.sized(format, n) for n in range(MESSAGES)))
        yield format, compared(topic, {"format": format}), "0.25"


def _bare(topic):
    """With the client's own defaults."""
    config = topic.kafka.own_client_config() | {"group.id": "bare", "enable.auto.commit": False}
    began, count = time.process_time(), 0
    with closing(Consumer(config | {"fetch.queue.backoff.ms": 10})) as consumer:
        consumer.assign([TopicPartition(topic.name, 0, 0)])
        while count < MESSAGES:
            count += len(consumer.consume(min(2_000, MESSAGES - count), 1))
        return count / (time.process_time() - began)


def _sidecar(folder, topic, stream):
    """The whole process, less what the same start costs with nothing to read."""

    def cost(commit):
        group = topic.group("crm")
        group.commit(commit)
        with sidecar_on(folder, group, stream) as sidecar:
            wait_until_read(sidecar, MESSAGES)
            return cpu_seconds(sidecar.pid), sidecar.stream()["changesets"]

    (busy, many), (idle, few) = cost(0), cost(MESSAGES)
    assert many == MESSAGES
    return (many - few) / (busy - idle)
