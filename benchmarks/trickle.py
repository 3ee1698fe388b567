"""One stream at 500 messages a second, with a receiver that commits each second. Then none."""

import subprocess
import sys
import time
from pathlib import Path

from confluent_kafka import Producer

from benchmarks.common import changesets, cpu_seconds, new_sidecar, repeating
from tests.support.topic import Topic

RATE = 500
SECONDS = 60
SCRAPE_INTERVAL = 15
BARE_CONSUMER = """
import sys
from confluent_kafka import Consumer, TopicPartition
settings = {"bootstrap.servers": sys.argv[1], "group.id": "bare", "enable.auto.commit": False}
consumer = Consumer(settings)
consumer.assign([TopicPartition(sys.argv[2], 0, 0)])
while True:
    consumer.poll(1)
"""


def measure(kafka, folder):
    topic = Topic(kafka).create()
    group, producer = topic.group("crm"), Producer(kafka.own_client_config())
    values, command = changesets(10**9), [sys.executable, "-c", BARE_CONSUMER]

    def send():
        producer.produce(topic.name, next(values), partition=0)
        producer.poll(0)

    with (
        group.member(),
        new_sidecar(folder, group) as sidecar,
        subprocess.Popen([*command, kafka.bootstrap, topic.name]) as bare,
    ):
        try:
            with repeating(send, 1 / RATE), repeating(lambda: group.commit(topic.end()), 1):
                ours, theirs, written = _watch(sidecar, bare)
            idle, _, idle_written = _watch(sidecar, bare)
        finally:
            bare.kill()
        assert sidecar.health()["status"] == "pass"
    yield "The sidecar's CPU", f"{ours:.1%} of a core", ""
    yield "Against a bare consumer's", f"{ours / theirs:.2f} times {theirs:.1%}", "1.5"
    yield "Written to the disk", f"{written:.0f} MB an hour", "100"
    yield "Idle: CPU", f"{idle:.2%} of a core", "0.5%"
    yield "Idle: written to the disk", f"{idle_written:.0f} MB an hour", ""


def _watch(sidecar, bare):
    """Returns the share of a core that each takes, and the sidecar's megabytes an hour."""

    def counters():
        return cpu_seconds(sidecar.pid), cpu_seconds(bare.pid), _written(sidecar.pid) * 3600 / 1e6

    time.sleep(5)
    before = counters()
    for _ in range(SECONDS // SCRAPE_INTERVAL):
        sidecar.get("/metrics")
        time.sleep(SCRAPE_INTERVAL)
    return [(new - old) / SECONDS for old, new in zip(before, counters(), strict=True)]


def _written(pid):
    counters = dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
    return int(counters["write_bytes"])
