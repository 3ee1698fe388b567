"""Filling a topic, and measuring a process's CPU time and memory."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import Producer

from tests.support.sidecar import Sidecar
from tests.support.topic import Topic
from tlsync import Changeset, toplogic

_numbers = itertools.count()
_START_MS = int(time.time() - 3600) * 1000
_OPERATIONS = (("add", "Order"), ("add", "OrderLine"), ("update", "Stock"))


def changesets(count, size=1024):
    """Version 2 messages of one origin, ten a millisecond, with three operations if they fit."""
    element = '<{0} type="{1}" id="4711"><prop name="note" value="{2}"/></{0}>'
    filler = "x" * max(0, (size - 320) // 3)
    body = "".join(element.format(*each, filler) for each in _OPERATIONS) if filler else ""
    for revision in range(count):
        changeset = Changeset("-5", revision, revision - 1, _START_MS + revision // 10)
        yield toplogic.encode(changeset, body=body.encode())


def filled_topic(kafka, values):
    topic = Topic(kafka).create()
    settings = {"linger.ms": 50, "enable.idempotence": True, "delivery.report.only.error": True}
    producer = Producer(kafka.own_client_config() | settings)
    for number, value in enumerate(values):
        producer.produce(topic.name, value, partition=0)
        if number % 10_000 == 0:
            producer.flush()
    producer.flush()
    return topic


def sidecar_config(group, stream=None, **receiver):
    """One stream and its receiver, with the default poll interval, which the tests shorten."""
    receivers = [{"name": "crm", "group": group.name, **receiver}]
    stream = {"name": "orders", "topic": group.topic.name, "receivers": receivers} | (stream or {})
    return {"kafka": group.topic.kafka.client_config(), "poll_interval": None, "streams": [stream]}


def new_sidecar(folder, group, stream=None, settings=None, **receiver):
    """Return an unstarted sidecar."""
    config = sidecar_config(group, stream, **receiver)
    return Sidecar(folder / f"sidecar-{next(_numbers)}", config | (settings or {}))


def has_read(sidecar, end):
    return [partition["received"] for partition in sidecar.stream()["partitions"]] == [end]


def wait_until_read(sidecar, end):
    while not has_read(sidecar, end):
        time.sleep(0.25)


@contextmanager
def repeating(action, interval):
    """Call it at a steady rate, on another thread."""
    stopping, began = threading.Event(), time.monotonic()

    def repeat():
        for number in itertools.count():
            if stopping.wait(began + number * interval - time.monotonic()):
                return
            action()

    with ThreadPoolExecutor(1) as thread:
        done = thread.submit(repeat)
        try:
            yield
        finally:
            stopping.set()
    done.result()


def with_children(pid):
    children = (
        p for file in Path(f"/proc/{pid}/task").glob("*/children") for p in file.read_text().split()
    )
    return [pid, *children]


def cpu_seconds(pid):
    """Return the CPU time of the process and its children. The clock id is Linux's for a pid."""
    return sum(time.clock_gettime((~int(each) << 3) | 2) for each in with_children(pid))


def peak_mib(pid):
    lines = (
        line
        for each in with_children(pid)
        for line in Path(f"/proc/{each}/status").read_text().splitlines()
    )
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def format_latency(seconds):
    median, worst = (percentile(seconds, share) * 1000 for share in (0.5, 0.99))
    return f"{worst:,.0f} ms at p99, {median:,.0f} ms median (n={len(seconds):,})"
