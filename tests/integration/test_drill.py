"""Gap, alert, stop, resend, recover, resume: with the shipped rules and a Java receiver."""

import json
import shlex

import pytest

from tests.support.alerting import alertmanager_config, prometheus_config
from tests.support.control import Connect, run_command
from tests.support.inbox import Inbox
from tests.support.monitoring import Alertmanager, Prometheus
from tests.support.ports import free_port
from tests.support.topic import ORIGIN
from tests.support.waiting import wait_for

OTHER = "77"


@pytest.fixture
def alerted(watch, start, cleanup, tmp_path):
    """Starts a sidecar that only Alertmanager stops, and returns it with the people's inbox."""

    def alerted(group, brake):
        token_file = tmp_path / "alerts-token"
        token_file.write_text("only-for-stopping\n")
        tokens = [{"name": "alertmanager", "file": str(token_file), "may": ["stop"]}]
        sidecar = watch(group, brakes=[brake], settings={"tokens": tokens})
        people = cleanup.enter_context(Inbox())
        addresses = {"a": sidecar.address, "b": f"127.0.0.1:{free_port()}"}
        manager = start(
            Alertmanager,
            alertmanager_config(**addresses, people=people.address, token_file=token_file),
        )
        config = prometheus_config(sidecars=[sidecar.address], alertmanagers=[manager.address])
        start(Prometheus, config)
        return sidecar, people

    return alerted


def wait_until_braked(sidecar):
    wait_for(lambda: sidecar.metric("stop_enforced"), equals=1, timeout=90)
    assert sidecar.receiver("crm")["stop"]["who"] == "alertmanager"


def test_the_whole_drill(topic, crm, java_receiver, alerted, cleanup):
    receiver = java_receiver(crm)
    topic.send_chain([3, 7])
    wait_for(crm.committed, equals=2)
    # Not frozen: a Java client that is thawed after its session has ended may not read again.
    service = cleanup.enter_context(Connect({"/stop": receiver.stop, "/resume": receiver.start}))
    sidecar, people = alerted(crm, service.brake)

    topic.send(12, previous=9)  # 8 and 9 are lost.
    wait_until_braked(sidecar)
    page = wait_for(lambda: [post for post in people.posts if post.path == "/pager"])[0]
    (alert,) = page.body["alerts"]
    assert "after revision 7 through 9" in alert["annotations"]["description"]
    assert "is still open" in run_command(sidecar, "resume", "orders", "crm", status=1)

    plan = run_command(sidecar, "recover", "orders", "crm", status=1)
    assert "[done] Stop the receiver" in plan
    assert "[to do] Have origin -5 send all after revision 7 again" in plan
    assert "TLSync.lastSentRevisionAtDate%" in plan

    topic.send_chain([3, 7, 8, 9, 12], previous=12)
    wait_for(lambda: sidecar.gaps()[0]["resent_at"])
    plan = run_command(sidecar, "recover", "orders", "crm", status=1)
    assert "[done] Have origin -5 send" in plan
    assert "give --yes" in run_command(
        sidecar, "recover", "orders", "crm", "--apply", typed="n\n", status=1
    )
    assert crm.committed() == 2

    applied = run_command(sidecar, "recover", "orders", "crm", "--apply", typed="y\n")
    assert "--to-offset 2 --execute" in applied
    assert "[to do] Resume the receiver" in applied
    assert sidecar.wait_for_only_gap(state="repaired")
    assert receiver.applied() == [3, 7]

    run_command(sidecar, "resume", "orders", "crm", "--reason", "the copies are there")
    topic.send(15, previous=12)
    wait_for(receiver.applied, equals=[3, 7, 8, 9, 12, 15], timeout=60)
    sidecar.wait_for_state("crm", "ok")
    acts = [(act["action"], act["who"]) for act in sidecar.stream()["acts"]]
    assert acts == [
        ("stop", "alertmanager"),
        ("recover", "TLSYNC_TOKEN"),
        ("resume", "TLSYNC_TOKEN"),
    ]
    assert sidecar.metric("gaps_total") == 1


def test_the_drill_with_two_origins(topic, crm, java_receiver, alerted, cleanup):
    receiver = java_receiver(crm)
    topic.send_chain([3, 7])
    topic.send(100, previous=-1, origin=OTHER)
    wait_for(crm.committed, equals=3)
    service = cleanup.enter_context(Connect({"/stop": receiver.stop, "/resume": receiver.start}))
    sidecar, _ = alerted(crm, service.brake)

    topic.send(12, previous=9)
    topic.send(101, previous=100, origin=OTHER)
    topic.send(13, previous=12)
    wait_until_braked(sidecar)
    assert not receiver.running
    assert "Pause the senders of origin -5 and 77" in run_command(
        sidecar, "recover", "orders", "crm", status=1
    )

    sidecar.wait_for_metric(
        "received_offset", topic.send_chain([3, 7, 8, 9, 12, 13], previous=13) + 1
    )
    for how in ([], ["--delete-records"]):
        refusal = run_command(sidecar, "recover", "orders", "crm", "--apply", "-y", *how, status=1)
        assert "would drop changesets of origin 77 that have no later copy" in refusal
    assert (crm.committed(), topic.start()) == (3, 0)

    end = topic.send_chain([100, 101], previous=101, origin=OTHER) + 1
    sidecar.wait_for_metric("received_offset", end)
    run_command(sidecar, "recover", "orders", "crm", "--apply", "--yes")
    run_command(sidecar, "resume", "orders", "crm")
    wait_for(crm.committed, equals=end, timeout=60)
    assert receiver.applied() == [3, 7, 8, 9, 12, 13]
    assert receiver.applied(OTHER) == [100, 101]
    sidecar.wait_for_state("crm", "ok")


def stuck(topic, sidecar):
    """7 is committed, 12(9) blocks the receiver, and all has been sent again from offset 2."""
    topic.send(7, previous=-1)
    sidecar.wait_for_metric("received_offset", 1)
    topic.send(12, previous=9)
    topic.send_chain([7, 8, 9, 12], previous=12)
    sidecar.wait_for_metric("received_offset", 6)


def test_recover_names_the_members_that_must_leave(topic, crm, watch):
    sidecar = watch(crm)
    stuck(topic, sidecar)
    with crm.member():
        crm.commit(1)
        sidecar.wait_for_metric("committed_offset", 1)
        said = run_command(
            sidecar, "recover", "orders", "crm", "--apply", "-y", "--wait", "1s", status=1
        )
    assert "Waiting for rdkafka at 127.0.0.1 to leave" in said
    assert crm.committed() == 1


def test_the_printed_undo_brings_the_offset_back(kafka, topic, crm, watch):
    sidecar = watch(crm)
    stuck(topic, sidecar)
    crm.commit(1)
    sidecar.wait_for_metric("committed_offset", 1)
    said = run_command(sidecar, "recover", "orders", "crm", "--apply", "-y", "--json")
    assert crm.committed() == 2
    (undo,) = json.loads(said[said.index("{") :])["undo"]
    kafka.consumer_groups_tool(*shlex.split(undo)[3:])
    assert crm.committed() == 1


def test_a_move_with_the_printed_kafka_command_is_audited(kafka, topic, crm, watch):
    sidecar = watch(crm, stop_on_gap=True)
    stuck(topic, sidecar)
    crm.commit(1)
    sidecar.wait_for_metric("committed_offset", 1)
    plan = run_command(sidecar, "recover", "orders", "crm", status=1)
    (printed,) = (line for line in plan.splitlines() if "--reset-offsets" in line)
    kafka.consumer_groups_tool(*shlex.split(printed)[3:])
    sidecar.wait_for_only_gap(state="repaired")
    _, move = sidecar.stream()["acts"]
    assert (move["action"], move["reason"]) == ("offset moved", "partition 0 to offset 2")


def test_records_are_deleted_only_if_no_receiver_needs_them(topic, crm, watch):
    audit = topic.group("audit")
    audit.commit(0)
    sidecar = watch(crm, audit)
    topic.send_chain([3, 7])
    crm.commit(2)
    topic.send(12, previous=9)
    topic.send_chain([8, 9, 12], previous=7)
    sidecar.wait_for_metric("received_offset", 6)
    sidecar.settle()
    delete = ("recover", "orders", "crm", "--apply", "--delete-records", "--yes")
    assert "For audit, deleting would drop" in run_command(sidecar, *delete, status=1)

    audit.commit(2)
    sidecar.wait_for_metric("committed_offset", 2, receiver="audit")
    assert "cannot be undone" in run_command(sidecar, *delete)
    assert topic.start() == 3
    wait_for(lambda: [gap["state"] for gap in sidecar.gaps()], equals=["repaired"] * 2)


def test_a_skipped_gap_moves_the_offset_back(topic, crm, watch, tl_properties):
    tl_properties.set_processed(ORIGIN, 3)
    sidecar = watch(crm, checkpoint={"sql": tl_properties.url, "grace": "1s"})
    topic.send_chain([3, 7, 8, 9])
    sidecar.wait_for_metric("received_offset", 4)
    crm.commit(3)
    sidecar.wait_for_only_gap(cause="skipped", after="3")
    assert "Pause the sender" not in run_command(sidecar, "recover", "orders", "crm", status=1)
    run_command(sidecar, "recover", "orders", "crm", "--apply", "-y")
    assert crm.committed() == 1


def test_the_sql_of_ack_lets_the_receiver_go_on(topic, crm, watch, tl_properties):
    tl_properties.set_processed(ORIGIN, 7)
    topic.send(7, previous=-1)
    crm.commit(1)
    sidecar = watch(crm, checkpoint={"sql": tl_properties.url}, stop_on_gap=True)
    topic.send(12, previous=9)
    sidecar.wait_for_state("crm", "stopped")

    said = run_command(sidecar, "ack", "orders", "crm", "--reason", "entered by hand")
    (statement,) = [line.strip() for line in said.splitlines() if "UPDATE" in line]
    tl_properties.execute(statement)
    sidecar.wait_for_metric("committed_revision", 9)
    run_command(sidecar, "resume", "orders", "crm")
    tl_properties.set_processed(ORIGIN, 12)
    crm.commit(2)
    sidecar.wait_for_state("crm", "ok")
    sidecar.wait_for_only_gap(state="acknowledged")
