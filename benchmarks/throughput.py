"""Messages a CPU-second, compared with a bare consumer."""

import time
from contextlib import closing
from statistics import median

from confluent_kafka import Consumer, TopicPartition

from benchmarks.common import changesets, cpu_seconds, filled_topic, new_sidecar, wait_until_read
from tests.support import changes

MESSAGES = 500_000
ROUNDS = 3


def measure(kafka, folder):
    def compared(topic, stream):
        rates = [(_bare_rate(topic), sidecar_rate(folder, topic, stream)) for _ in range(ROUNDS)]
        bare, own = zip(*rates, strict=True)
        return f"{median(own) / median(bare):.2f}: {median(own):,.0f} against {median(bare):,.0f}"

    topic = filled_topic(kafka, changesets(MESSAGES))
    yield "TL-Sync, without operation counts", compared(topic, {"count_operations": False}), "0.55"
    yield "TL-Sync, with them", compared(topic, {}), "0.3"
    for format in ("goldengate", "dataworks", "debezium"):
        topic.delete()
        topic = filled_topic(kafka, (changes.sized(format, n) for n in range(MESSAGES)))
        yield format, compared(topic, {"format": format}), "0.25"


def _bare_rate(topic):
    """Return the messages a CPU-second of a consumer that discards what it reads."""
    config = topic.kafka.own_client_config() | {"group.id": "bare", "enable.auto.commit": False}
    began, count = time.process_time(), 0
    with closing(Consumer(config | {"fetch.queue.backoff.ms": 10})) as consumer:
        consumer.assign([TopicPartition(topic.name, 0, 0)])
        while count < MESSAGES:
            count += len(consumer.consume(min(2_000, MESSAGES - count), 1))
        return count / (time.process_time() - began)


def sidecar_rate(folder, topic, stream):
    """Return the sidecar's messages a CPU-second, less the cost of a start with nothing to read."""

    def cost(commit):
        group = topic.group("crm")
        group.commit(commit)
        with new_sidecar(folder, group, stream) as sidecar:
            wait_until_read(sidecar, MESSAGES)
            while "vault" in stream and (sidecar.metric("vault_records") or 0) < MESSAGES - commit:
                time.sleep(0.25)
            return cpu_seconds(sidecar.pid), sidecar.stream()["changesets"]

    (busy, many), (idle, few) = cost(0), cost(MESSAGES)
    assert many == MESSAGES
    return (many - few) / (busy - idle)
