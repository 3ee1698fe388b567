"""200 discovered topics of 10 partitions, each with a group whose offsets keep moving."""

import os
import re
import time
from collections import Counter
from contextlib import ExitStack
from statistics import median
from unittest.mock import patch

from confluent_kafka import ConsumerGroupTopicPartitions, Producer, TopicPartition
from confluent_kafka.admin import NewTopic

from benchmarks.common import cpu_seconds, peak_mib, repeating
from benchmarks.peers import Peer
from tests.support.kafka import result
from tests.support.sidecar import Sidecar
from tests.support.waiting import wait_for

NAMES = [f"fleet-{number}" for number in range(200)]  # Each names a topic and its group.
PARTITIONS = range(10)
LAG = 5  # Records on each partition.
MOVE_INTERVAL = 5
SCRAPE_INTERVAL = 15
MINUTES = 2
LOG_REQUESTS = {"JAVA_TOOL_OPTIONS": "-Dorg.slf4j.simpleLogger.log.kafka.request.logger=debug"}


def measure(kafka, folder, peers=()):
    fleet = Fleet(kafka)
    with repeating(fleet.move, MOVE_INTERVAL), ExitStack() as stack:
        yield from _costs(_start_all(stack, kafka, folder / "costs", peers))
    # Logging slows the broker, and with it a peer's scrape. So requests are counted apart.
    kafka.stop()
    with patch.dict(os.environ, LOG_REQUESTS):
        kafka.start()
    with repeating(fleet.move, MOVE_INTERVAL), ExitStack() as stack:
        yield from _requests(kafka, _start_all(stack, kafka, folder / "requests", peers))


class Fleet:
    def __init__(self, kafka):
        self._kafka, self._producer, self._end = kafka, Producer(kafka.own_client_config()), 0
        for name in NAMES:
            result(kafka.admin.create_topics([NewTopic(name, len(PARTITIONS), 1)]))
        for _ in range(LAG):
            self._send()
        wait_for(self._commit)  # A coordinator that is still loading refuses at first.

    def move(self):
        self._send()
        self._commit()

    def _send(self):
        for name in NAMES:
            for partition in PARTITIONS:
                self._producer.produce(name, b"x" * 200, partition=partition)
        assert not self._producer.flush(120)
        self._end += 1

    def _commit(self):
        futures = []
        for name in NAMES:
            offsets = [TopicPartition(name, p, self._end - LAG) for p in PARTITIONS]
            request = [ConsumerGroupTopicPartitions(name, offsets)]
            futures.append(self._kafka.admin.alter_consumer_group_offsets(request))
        return not any(p.error for each in futures for p in result(each).topic_partitions)


def _fleet_sidecar(kafka, folder):
    config = {
        "kafka": kafka.client_config(),
        "poll_interval": None,
        "metrics": {"kafka_exporter": True},
        "discover": [{"topics": "fleet-.*"}],
    }
    return Sidecar(folder / "tlsync", config)


def _start_all(stack, kafka, folder, peers):
    sidecar = stack.enter_context(_fleet_sidecar(kafka, folder))
    started = [stack.enter_context(Peer(folder, kafka, binary)) for binary in peers]

    def count_ages():
        time.sleep(5)
        return len(sidecar.samples("queue_oldest_timestamp_seconds"))

    wait_for(count_ages, equals=len(NAMES), timeout=180)
    return {"tlsync": sidecar} | {peer.name: peer for peer in started}


def _scrape_in_turn(exporters):
    """Returns the seconds of each scrape, and the series of the last, by exporter."""
    seconds, series = {name: [] for name in exporters}, {}
    for _ in range(MINUTES * 60 // SCRAPE_INTERVAL):
        for name, exporter in exporters.items():
            began = time.perf_counter()
            text = exporter.get("/metrics").text
            seconds[name].append(time.perf_counter() - began)
            series[name] = text.count("\n") - text.count("\n#") - 1
            time.sleep(max(0, began + SCRAPE_INTERVAL / len(exporters) - time.perf_counter()))
    return seconds, series


def _costs(exporters):
    before = {name: cpu_seconds(each.pid) for name, each in exporters.items()}
    seconds, series = _scrape_in_turn(exporters)
    for name, each in exporters.items():
        is_ours, used = name == "tlsync", (cpu_seconds(each.pid) - before[name]) / MINUTES
        yield f"{name}: CPU-seconds a minute", f"{used:.2f}", "kafka_exporter's" * is_ours
        yield (
            f"{name}: peak memory, with children",
            f"{peak_mib(each.pid):.0f} MiB",
            "120" * is_ours,
        )
        scrape = f"{median(seconds[name]) * 1000:.0f} ms"
        yield f"{name}: a scrape of {series[name]:,} series, median", scrape, ""


def _requests(kafka, exporters):
    log = kafka.brokers[1].folder / "output.log"
    start, kinds = log.stat().st_size, {name: Counter() for name in exporters}
    _scrape_in_turn(exporters)
    with log.open("rb") as file:
        file.seek(start)
        for line in file:
            header = line[:600].decode(errors="replace")
            found = re.search(r'"clientId":"(\w+)","requestApiKeyName":"(\w+)"', header)
            if found and found[1] in kinds:
                kinds[found[1]][found[2]] += 1 / MINUTES
    for name, own in kinds.items():
        each = ", ".join(f"{count:,.0f} {kind}" for kind, count in own.most_common(5))
        yield (
            f"{name}: requests a minute",
            f"{own.total():,.0f} ({each})",
            "2,000" * (name == "tlsync"),
        )
