"""From sending the message that reveals a gap, to a failing /health and to the brake."""

import random
import time
from contextlib import ExitStack
from queue import SimpleQueue

from benchmarks.common import format_latency, new_sidecar
from tests.support.alerting import alertmanager_config, prometheus_config
from tests.support.control import Connect
from tests.support.inbox import Inbox
from tests.support.monitoring import Alertmanager, Prometheus
from tests.support.topic import Topic
from tests.support.waiting import wait_for

CRM = "/api/v1/streams/orders/receivers/crm"


def measure(kafka, folder):
    health, brake = _gaps(kafka, folder, 200, stop_on_gap=True)
    yield "To a failing /health", format_latency(health), "100"
    yield "To the brake, with `stop_on_gap`", format_latency(brake), "500"
    _, brake = _gaps(kafka, folder, 30, stop_on_gap=False)
    yield "To the brake, through Prometheus and Alertmanager at 1 s", format_latency(brake), "3,000"


def _gaps(kafka, folder, count, stop_on_gap):
    topic, brake_times = Topic(kafka).create(), SimpleQueue()
    group = topic.group("crm")
    group.commit(topic.send(0, previous=-1) + 1)
    with ExitStack() as stack:
        service = stack.enter_context(
            Connect({"/stop": lambda: brake_times.put(time.perf_counter())})
        )
        token_file = folder / "token"
        token_file.write_text("for-stopping")
        tokens = [{"name": "alertmanager", "file": str(token_file), "may": ["stop"]}]
        sidecar = stack.enter_context(
            new_sidecar(
                folder,
                group,
                settings={"tokens": tokens},
                stop_on_gap=stop_on_gap,
                brakes=[service.brake],
            )
        )
        prometheus = None if stop_on_gap else _start_alerting(stack, folder, sidecar, token_file)
        to_health, to_brake = [], []
        for revision in range(2, 2 * count + 2, 2):
            wait_for(lambda: sidecar.health()["status"], equals="pass")
            if prometheus:
                wait_for(
                    lambda: not [each for each in prometheus.alerts() if "action" in each["labels"]]
                )
                time.sleep(2)  # Let Alertmanager learn that the last alert is resolved.
            time.sleep(random.random() * (1 if prometheus else 0.2))
            began = time.perf_counter()
            end = topic.send(revision, previous=revision - 1) + 1
            while sidecar.get("/health").code != 503:
                time.sleep(0.005)
            to_health.append(time.perf_counter() - began)
            to_brake.append(brake_times.get(timeout=60) - began)
            assert sidecar.post(f"{CRM}/ack", {"reason": "measured"}).code == 200
            assert sidecar.post(f"{CRM}/resume", {}).code == 200
            group.commit(end)
    return to_health, to_brake


def _start_alerting(stack, folder, sidecar, token_file):
    inbox = stack.enter_context(Inbox()).address
    config = alertmanager_config(a=sidecar.address, b=inbox, people=inbox, token_file=token_file)
    manager = stack.enter_context(Alertmanager(folder / "alertmanager", config))
    config = prometheus_config(sidecars=[sidecar.address], alertmanagers=[manager.address])
    prometheus = stack.enter_context(Prometheus(folder / "prometheus", config))
    wait_for(lambda: prometheus.query("tlsync_up == 1"))
    return prometheus
