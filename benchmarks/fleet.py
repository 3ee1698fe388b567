"""2,000 partitions and 200 groups, discovered and read by their offsets."""

import os
import re
import threading
import time
from collections import Counter
from itertools import pairwise
from statistics import median
from unittest.mock import patch

from confluent_kafka import ConsumerGroupTopicPartitions, Producer, TopicPartition
from confluent_kafka.admin import NewTopic

from benchmarks.common import cpu_seconds, peak_mib
from exporter.model.clock import Clock
from exporter.sources.clients import Connection
from exporter.sources.cluster import PollTarget
from exporter.sources.poller import Poller
from tests.support.kafka import result
from tests.support.sidecar import Sidecar
from tests.support.waiting import wait_for

NAMES = [f"fleet-{number}" for number in range(200)]  # Each names a topic and its group.
PARTITIONS = range(10)
RECORDS = 20
LOG_REQUESTS = {"JAVA_TOOL_OPTIONS": "-Dorg.slf4j.simpleLogger.log.kafka.request.logger=debug"}


def measure(kafka, folder):
    _fill(kafka)
    seconds = [
        after - before for before, after in pairwise(_poll_cycles(kafka, 20, time.perf_counter))
    ]
    yield "A polling round", f"{median(seconds[10:]):.2f} s", ""
    began = time.perf_counter()
    kafka.consumer_groups_tool("--describe", "--all-groups")
    yield "Kafka's consumer-groups tool, with its start", f"{time.perf_counter() - began:.1f} s", ""
    yield from _sidecar(kafka, folder)
    yield from _requests(kafka, folder)


def _fill(kafka):
    for name in NAMES:
        result(kafka.admin.create_topics([NewTopic(name, len(PARTITIONS), 1)]))
    producer = Producer(kafka.own_client_config())
    for name in NAMES:
        for partition in list(PARTITIONS) * RECORDS:
            producer.produce(name, b"x" * 200, partition=partition)
    assert not producer.flush(120)
    for name in NAMES:
        wait_for(lambda name=name: _has_committed(kafka, name))


def _has_committed(kafka, name):
    """Try to commit. A coordinator that is still loading may refuse some of the partitions."""
    commits = ConsumerGroupTopicPartitions(name, [TopicPartition(name, p, 5) for p in PARTITIONS])
    answer = result(kafka.admin.alter_consumer_group_offsets([commits]))
    return not any(each.error for each in answer.topic_partitions)


def _poll_cycles(kafka, count, probe):
    """Poll `count` times back to back, and return the value of `probe()` after each cycle."""
    found, stopping = [], threading.Event()

    def note(_):
        found.append(probe())
        if len(found) == count:
            stopping.set()

    callbacks = [note, *[lambda _: None] * len(NAMES)]
    targets = [
        PollTarget(n, {n: n}, "read_committed", submit, False)
        for n, submit in zip(NAMES, callbacks, strict=False)
    ]
    Poller(Connection(kafka.client_config()), targets, 0, Clock()).run(stopping)
    return found


def _new_sidecar(kafka, folder, interval):
    config = {
        "kafka": kafka.client_config(),
        "poll_interval": interval,
        "stale_after": "1h",
        "metrics": {"kafka_exporter": True},
        "discover": [{"topics": "fleet-.*", "interval": "1h" if interval == "1h" else "30s"}],
    }
    return Sidecar(folder / f"sidecar-{interval}", config)


def _wait_until_watched(sidecar):
    queued = len(NAMES) * len(PARTITIONS) * (RECORDS - 5)
    wait_for(lambda: time.sleep(2) or sidecar.metric("queue_depth"), equals=queued, timeout=120)


def _sidecar(kafka, folder):
    with _new_sidecar(kafka, folder, "10s") as sidecar:
        _wait_until_watched(sidecar)
        wait_for(
            lambda: time.sleep(5) or len(sidecar.samples("queue_oldest_timestamp_seconds")),
            equals=len(NAMES),
            timeout=120,
        )
        before, seconds = cpu_seconds(sidecar.pid), []
        for _ in range(6):
            began = time.perf_counter()
            text = sidecar.get("/metrics").text
            seconds.append(time.perf_counter() - began)
            time.sleep(15 - seconds[-1])
        series = sum(not line.startswith("#") for line in text.splitlines())
        yield f"A scrape of {series:,} series, at worst", f"{max(seconds):.2f} s", "1"
        share = (cpu_seconds(sidecar.pid) - before) / 90
        yield "Polled each 10 s and scraped each 15 s", f"{share:.0%} of a core", ""
        yield "Peak memory, with its child processes", f"{peak_mib(sidecar.pid):.0f} MiB", "200"


def _requests(kafka, folder):
    kafka.stop()
    with patch.dict(os.environ, LOG_REQUESTS):
        kafka.start()
    log = kafka.brokers[1].folder / "output.log"

    def between(start, end, client):
        with log.open("rb") as file:
            file.seek(start)
            lines = file.read(end - start).decode().splitlines()
        own = (line for line in lines if f'"clientId":"{client}' in line[:500])
        kinds = Counter(re.search(r'"requestApiKeyName":"(\w+)"', line)[1] for line in own)
        return ", ".join(f"{n:,} {kind}" for kind, n in kinds.most_common()) or "none"

    *_, start, end = _poll_cycles(kafka, 15, lambda: log.stat().st_size)
    yield "A round's requests", between(start, end, "tlsync"), ""
    start = log.stat().st_size
    kafka.consumer_groups_tool("--describe", "--all-groups")
    yield "The tool's requests", between(start, log.stat().st_size, "adminclient"), ""
    with _new_sidecar(kafka, folder, "1h") as sidecar:
        _wait_until_watched(sidecar)
        time.sleep(10)
        start = log.stat().st_size
        sidecar.get("/metrics")
        yield "A scrape's requests", between(start, log.stat().st_size, "tlsync"), "none"
