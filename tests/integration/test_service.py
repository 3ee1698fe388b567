"""The process as its operators meet it: routes, logs, signals, Prometheus and `tlsync status`."""

import ctypes
import gzip
import json
import signal
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest

from tests.support.monitoring import Prometheus
from tests.support.ports import free_port
from tests.support.process import run
from tests.support.sidecar import Sidecar, tlsync
from tests.support.waiting import wait_for


def scrape(sidecar, headers):
    with closing(HTTPConnection(sidecar.address, timeout=10)) as connection:
        connection.request("GET", "/metrics", headers=headers)
        response = connection.getresponse()
        return response.headers, response.read()


def test_prometheus_scrapes_a_gap_and_each_encoding_is_served(start, topic, crm, watch):
    sidecar = watch(crm)
    job = {"job_name": "tlsync", "static_configs": [{"targets": [sidecar.address]}]}
    prometheus = start(Prometheus, {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]})
    topic.send(7, previous=-1)
    topic.send(12, previous=9)
    sidecar.wait_for_metric("gaps_open", 1)

    headers, body = scrape(sidecar, {"Accept-Encoding": "gzip"})
    assert headers["Content-Encoding"] == "gzip"
    run("promtool", "check", "metrics", input=gzip.decompress(body).decode())

    headers, body = scrape(sidecar, {"Accept": "application/openmetrics-text; version=1.0.0"})
    assert headers["Content-Type"].startswith("application/openmetrics-text")
    assert body.endswith(b"\n# EOF\n")

    query = 'tlsync_gap_through_revision{stream="orders", receiver="crm"}'
    wait_for(lambda: [value for _, value in prometheus.query(query)], equals=[9])


def test_a_gap_is_reported_by_health_status_and_one_line_of_the_log(topic, crm, watch):
    erp = topic.group("erp")
    erp.commit(0)
    sidecar = watch(crm, erp)
    topic.send_chain([7, 8, 9])
    crm.commit(1)
    erp.commit(3)
    sidecar.wait_for_metric("queue_depth", 2)
    sidecar.wait_for_metric("committed_revision", 7, receiver="crm")
    healthy = tlsync("status", "--url", sidecar.url)
    assert healthy.returncode == 0
    assert healthy.stdout.splitlines()[1].split()[:7] == [
        "orders",
        "crm",
        "ok",
        "-5",
        "9",
        "7",
        "2",
    ]

    topic.delete_records(before=2)
    sidecar.wait_for_only_gap(receiver="crm", through="8")
    topic.delete_records(before=3)
    gap = sidecar.wait_for_only_gap(receiver="crm", through="9")

    assert sidecar.health(stream="orders", receiver="crm")["status"] == "fail"
    assert sidecar.health(receiver="erp")["status"] == "pass"
    assert sidecar.get("/health?receiver=cmr").code == 404
    assert sidecar.get("/health?stream=order").code == 404
    assert sidecar.get("/readyz").code == 200
    failing = tlsync("status", "--url", sidecar.url)
    assert failing.returncode == 1
    assert gap["summary"] in failing.stdout
    as_json = json.loads(tlsync("status", "--json", "--url", sidecar.address).stdout)
    assert as_json["streams"][0]["receivers"][0]["gaps"][0]["id"] == gap["id"]

    assert sidecar.stop() == 0
    assert sidecar.events()[-1]["event"] == "stopped"
    assert [file.name for file in sidecar.folder.glob("tlsync.db*")] == ["tlsync.db"]
    gone = tlsync("status", "--url", sidecar.url)
    assert gone.returncode == 2
    assert "No sidecar answers" in gone.stderr

    sidecar.start()
    sidecar.wait_for_only_gap(id=gap["id"])
    (line,) = sidecar.events(level="error")
    assert (line["event"], line["gap"], line["after"]) == ("gap", gap["id"], "7")


def test_without_kafka_it_says_so_stops_cleanly_and_leaves_a_trace_of_a_crash(start):
    nowhere = f"127.0.0.1:{free_port()}"
    sidecar = start(Sidecar, flags=["--bootstrap", nowhere])

    assert nowhere in sidecar.wait_for_health("warn", "Connection refused")
    assert sidecar.metric("queue_depth") is None
    assert tlsync("status", "--url", sidecar.url).returncode == 2
    assert sidecar.stop() == 0

    sidecar.start()
    sidecar.stop_signal = signal.SIGABRT
    # Python's faulthandler reads the stacks of running threads with no lock, and may crash at that.
    assert sidecar.stop() in (-signal.SIGABRT, -signal.SIGSEGV)
    assert "Fatal Python error: Aborted" in sidecar.log


@pytest.mark.skipif(sys.platform != "linux", reason="It needs tgkill and /proc.")
def test_it_stops_on_a_sigterm_that_is_given_to_another_thread(start):
    nowhere = f"127.0.0.1:{free_port()}"
    sidecar = start(Sidecar, flags=["--bootstrap", nowhere])
    sidecar.wait_for_health("warn", "Connection refused")
    threads = {int(task.name): task for task in Path(f"/proc/{sidecar.pid}/task").iterdir()}
    del threads[sidecar.pid]
    # The oldest thread that blocks no signal lasts as long as the process.
    thread = next(
        number
        for number, task in sorted(threads.items())
        if "SigBlk:\t0000000000000000" in (task / "status").read_text()
    )

    assert ctypes.CDLL(None).tgkill(sidecar.pid, thread, signal.SIGTERM) == 0
    wait_for(lambda: sidecar.running, equals=False)
