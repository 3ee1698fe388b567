"""The routes that take commands, as Alertmanager, scripts and careless people use them."""

import json
import os
import signal
from http.client import HTTPConnection
from urllib.parse import quote

import pytest

from exporter.api.bodies import MAX_BODY_BYTES
from tests.support.control import run_command
from tests.support.sidecar import TOKEN
from tests.support.waiting import wait_for

CRM = "/api/v1/streams/orders/receivers/crm"
POSTS = [
    "/api/v1/alerts",
    "/api/v1/streams/orders/hold",
    *(f"{CRM}/{action}" for action in ("stop", "resume", "ack", "recover", "report")),
]


def alert(status="firing", **labels):
    wanted = {"action": "stop-receiver", "stream": "orders", "receiver": "crm"}
    return {"status": status, "labels": wanted | labels, "fingerprint": "x", "new": [1]}


def notify(sidecar, *alerts, status="firing"):
    response = sidecar.post("/api/v1/alerts", {"version": "9", "status": status, "alerts": alerts})
    assert response.code == 200, response.text
    return [each["outcome"] for each in response.json()["stops"]]


@pytest.fixture
def with_gap(topic, crm, watch):
    def with_gap(**options):
        topic.send(7, previous=-1)
        crm.commit(1)
        topic.send(12, previous=9)
        sidecar = watch(crm, **options)
        sidecar.wait_for_state("crm", "gap")
        return sidecar

    return with_gap


def test_the_webhook_acts_on_each_alerts_own_status_and_does_nothing_twice(with_gap):
    sidecar = with_gap()
    assert notify(sidecar, alert("resolved"), alert(action="page")) == []
    assert notify(sidecar, alert(receiver="nobody")) == ["unknown_receiver"]
    assert sidecar.get("/gate/orders/crm").code == 200
    sidecar.wait_for_metric("unmatched_stops_total", 1, reason="unknown_receiver")

    assert notify(sidecar, alert(), alert(), status="resolved") == ["stopped"]
    assert notify(sidecar, alert()) == ["already_stopped"]
    assert notify(sidecar, alert("resolved")) == []
    gate = sidecar.get("/gate/orders/crm")
    assert (gate.code, "after 7 through 9" in gate.json()["reason"]) == (423, True)
    assert sidecar.metric("stops_total") == 1


def test_a_hold_keeps_an_alert_from_stopping(with_gap):
    sidecar = with_gap()
    assert "no gap stops" in run_command(sidecar, "hold", "orders", "--for", "1H 30m")
    assert "orders is on hold until" in run_command(sidecar, "status", status=1)
    assert (sidecar.metric("held"), notify(sidecar, alert())) == (1, ["held"])
    run_command(sidecar, "hold", "orders", "--end")
    assert (sidecar.metric("held"), notify(sidecar, alert())) == (0, ["stopped"])


def test_tokens_are_named_and_scoped(with_gap, tmp_path):
    file = tmp_path / "token"
    file.write_bytes("\ufeff geheimnis-ü \r\n".encode())
    sidecar = with_gap(settings={"tokens": [{"name": "am", "file": str(file), "may": ["Stop"]}]})
    for path in POSTS:
        assert [sidecar.post(path, {}, token=each).code for each in (None, "wrong")] == [401, 401]

    own = ("orders", "crm", "--reason", "a\x1b[2J\nb", "--token-file", file)
    assert "am may not operate" in run_command(sidecar, "ack", *own, status=2)
    assert "crm is told to stop (requested, not enforced)" in run_command(sidecar, "stop", *own)
    assert "stopped" not in run_command(sidecar, "status", status=1).lower()
    assert "am may not operate" in run_command(sidecar, "resume", "--force", *own, status=2)
    stop = sidecar.receiver("crm")["stop"]
    assert (stop["who"], stop["reason"]) == ("am", "a [2J b")

    file.write_text("rotated")
    assert sidecar.post(f"{CRM}/stop", {}, token="rotated").code == 200
    assert "rotated" not in sidecar.everything_shown()


def test_with_no_token_configured_every_post_is_refused(crm, watch):
    sidecar = watch(crm, env={"TLSYNC_TOKEN": ""}, stop_on_gap=True)
    (warning,) = sidecar.events(event="no token may operate")
    assert "stopped by stop_on_gap, and no token may resume it" in warning["detail"]
    os.kill(sidecar.pid, signal.SIGHUP)
    wait_for(lambda: len(sidecar.events(event="no token may operate")), equals=2)
    assert {sidecar.post(path, {}, token=each).code for path in POSTS for each in ("", "a")} == {
        403
    }


def test_a_bad_body_or_name_changes_nothing(with_gap):
    sidecar = with_gap()
    deep = b'{"alerts": [], "x": ' + b"[" * 100_000 + b"]" * 100_000 + b"}"
    for path in POSTS:
        for body in (b"{", b"[]", b"\xff\xfe", b'{"reason": 1}', b'{"reason": "\xff"}', deep):
            response = sidecar.post(path, body)
            assert (response.code, response.json()["error"][:8]) == (400, "The body"), (path, body)
    assert "forse" in sidecar.post(f"{CRM}/resume", {"forse": True}).text
    assert sidecar.post(f"{CRM}/ack", {}).code == 409
    assert sidecar.post(f"{CRM}x/stop", {}).code == 404
    assert sidecar.get("/gate/orders/nobody").code == 404
    assert "It has: orders crm" in run_command(sidecar, "stop", "orders", "nobody", status=2)

    connection = HTTPConnection(sidecar.address)
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Length": str(MAX_BODY_BYTES + 1)}
    connection.request("POST", "/api/v1/alerts", headers=headers)
    assert connection.getresponse().status == 413
    connection.close()
    assert sidecar.stream()["acts"] == []


def test_a_report_in_chunks_becomes_metrics(crm, watch):
    sidecar = watch(crm)
    assert sidecar.metric("receiver_queue_depth") is None
    report = {"queue_depth": 4, "duplicates": 2, "stage_seconds": {"write": 1.5}}
    connection = HTTPConnection(sidecar.address)
    chunks = iter([json.dumps(report).encode()])
    connection.request("POST", f"{CRM}/report", chunks, {"Authorization": f"bearer {TOKEN}"})
    assert connection.getresponse().status == 200
    connection.close()
    sidecar.wait_for_metric("receiver_queue_depth", 4)
    assert sidecar.metric("receiver_duplicates_total") == 2
    assert sidecar.metric("receiver_stage_seconds_total", stage="write") == 1.5


def test_a_name_may_hold_anything_printable(topic, watch):
    group = topic.group("eu/crm ü?#%")
    sidecar = watch(group)
    run_command(sidecar, "stop", "orders", group.receiver)
    assert sidecar.get(f"/gate/orders/{quote(group.receiver, safe='')}").code == 423
