"""`tlsync wait` and `tlsync job`, on Apache Kafka with DataWorks messages."""

import json
import sqlite3
import subprocess
import threading
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest
from click.testing import CliRunner

from exporter.cli import main
from tests.support.changes import START_MS, dataworks, dataworks_heartbeat, debezium
from tests.support.dataworks import NODES, DataWorks
from tests.support.merge_logs import LOGS, ROW, SECRET
from tests.support.sidecar import TLSYNC, TOKEN, Sidecar
from tests.support.waiting import wait_for

DAY = timedelta(days=1)
THROUGH = ("--through", "2026-03-02 16:15:04+08:00")  # START_MS
LATER = START_MS + 60_000


def tlsync(sidecar, *arguments, token=TOKEN):
    environment = {"TLSYNC_URL": sidecar.url, "TLSYNC_TOKEN": token}
    return CliRunner().invoke(main, map(str, arguments), env=environment, catch_exceptions=False)


def waits(sidecar, *arguments):
    """The exit status and the last words of a short wait."""
    result = tlsync(sidecar, "wait", *arguments, "--timeout", "1ms")
    return result.exit_code, result.stdout or result.stderr


def configured(topic, group, format="dataworks", **receiver):
    receivers = [{"name": "crm", "group": group.name, **receiver}]
    stream = {"name": "orders", "topic": topic.name, "format": format, "receivers": receivers}
    return {"kafka": topic.kafka.client_config(), "streams": [stream]}


@pytest.fixture
def job():
    """In a zone where it is about noon, so that no midnight or deadline passes during a test."""
    hours = 12 - datetime.now(timezone(timedelta())).hour
    zone = {"zone": f"{hours:+03}:00", "deadline": "06:00"}
    yesterday = datetime.now(timezone(timedelta(hours=hours))).date() - DAY
    return {"name": "nightly/eu", "stream": "orders", "receiver": "crm"} | zone, yesterday


def test_wait_holds_while_a_partition_is_behind_or_idle(kafka, new_topic, start, cleanup):
    topic = new_topic(kafka, partitions=3)
    crm = topic.group("crm")
    for partition in (0, 1):
        rows = [dataworks(n, time_ms=time) for n, time in enumerate([START_MS, START_MS, LATER])]
        topic.send_bytes(*rows, partition=partition)
    for partition, offset in enumerate([3, 1, 0]):
        crm.commit(offset, partition=partition)
    sidecar = start(Sidecar, configured(topic, crm))

    def holds(saying):
        def look():
            status, words = waits(sidecar, "orders", "crm", *THROUGH)
            assert status == 2, words
            return saying in words

        wait_for(look)

    holds("No source time is known for partition 2")
    assert sidecar.metric("watermark_timestamp_seconds") is None
    command = [TLSYNC, "wait", "orders", "crm", *THROUGH, "--url", sidecar.url, "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    waiter = cleanup.enter_context(subprocess.Popen(command, **pipes))
    cleanup.callback(waiter.kill)
    assert "partition 2" in waiter.stderr.readline()

    crm.commit(topic.send_bytes(dataworks_heartbeat(LATER), partition=2) + 1, partition=2)
    holds("crm has yet to commit what waits in partition 1")
    sidecar.kill()
    sidecar.start()
    holds("crm has yet to commit what waits in partition 1")
    assert waiter.poll() is None

    crm.commit(3, partition=1)
    assert json.loads(waiter.communicate(timeout=30)[0])["outcome"] == "complete"
    assert waiter.returncode == 0
    assert sidecar.metric("watermark_timestamp_seconds") == (LATER - 5001) / 1000

    crm.commit(3)
    topic.send_bytes(dataworks(9, time_ms=LATER + 1))
    sidecar.wait_for_metric("queue_depth", 1)  # One unseen offset could be a transaction's marker.
    topic.delete_records(before=4)
    sidecar.wait_for_metric("gaps_open", 1)
    result = tlsync(sidecar, "wait", "orders", "crm", "--through", "now")
    assert result.exit_code == 1 and "tlsync recover orders crm" in result.stdout
    assert waits(sidecar, "orders", "crm", *THROUGH)[0] == 0
    assert waits(sidecar, "orders", "crm", "--through", "2026-03-01", "--zone", "+8")[0] == 0
    assert waits(sidecar, "orders", "crm", "--through", "2026-03-02", "--zone", "+8")[0] == 1
    assert waits(sidecar, "orders", "erp", *THROUGH) == (
        2,
        "Error: There is no receiver 'erp' on a stream 'orders'. It has: orders crm.\n",
    )
    assert "No blind spot" in tlsync(sidecar, "vouch", "orders", "crm", "--reason", "x").stderr


def test_a_job_from_its_full_load_to_a_blocked_chain(topic, crm, start, job, tmp_path):
    (settings, day), name = job, job[0]["name"]
    (reporter := tmp_path / "token").write_text("reporter")
    with closing(sqlite3.connect(database := tmp_path / "loads.db", isolation_level=None)) as loads:
        loads.execute("CREATE TABLE loads AS SELECT 'public.items' AS name, 0 AS done")
        query = {"sql": f"sqlite:///{database}", "query": "SELECT * FROM loads", "interval": "0.1s"}
        config = configured(topic, crm, "debezium", full_load=query) | {"jobs": [settings]}
        config["tokens"] = [{"name": "cron", "file": str(reporter), "may": ["report"]}]
        sidecar = start(Sidecar, config)

        def why(*arguments):
            return json.loads(tlsync(sidecar, "job", "why", name, "--json", *arguments).stdout)

        def report(back, status, *more):
            about = [name, "--day", f"{day - back * DAY:%Y%m%d}", "--status", status, *more]
            return tlsync(sidecar, "job", "report", *about, token="reporter")

        assert report(6, "Succeeded").exit_code == 0
        topic.send_bytes(debezium(1, "r"), debezium(2, "r", snapshot="last"))
        first = ("--day", day - 5 * DAY)
        wait_for(lambda: why(*first)["pending_tables"], equals=["public.items", "public.orders"])
        assert why(*first)["cause"] == "waiting_for_full_load"
        loads.execute("UPDATE loads SET done = true")
    crm.commit(2)
    wait_for(lambda: why(*first)["cause"], equals="waiting_for_stream")
    crm.commit(topic.send_bytes(debezium(3, time_ms=int(datetime.now().timestamp() * 1000))) + 1)
    wait_for(lambda: waits(sidecar, "--job", name, *first)[0], equals=0)
    tlsync(sidecar, "job", "loaded", "orders", "crm", "extra", "--not-yet", token="reporter")
    assert "not done for extra" in waits(sidecar, "orders", "crm", *THROUGH, "--full-load")[1]
    tlsync(sidecar, "job", "loaded", "orders", "crm", "EXTRA", token="reporter")

    shown = []
    for encoding, log, kind in [
        ("gbk", "behind", "stream_behind"),
        ("utf-16", "sql", "sql_failed"),
        ("utf-8", "flow", "flow_control"),
    ]:
        (file := tmp_path / "node.log").write_bytes(LOGS[log].encode(encoding))
        shown.append(report(5, "failed", "--log", file).output)
        assert kind in shown[-1]
    body = {"day": str(day - 4 * DAY), "status": "failed", "log": LOGS["base"]}
    assert "base_partition" in sidecar.post("/api/v1/jobs/nightly%2Feu/report", body).text
    assert "is not over" in report(-1, "succeeded").stderr

    sidecar.kill()
    sidecar.start()
    result = tlsync(sidecar, "job", "why", name)
    assert result.exit_code == 1 and f"Begin with {day - 5 * DAY}. Lower the" in result.stdout
    assert [sidecar.metric(m, merge=name) for m in ("merge_late", "merge_blocked_days")] == [1, 5]
    status, words = waits(sidecar, "--job", name)
    assert status == 2 and f"{day - 5 * DAY} is the earliest day" in words

    restart = ["job", "restart", name, "--from", day, "--reason", f"see ?token={SECRET}"]
    assert "cron may not operate" in tlsync(sidecar, *restart, token="reporter").stderr
    assert tlsync(sidecar, *restart).exit_code == 0
    assert sidecar.stream()["acts"][-1]["reason"] == f"{name} from {day}: see ?[redacted]"
    wait_for(lambda: waits(sidecar, "--job", name)[0], equals=0)
    report(0, "dry_run")
    assert sidecar.metric("merge_late") == 1
    report(0, "succeeded")
    assert (sidecar.metric("merge_late"), tlsync(sidecar, "job", "why", name).exit_code) == (0, 0)

    saved = b"".join(file.read_bytes() for file in sidecar.state.parent.glob("tlsync.db*"))
    everything = "".join([*shown, result.output, sidecar.everything_shown()]).encode() + saved
    assert not any(text.encode() in everything for text in ("token=", SECRET, ROW))


def test_a_call_that_was_in_flight_at_a_kill_stays_spent(topic, crm, start, job, cleanup):
    server, killed = cleanup.enter_context(DataWorks()), threading.Event()
    server.answer = lambda *_: killed.wait(60) and None
    cleanup.callback(killed.set)
    config = configured(topic, crm) | {"jobs": [job[0] | {"dataworks": NODES}]}
    config["dataworks"] = server.account | {"calls_per_day": 1}
    sidecar = start(Sidecar, config, env={"HTTP_PROXY": "", "http_proxy": ""})
    wait_for(lambda: server.calls)
    sidecar.kill()
    sidecar.start()
    sidecar.wait_for_metric("dataworks_up", 0)
    assert "is spent until" in sidecar.stream()["jobs"][0]["dataworks_problem"]
    assert (len(server.calls), sidecar.metric("dataworks_calls_left")) == (1, 0)
