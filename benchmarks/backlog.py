"""Memory, /health latency, and restart time, with a receiver that commits nothing."""

import time
from http.client import HTTPConnection

from benchmarks.common import (
    changesets,
    filled_topic,
    format_latency,
    has_read,
    new_sidecar,
    peak_mib,
)
from tests.support.waiting import wait_for

BACKLOGS = {100_000: 1024, 1_000_000: 1024, 10_000_000: 0}  # Messages: bytes in each.


def measure(kafka, folder):
    for backlog, size in BACKLOGS.items():
        topic = filled_topic(kafka, changesets(backlog, size))
        group = topic.group("crm")
        group.commit(0)
        with new_sidecar(folder, group) as sidecar:
            answers = _health_while_catching_up(sidecar, backlog)
            _wait_for_exact_depth(sidecar, backlog)
            yield f"Peak memory, backlog of {backlog:,}", f"{peak_mib(sidecar.pid):.0f} MiB", "120"
            if backlog == max(BACKLOGS):
                yield "/health while catching up with it", format_latency(answers), "50"
                yield from _restart(sidecar, backlog)
        topic.delete()


def _health_while_catching_up(sidecar, backlog):
    connection, seconds = HTTPConnection(sidecar.address), []
    while len(seconds) % 20 or not has_read(sidecar, backlog):
        began = time.perf_counter()
        connection.request("GET", "/health")
        connection.getresponse().read()
        seconds.append(time.perf_counter() - began)
        time.sleep(0.03)
    return seconds


def _wait_for_exact_depth(sidecar, backlog):
    def is_known():
        queue = sidecar.receiver("crm")["queue"]
        return sidecar.stream()["up"] and (queue["depth"], queue["exact"]) == (backlog, True)

    wait_for(is_known)


def _restart(sidecar, backlog):
    sidecar.stop()
    yield "Its state file", f"{sidecar.state.stat().st_size / 2**20:.0f} MiB", ""
    began = time.perf_counter()
    sidecar.start()
    _wait_for_exact_depth(sidecar, backlog)
    yield "A restart, until the exact depth", f"{time.perf_counter() - began:.1f} s", "2"
