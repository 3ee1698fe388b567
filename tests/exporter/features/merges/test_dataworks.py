"""The real SDK, engine and state file, against a local server. No Kafka is read."""

import threading
import time
from contextlib import ExitStack, contextmanager
from datetime import datetime

import pytest

from exporter.config import Config
from exporter.features.merges import dataworks_poller, days
from exporter.features.merges.commands import ReadCalls, RecordCalls
from exporter.features.merges.dataworks_poller import BUDGET_WINDOW, DataWorksPoller
from exporter.features.merges.days import DAY
from exporter.features.merges.views import JOBS
from exporter.model.events import TailEnded
from exporter.runtime.engine import Engine
from exporter.runtime.wiring import Wiring
from tests.support.dataworks import HANG_UP, KEY, KEY_SECRET, NODES, ZONE, DataWorks
from tests.support.merge_logs import INSTANCE, LOGS, ROW, SECRET

LIST, LOG = "ListTaskInstances", "GetTaskInstanceLog"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(dataworks_poller, "BETWEEN_CALLS", 0)
    for name in ("HTTP_PROXY", "http_proxy"):
        monkeypatch.delenv(name, raising=False)
    with DataWorks() as server:
        yield server


@pytest.fixture
def day(monkeypatch):
    """The last day that is over, even if midnight comes during the test."""
    today = datetime.now(ZONE).date()
    monkeypatch.setattr(days, "today", lambda zone, now: today)
    return today - DAY


class Sidecar:
    def __init__(self, config, engine, stopping):
        self.engine = engine
        self.poll = DataWorksPoller(config.dataworks, config.jobs, engine, stopping).poll

    def job(self, stream=0):
        return JOBS.of(self.engine.snapshot.status.streams[stream])[0]

    def asked(self):
        self.poll()
        return self.job()


@pytest.fixture
def running(server, day, tmp_path):
    @contextmanager
    def running(since=day, streams=("orders",), state=tmp_path / "state.db", **account):
        job = {"receiver": "crm", "zone": ZONE.key, "deadline": "06:00", "since": str(since)}
        config = Config.model_validate(
            {
                "streams": [{"name": name, "receivers": [{"name": "crm"}]} for name in streams],
                "jobs": [job | {"name": s, "stream": s, "dataworks": NODES} for s in streams],
                "dataworks": server.account | account,
            }
        )
        engine, stopping = Engine(Wiring(config), state), threading.Event()
        (thread := threading.Thread(target=engine.run, args=[stopping])).start()
        try:
            yield Sidecar(config, engine, stopping)
        finally:
            stopping.set()
            engine.submit(streams[0], TailEnded(0))  # Wakes the engine.
            thread.join()

    return running


@pytest.fixture
def process(running):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(running(**options))


@pytest.mark.parametrize(
    ("instances", "cause", "saying"),
    [
        ([("Success", {})], "done", "is merged"),
        ([("Success", {"TriggerRecurrence": "Skip"})], "dry_run", "merges nothing"),
        ([("Success", {"StartedTime": None})], "dry_run", "merges nothing"),
        ([("Failure", {"log": LOGS["sql"]})], "failed", "ODPS-0121095"),
        ([("Failure", {"TriggerRecurrence": "Pause", "StartedTime": None})], "failed", "paused"),
        ([("Running", {})], "running", "has been running"),
        ([("Running", {"log": LOGS["long"], "started_ago": 7200})], "slow", INSTANCE),
        ([("WaitResource", {"WaitingResourceTime": 1000})], "slow", "waiting for resources"),
        (
            [("NotRun", {}), ("Running", {"node": "stream_check", "log": LOGS["behind"]})],
            "waiting_for_stream",
            "last saw it at 2026-03-01 23:00:00+08:00",
        ),
        (
            [("Success", {"node": "stream_check"}), ("Running", {"node": "load_check"})],
            "waiting_for_full_load",
            "check has not passed",
        ),
        (
            [("Failure", {"started_ago": 900}), ("Success", {"WorkflowInstanceType": "Manual"})],
            "done",
            "is merged",
        ),
        (
            [("Failure", {"started_ago": 900}), ("Success", {"WorkflowInstanceType": "SmokeTest"})],
            "failed",
            "no known cause",
        ),
    ],
)
def test_a_day_is_read_from_its_instances(server, day, process, tmp_path, instances, cause, saying):
    for status, fields in instances:
        server.add(day, status, **fields)
    job = process().asked()
    assert (job.latest.cause, job.dataworks_up) == (cause, True) and saying in job.latest.summary
    kept = str(job).encode() + b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert not any(text.encode() in kept for text in ("token=", SECRET, ROW, KEY_SECRET))


def test_the_earliest_of_five_blocked_days_is_found_and_nothing_is_asked_twice(
    server, day, process
):
    server.add(day - 6 * DAY, "Success")
    bad = server.add(day - 5 * DAY, "Failure", log=LOGS["flow"])
    later = [server.add(day - back * DAY, "NotRun") for back in range(5)]
    sidecar = process(since=day - 300 * DAY)
    assert sidecar.job().latest.cause == "blocked"
    job = sidecar.asked()
    assert (job.latest.blocked_by, job.blocked_days, job.is_late) == (day - 5 * DAY, 5, True)
    assert "flow control" in job.latest.summary
    assert sorted(server.calls) == [LOG] + [LIST] * 7

    server.calls.clear()
    assert "flow control" in sidecar.asked().latest.summary
    assert server.calls == [LIST] * 2  # The latest day and the earliest.

    for each in (bad, *later):
        each |= {"Status": "Success", "StartedTime": 1, "RunNumber": 2}
    server.calls.clear()
    assert [sidecar.asked().latest.cause for _ in range(2)] == ["done", "done"]
    assert server.calls == [LIST]


def test_every_page_is_read(server, day, process):
    server.page_size = 2
    for _ in range(4):
        server.add(day, "NotRun")
    server.add(day, "Success")
    assert (process().asked().latest.cause, server.calls) == ("done", [LIST] * 3)


def test_a_day_with_no_instances_has_not_run(server, process):
    server.answer = lambda *_: (200, {"PagingInfo": {"TotalCount": 0}}, {})
    job = process().asked()
    assert (job.latest.run.status, job.dataworks_up, server.calls) == ("waiting", True, [LIST])


LEAK = {"Message": f"{KEY} token={SECRET}"}


@pytest.mark.parametrize(
    ("answer", "saying"),
    [
        ((200, {"PagingInfo": {"TotalCount": 3, "TaskInstances": []}}, {}), "listed 0 of 3"),
        ((200, {}, {}), "not one of DataWorks"),
        ((502, b"<html>Bad gateway</html>", {}), "not one of DataWorks"),
        ((500, LEAK | {"Code": "InternalError"}, {}), "an error (500 InternalError)"),
        ((500, {"Code": f"token={SECRET}"}, {}), "an error (500)"),
        ((403, LEAK | {"Code": "Forbidden.Access"}, {}), "refused the access key"),
        ((400, LEAK | {"Code": "Throttling.User"}, {}), "throttling"),
        ((429, LEAK, {"x-acs-retry-after": "1"}), "throttling"),
        (HANG_UP, "cannot be reached"),
    ],
)
def test_a_bad_answer_costs_one_call_and_is_no_verdict(server, day, process, answer, saying):
    server.add(day, "Success")
    server.answer = lambda *_: answer
    sidecar = process()
    job = sidecar.asked()
    assert (job.latest.cause, job.dataworks_up) == ("unknown", False)
    assert saying in job.latest.summary and SECRET not in str(job) and KEY not in str(job)
    assert (server.calls, job.calls_left) == ([LIST], 79)
    server.answer = lambda *_: None
    assert (sidecar.asked().latest.cause, sidecar.job().dataworks_up) == ("done", True)


def test_a_log_that_cannot_be_had_loses_no_failure_and_is_asked_for_again(server, day, process):
    server.add(day, "Failure", log=LOGS["base"])
    server.answer = lambda action, _: action == LOG and (500, {}, {})
    sidecar = process()
    assert "failed, and its log was not seen" in sidecar.asked().latest.summary
    server.answer = lambda *_: None
    assert "no partition" in sidecar.asked().latest.summary


def test_throttling_ends_the_poll_for_every_job(server, process):
    server.answer = lambda *_: (429, {}, {})
    sidecar = process(streams=("orders", "people"))
    sidecar.poll()
    assert server.calls == [LIST] and "throttling" in sidecar.job(1).dataworks_problem


def test_the_budget_is_shared_and_outlives_a_restart_and_a_stream(server, running):
    with running(streams=("orders", "people"), calls_per_day=3) as sidecar:
        sidecar.poll()
    with running(streams=("people",), calls_per_day=3) as sidecar:
        assert [sidecar.asked().dataworks_up for _ in range(2)] == [True, False]
        assert "budget of 3 calls" in sidecar.job().dataworks_problem
    assert len(server.calls) == 3


def test_a_call_counts_for_24_hours(process):
    engine, start = process().engine, time.time() - BUDGET_WINDOW
    engine.execute("orders", RecordCalls([start - 1, start + 60])).result()
    assert engine.execute("orders", ReadCalls()).result() == [start + 60]


def test_no_call_is_made_that_cannot_be_counted(server, process, tmp_path):
    job = process(state=tmp_path / "no such folder" / "state.db").asked()
    assert not server.calls and "cannot be saved" in job.dataworks_problem


def test_the_second_half_of_the_budget_is_spread_over_the_day(server, process, monkeypatch):
    monkeypatch.setattr(days, "at", lambda *_: time.time() + 2 * BUDGET_WINDOW)  # A far deadline.
    sidecar = process(calls_per_day=4, interval="1m")
    assert [sidecar.poll() for _ in range(3)] == [60, 60, BUDGET_WINDOW / 4]
