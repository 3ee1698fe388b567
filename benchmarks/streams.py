"""100 tailed streams in one sidecar, each with a receiver and ten messages a second."""

import time
from pathlib import Path

from confluent_kafka import Producer

from benchmarks.common import changesets, cpu_seconds, peak_mib, repeating, with_children
from tests.support.sidecar import Sidecar
from tests.support.topic import Topic
from tests.support.waiting import wait_for

STREAMS = 100
SECONDS = 30


def measure(kafka, folder):
    producer, values = Producer(kafka.own_client_config()), changesets(10**9)
    streams = []
    for _ in range(STREAMS):
        topic = Topic(kafka).create()
        topic.close()
        (group := topic.group("crm")).commit(0)
        receivers = [{"name": "crm", "group": group.name}]
        streams.append({"name": topic.name, "topic": topic.name, "receivers": receivers})

    def send():
        value = next(values)
        for stream in streams:
            producer.produce(stream["topic"], value, partition=0)
        producer.poll(0)

    config = {"kafka": kafka.client_config(), "poll_interval": None, "streams": streams}
    with Sidecar(folder / "sidecar", config) as sidecar, repeating(send, 0.1):
        wait_for(lambda: len(sidecar.samples("received_revision")), equals=STREAMS, timeout=120)
        before = cpu_seconds(sidecar.pid)
        for _ in range(SECONDS // 15):
            sidecar.get("/metrics")
            time.sleep(15)
        share = (cpu_seconds(sidecar.pid) - before) / SECONDS
        tasks = [
            t for pid in with_children(sidecar.pid) for t in Path(f"/proc/{pid}/task").iterdir()
        ]
        yield "Threads, with children", f"{len(tasks)}", "40"
        yield "Peak memory, with children", f"{peak_mib(sidecar.pid):.0f} MiB", "110"
        yield "CPU", f"{share:.0%} of a core", ""
