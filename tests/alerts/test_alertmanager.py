"""The example's routes and inhibit rules, on a real Alertmanager."""

import re
import uuid
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.alerting import ALERTS, RULES, alertmanager_config
from tests.support.inbox import Inbox
from tests.support.monitoring import Alertmanager
from tests.support.process import run
from tests.support.waiting import wait_for
from tests.support.web import request


class Rig:
    def __init__(self, stack, folder):
        self.a, self.b, self.people = (stack.enter_context(Inbox()) for _ in range(3))
        (folder / "token").write_text("the-token\n")
        config = alertmanager_config(
            a=self.a.address,
            b=self.b.address,
            people=self.people.address,
            token_file=folder / "token",
        )
        # So that a repeat cannot pass for the stop that a test waits for.
        for route in config["route"]["routes"]:
            route["repeat_interval"] = "1h"
        self.server = stack.enter_context(Alertmanager(folder, config))
        self.job = None

    def alert(self, name, **labels):
        own = {"job": self.job, "instance": self.a.address, "stream": "orders", "receiver": "crm"}
        labels = RULES[name]["labels"] | own | {"alertname": name} | labels
        return {"labels": {label: value for label, value in labels.items() if value}}

    def send(self, *alerts):
        assert request(f"{self.server.url}/api/v2/alerts", body=alerts).code == 200

    def inhibited(self):
        own = (alert for alert in self.server.alerts() if alert["labels"]["job"] == self.job)
        return [alert["labels"] for alert in own if alert["status"]["inhibitedBy"]]

    def got(self, inbox, path="/api/v1/alerts"):
        """The labels of the alerts in each notification."""
        own = (post for post in inbox.posts if post.body["commonLabels"]["job"] == self.job)
        return [[each["labels"] for each in p.body["alerts"]] for p in own if p.path == path]


@pytest.fixture(scope="module")
def shared_rig(tmp_path_factory):
    with ExitStack() as stack:
        yield Rig(stack, tmp_path_factory.mktemp("alertmanager"))


@pytest.fixture
def rig(shared_rig):
    shared_rig.job = f"tlsync-{uuid.uuid4().hex}"
    return shared_rig


def test_amtool_accepts_the_example():
    assert "SUCCESS" in run("amtool", "check-config", ALERTS / "alertmanager.yml")


def test_the_example_names_only_alerts_that_exist():
    assert set(re.findall(r"TLSync\w+", (ALERTS / "alertmanager.yml").read_text())) <= set(RULES)


def test_each_stop_goes_to_its_own_sidecar_with_the_token_and_pages_too(rig):
    first = rig.alert("TLSyncGap")
    second = rig.alert("TLSyncGap", instance=rig.b.address, stream="stock")
    rig.send(first, second)
    wait_for(lambda: len(rig.got(rig.people, "/pager")), equals=2)
    wait_for(lambda: rig.got(rig.a), equals=[[first["labels"]]])
    wait_for(lambda: rig.got(rig.b), equals=[[second["labels"]]])
    assert {post.authorization for post in rig.a.posts + rig.b.posts} == {"Bearer the-token"}


def test_one_incident_pages_once_though_an_observer_sees_it_too(rig):
    rig.send(
        rig.alert("TLSyncGap"),
        rig.alert("TLSyncGapPassed"),
        rig.alert("TLSyncGap", instance="observer"),
    )
    (page,) = wait_for(lambda: rig.got(rig.people, "/pager"))
    assert len(page) == 3
    wait_for(lambda: rig.got(rig.a), equals=[[rig.alert("TLSyncGap")["labels"]]])
    assert not rig.got(rig.b)


def test_a_broker_that_is_down_pages_once_for_all_its_streams(rig):
    rig.send(*(rig.alert("TLSyncSourceDown", stream=name, receiver=None) for name in "xyz"))
    (page,) = wait_for(lambda: rig.got(rig.people, "/pager"))
    assert len(page) == 3


def test_a_warning_pages_no_one(rig):
    rig.send(rig.alert("TLSyncGapHeld"))
    wait_for(lambda: rig.got(rig.people, "/tickets"))
    assert rig.got(rig.people, "/pager") == rig.got(rig.a) == []


def test_the_stop_is_sent_again_when_a_hold_ends(rig):
    gap = rig.alert("TLSyncGap")
    rig.send(gap)
    wait_for(lambda: len(rig.got(rig.a)), equals=1)
    rig.send(gap | {"endsAt": datetime.now(UTC).isoformat()})
    # A later notification shows that the stop's group has been flushed empty.
    for stream in ("later", "later-still"):
        rig.send(rig.alert("TLSyncGapHeld", stream=stream))
        wait_for(lambda s=stream: s in str(rig.got(rig.people, "/tickets")))
    rig.send(gap)
    wait_for(lambda: len(rig.got(rig.a)), equals=2)


def test_no_alert_mutes_the_stop(rig):
    others = [rig.alert(name) for name in RULES if name != "TLSyncGap"]
    rig.send(*others)
    wait_for(rig.inhibited)
    rig.send(rig.alert("TLSyncGap"))
    wait_for(lambda: rig.got(rig.a), equals=[[rig.alert("TLSyncGap")["labels"]]])
    # This one's inhibit rule reaches across jobs, and so across tests.
    rig.send(rig.alert("TLSyncNoExporter") | {"endsAt": datetime.now(UTC).isoformat()})


def test_a_silence_does_mute_the_stop(rig):
    now = datetime.now(UTC)
    matchers = {"job": rig.job, "stream": "orders"}
    silence = {
        "matchers": [{"name": k, "value": v, "isRegex": False} for k, v in matchers.items()],
        "startsAt": now.isoformat(),
        "endsAt": (now + timedelta(hours=1)).isoformat(),
        "createdBy": "test",
        "comment": "test",
    }
    assert request(f"{rig.server.url}/api/v2/silences", body=silence).code == 200
    other = rig.alert("TLSyncGap", stream="stock")
    rig.send(rig.alert("TLSyncGap"), other)
    wait_for(lambda: rig.got(rig.people, "/pager"))
    wait_for(lambda: rig.got(rig.a), equals=[[other["labels"]]])


@pytest.mark.parametrize(
    ("cause", "effects"),
    [
        ("Gap", "Stopped Stalled Absent Lagging DuplicateSurge"),
        ("GapHeld", "DuplicateSurge"),
        ("StopForgotten", "Stopped"),
        ("StopNotEnforced", "Stopped"),
        ("BrakeFailed", "StopNotEnforced BrakeUnready"),
        ("StopOverrun", "StopNotEnforced BrakeUnready"),
        ("Absent", "Stalled"),
        ("SourceDown", "Stalled Absent Lagging Unknown ExporterBehind SourceFlapping"),
        ("ExporterStale", "Stalled Absent Lagging Unknown ExporterBehind SourceFlapping"),
    ],
)
def test_a_cause_mutes_its_effects_on_its_own_sidecar_and_stream_alone(rig, cause, effects):
    for effect in effects.split():
        rig.job += "-next"
        own = rig.alert(f"TLSync{effect}")
        rig.send(
            rig.alert(f"TLSync{cause}"),
            own,
            rig.alert(f"TLSync{effect}", instance=rig.b.address),
            rig.alert(f"TLSync{effect}", stream="stock"),
        )
        wait_for(rig.inhibited, equals=[own["labels"]])


def test_a_gap_does_not_mute_another_receiver(rig):
    own = rig.alert("TLSyncStalled")
    rig.send(rig.alert("TLSyncGap"), own, rig.alert("TLSyncStalled", receiver="bi"))
    wait_for(rig.inhibited, equals=[own["labels"]])


def test_no_sidecar_at_all_mutes_each_that_is_gone(rig):
    cause = rig.alert("TLSyncNoExporter", instance=None, stream=None, receiver=None)
    gone = rig.alert("TLSyncExporterGone", instance=None, receiver=None)
    rig.send(cause, gone)
    wait_for(rig.inhibited, equals=[gone["labels"]])
    rig.send(cause | {"endsAt": datetime.now(UTC).isoformat()})
