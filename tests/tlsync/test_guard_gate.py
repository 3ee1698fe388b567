"""The guard against a fake sidecar, which can fail in ways that the real one cannot."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from threading import Event

import msgspec
import pytest

from tests.support.local_server import Handler, LocalServer
from tests.support.waiting import wait_for
from tlsync import Changeset, Gap, Gate, Guard, Report, Sidecar, SqlCheckpoints, Stopped

OPEN = 200, b'{"stopped": false, "from_a_later_release": 1}'
CLOSED = 423, b'{"stopped": true, "reason": "gap 1f"}'
FAILURES = [(503, b"{}"), (404, b"{}"), (302, b""), (200, b"<html>"), None]


class GateHandler(Handler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.may_answer.wait()
        if answer := self.server.answer:
            self.answer(*answer)

    def do_POST(self):
        report = json.loads(self.read_body())
        self.server.reports.append((self.path, self.headers["Authorization"], report))
        self.answer(200, b"{}")


@pytest.fixture
def server():
    with LocalServer(GateHandler) as server:
        server.answer, server.asked, server.reports, server.may_answer = OPEN, [], [], Event()
        server.may_answer.set()
        yield server
        server.may_answer.set()


@pytest.fixture
def new_guard(server):
    def new_guard(token="secret\r\n", **options):
        url = f"{server.url}/"
        sidecar = Sidecar(url, "orders/eu", "cr m", token=token, timeout=60)
        return Guard(SqlCheckpoints(database, "qmark"), sidecar, interval=0.01, **options)

    with closing(sqlite3.connect(":memory:")) as database:
        yield new_guard


def process(guard, revision, previous):
    with guard.transaction():
        return guard.admit(Changeset("a", revision, previous))


def answer(server, answer):
    """Make the fake sidecar give this answer, and block until the guard has received it."""
    server.answer = answer
    asked = len(server.asked)
    wait_for(lambda: len(server.asked) > asked + 1)


def test_a_stop_holds_from_the_first_changeset_and_while_the_sidecar_is_down(server, new_guard):
    server.answer = CLOSED
    with new_guard() as guard:
        for each in [CLOSED, *FAILURES]:
            with pytest.raises(Stopped, match="gap 1f"):
                process(guard, 7, -1)
            answer(server, each)
        assert guard.gate.stopped
        answer(server, OPEN)
        assert process(guard, 7, -1)
    assert set(server.asked) == {"/gate/orders%2Feu/cr%20m"}


def test_an_open_gate_stays_open_and_the_error_is_logged_once(server, new_guard, caplog):
    with new_guard() as guard:
        answer(server, (503, b"{}"))
        answer(server, (503, b"{}"))
        assert process(guard, 7, -1)
    assert caplog.messages == ["Cannot ask the gate: the sidecar answers 503"]


def test_no_changeset_waits_for_a_sidecar_that_hangs(server, new_guard):
    with new_guard() as guard:
        server.may_answer.clear()
        assert [process(guard, revision, revision - 1) for revision in range(50)] == [True] * 50
        server.may_answer.set()


def test_before_any_answer_it_admits_unless_told_to_wait(server, new_guard):
    server.answer = None
    with new_guard() as guard:
        assert process(guard, 7, -1)
    with new_guard(wait_for_gate=True) as guard:
        with pytest.raises(Stopped, match="not answered yet"):
            process(guard, 8, 7)
        answer(server, OPEN)
        assert process(guard, 8, 7)


def test_a_wrong_name_fails_the_start(server, new_guard):
    server.answer = 404, b"{}"
    with pytest.raises(ValueError, match="check the names"), new_guard():
        pass


def test_it_goes_past_what_the_gate_lists(server, new_guard):
    with new_guard() as guard:
        with pytest.raises(Gap):
            process(guard, 12, 9)
        loss = {"origin": "a", "after": "-1", "through": "9"}
        answer(server, (200, json.dumps({"stopped": False, "accepted": [loss]}).encode()))
        assert process(guard, 12, 9)


def test_it_says_stopped_only_once_its_last_transaction_has_ended(server, new_guard):
    with new_guard() as guard:
        with guard.transaction():
            guard.admit(Changeset("a", 7, -1))
            answer(server, CLOSED)
            assert not any(report.get("stopped") for *_, report in server.reports)
        wait_for(lambda: server.reports[-1][2].get("stopped"))


def test_the_last_report_has_everything(server, new_guard):
    with new_guard(instance="crm-0") as guard:
        process(guard, 7, -1)
        process(guard, 7, -1)
        guard.stats.queue(3, 1000.5)
        guard.stats.count("dead_letters", 2)
    path, authorization, report = server.reports[-1]
    assert path == "/api/v1/streams/orders%2Feu/receivers/cr%20m/report"
    assert authorization == "Bearer secret"
    assert report.pop("stage_seconds").keys() == {"validate", "write", "checkpoint"}
    assert report == {
        "instance": "crm-0",
        "checkpoint": {"a": "7"},
        "queue_depth": 3,
        "queue_oldest_at": 1000.5,
        "duplicates": 1,
        "dead_letters": 2,
    }


def test_the_first_report_shows_that_it_checks_order(server, new_guard):
    with new_guard():
        pass
    *_, report = server.reports[0]
    assert (report["checkpoint"], list(report["stage_seconds"])) == ({}, ["validate"])


def test_without_a_token_nothing_is_reported(server, new_guard):
    with new_guard(token=None):
        answer(server, OPEN)
    assert server.reports == []


def test_bad_settings_are_named_without_the_token():
    with pytest.raises(ValueError, match="must begin with http"):
        Sidecar("127.0.0.1:1", "orders", "crm")
    with pytest.raises(ValueError, match=r"^the token must be one line of ASCII$"):
        Sidecar("http://127.0.0.1:1", "orders", "crm", token="sec\nret")


def test_the_json_in_the_docs_is_what_the_sidecar_reads():
    page = (Path(__file__).parents[2] / "docs/guard.md").read_text()
    gate, report = re.findall(r"```json\n(.*?)```", page, re.DOTALL)
    assert msgspec.json.decode(gate, type=Gate).accepted
    assert msgspec.json.decode(report, type=Report).checkpoint
    page = (Path(__file__).parents[2] / "docs/datastreams.md").read_text()
    (of_socket,) = re.findall(r"```json\n(.*?)```", page, re.DOTALL)
    assert msgspec.json.decode(of_socket, type=Report).socket
    assert (json.loads(report) | json.loads(of_socket)).keys() == set(Report.__struct_fields__)
