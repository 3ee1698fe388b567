"""Situations from 30 on, in which what the sidecar sees does not prove what it seems to.

They run on Apache Kafka, and continue test_situations.py. "12(9)" is revision 12, previous 9.
"""

import json
import os
import signal
import sqlite3
from contextlib import closing

import pytest
import yaml
from confluent_kafka import Consumer

import tlsync
from tests.support.control import Connect, run_command
from tests.support.sidecar import TOKEN
from tests.support.topic import ORIGIN
from tests.support.waiting import wait_for

ALERT = {
    "status": "firing",
    "labels": {"action": "stop-receiver", "stream": "orders", "receiver": "crm"},
}


def assert_no_gap_and_no_stop(sidecar, seconds=0):
    sidecar.settle(seconds)
    assert sidecar.gaps() == []
    assert sidecar.metric("stops_total") == 0


def assert_not_called_truncation(sidecar):
    stream = sidecar.stream()
    assert {partition["generation"] for partition in stream["partitions"]} == {0}
    for words in ("truncat", "no longer exists"):
        assert words not in json.dumps([sidecar.health(), stream])


def roll_over(first, start_second):
    """A rolling update, during which Alertmanager repeats its alert to the new sidecar."""
    second = start_second(settings={"state": str(first.state)})
    second.wait_for_health("fail", "is in use by another process")
    second.wait_for_metric("received_revision", 12)
    second.settle()
    second.post("/api/v1/alerts", {"alerts": [ALERT]})
    second.settle()
    assert second.receiver("crm")["stop"] is None

    first.stop()
    second.wait_for_metric("state_saved", 1)
    assert second.post("/api/v1/alerts", {"alerts": [ALERT]}).code == 200
    second.settle()
    assert second.receiver("crm")["stop"] is None
    assert second.get("/gate/orders/crm").code == 200
    return second


@pytest.fixture
def service(cleanup):
    return cleanup.enter_context(Connect())


@pytest.fixture
def watch_with_brake(crm, watch, service):
    return lambda **options: watch(crm, stop_on_gap=True, brakes=[service.brake], **options)


def test_30_a_hold_outlasts_a_rolling_update(topic, service, watch_with_brake):
    first = watch_with_brake()
    run_command(first, "hold", "orders", "--for", "1h")
    topic.send(7, previous=-1)
    topic.send(12, previous=9)
    gap = first.wait_for_only_gap(after="7", through="9")

    second = roll_over(first, watch_with_brake)

    second.wait_for_only_gap(id=gap["id"])
    assert (service.paths(), second.metric("stops_total")) == ([], 0)
    run_command(second, "hold", "orders", "--end")
    wait_for(service.paths, equals=["/stop"])


def test_30_an_acknowledgement_outlasts_a_rolling_update(topic, service, watch_with_brake):
    first = watch_with_brake()
    topic.send(7, previous=-1)
    topic.send(12, previous=9)
    first.wait_for_metric("stop_enforced", 1)
    run_command(first, "ack", "orders", "crm", "--reason", "entered by hand")
    run_command(first, "resume", "orders", "crm")
    wait_for(lambda: first.receiver("crm")["brakes"], equals={})

    second = roll_over(first, watch_with_brake)

    second.wait_for_only_gap(state="acknowledged")
    assert (service.paths(), second.metric("stops_total")) == (["/stop", "/resume"], 1)
    topic.send(20, previous=15)
    wait_for(service.paths, equals=["/stop", "/resume", "/stop"])


@pytest.mark.parametrize("format", ["tlsync", "raw"])
def test_31_a_deleted_transaction_marker_is_no_gap(topic, crm, watch, format):
    with topic.transaction():
        topic.send_chain([1, 2, 3])
    wait_for(topic.end, equals=4)
    crm.commit(3)
    topic.delete_records(before=4)

    sidecar = watch(crm, format=format, stop_on_gap=True)

    assert_no_gap_and_no_stop(sidecar)
    topic.send(4, previous=3)
    sidecar.wait_for_metric("queue_depth", 1)
    assert_no_gap_and_no_stop(sidecar)


def abort_3_and_4(topic):
    topic.send_chain([1, 2])
    with topic.transaction(abort=True):
        topic.send_chain([3, 4], previous=2)


def test_32_an_aborted_transaction_leaves_a_gap(topic, crm, watch):
    sidecar = watch(crm)
    abort_3_and_4(topic)
    topic.send(5, previous=4)

    sidecar.wait_for_only_gap(cause="missing", after="2", through="4")
    assert sidecar.metric("queue_depth") == 3


def test_32_an_aborted_transaction_that_is_sent_again_is_no_conflict(topic, crm, watch):
    sidecar = watch(crm, stop_on_gap=True)
    abort_3_and_4(topic)
    with topic.transaction():
        topic.send_chain([3, 4, 5], previous=2, commit_time_ms=int(sidecar.status()["at"] * 1000))

    sidecar.wait_for_metric("received_revision", 5)
    assert_no_gap_and_no_stop(sidecar)
    assert sidecar.metric("queue_depth") == 5
    assert (sidecar.stream()["duplicates"], sidecar.stream()["conflicts"]) == (0, 0)


def test_33_a_commit_inside_an_open_transaction_is_no_truncation(topic, crm, watch):
    committed = {"isolation": "read_committed"}
    sidecar = watch(crm, stream_settings=committed, stall_after="1s", stop_on_gap=True)
    with crm.member():
        crm.commit(topic.send_chain([1, 2]) + 1)
        with topic.transaction():
            crm.commit(topic.send_chain([3, 4, 5], previous=2) + 1)
            sidecar.wait_for_health("warn", "it seems to read uncommitted")
            assert_no_gap_and_no_stop(sidecar, seconds=1)
            assert_not_called_truncation(sidecar)
            assert sidecar.health()["status"] == "warn"

        sidecar.wait_for_metric("committed_revision", 5)
        wait_for(topic.end, equals=6)
        topic.delete_records(before=6)

        assert_no_gap_and_no_stop(sidecar, seconds=1)
        assert_not_called_truncation(sidecar)
        assert sidecar.receiver("crm")["state"] == "ok"


def test_34_an_open_transaction_that_hides_records_is_named(topic, crm, watch):
    sidecar = watch(crm, stall_after="1s", stop_on_gap=True)
    with topic.transaction():
        topic.send(1, previous=-1, origin="6")
        topic.other_sender().send_chain(range(1, 5001))

        sidecar.wait_for_health("warn", "A transaction has been open at offset 0 of partition 0")
        assert_no_gap_and_no_stop(sidecar)

    sidecar.wait_for_metric("queue_depth", 5001)
    crm.commit(topic.end())
    wait_for(lambda: sidecar.health()["status"], equals="pass")
    assert_no_gap_and_no_stop(sidecar)


@pytest.mark.parametrize("format", ["tlsync", "raw"])
def test_35_a_group_that_began_at_the_end_owes_no_older_records(kafka, new_topic, watch, format):
    topic = new_topic(kafka, partitions=2)
    topic.send_chain(range(1, 6), origin="6", partition=1)
    crm = topic.group("crm")
    with crm.member():
        crm.commit(topic.send_chain([1, 2]) + 1)
        sidecar = watch(crm, format=format, stall_after="1s", stop_on_gap=True)
        sidecar.settle(seconds=1)
        assert sidecar.receiver("crm")["state"] != "stalled"
        assert sidecar.health()["status"] != "fail"

        topic.delete_records(before=5, partition=1)

        assert_no_gap_and_no_stop(sidecar, seconds=1)
        assert sidecar.health()["status"] != "fail"


def restart_counter_and_lose_4(crm, sidecar):
    crm.topic.send_with_headers(range(1, 51))
    crm.commit(50)
    sidecar.wait_for_metric("committed_revision", 50)
    crm.topic.send_with_headers([1, 2, 3], value=b"new row")
    crm.topic.send_with_headers([5, 6], previous=4, value=b"new row")


def test_36_a_restarted_counter_is_shown_and_its_new_chain_is_checked(crm, watch):
    sidecar = watch(crm, format="headers")
    restart_counter_and_lose_4(crm, sidecar)

    sidecar.wait_for_only_gap(cause="missing", after="3", through="4")
    sidecar.wait_for_health("warn", "has restarted its counter")


def test_36_a_restarted_counter_is_a_conflict_for_a_receiver_that_checks_order(crm, watch):
    sidecar = watch(crm, format="headers", checks_order=True)
    restart_counter_and_lose_4(crm, sidecar)

    wait_for(lambda: "conflict" in {gap["cause"] for gap in sidecar.receiver("crm")["gaps"]})
    assert sidecar.health()["status"] == "fail"


def test_37_a_record_that_is_late_on_another_partition_is_no_gap(kafka, new_topic, watch):
    topic = new_topic(kafka, partitions=3)
    crm = topic.group("crm")
    for partition in range(3):
        crm.commit(0, partition=partition)
    sidecar = watch(crm, format="headers", stop_on_gap=True)

    def send(revision):
        topic.send_with_headers([revision], previous=revision - 1 or -1, partition=revision % 3)

    for revision in (1, 2, 3, 5):
        send(revision)
    sidecar.wait_for_metric("received_revision", 5)
    assert_no_gap_and_no_stop(sidecar, seconds=4)
    send(4)

    sidecar.wait_for_metric("queue_depth", 5)
    assert_no_gap_and_no_stop(sidecar)


def read_past_3_after_it_was_sent_again(crm, sidecar):
    """The topic holds 1, 2, 4, 5, 3, 4, 5. The group never has a member, as with `assign`."""
    crm.topic.send_with_headers([1, 2])
    crm.commit(2)
    crm.topic.send_with_headers([4, 5], previous=3)
    gap = sidecar.wait_for_only_gap(cause="missing", after="2", through="3")
    crm.topic.send_with_headers([3, 4, 5], previous=2)
    sidecar.wait_for_metric("received_offset", 7)
    crm.commit(4)
    return sidecar.wait_for_only_gap(id=gap["id"], state="passed")


def test_38_a_receiver_that_assigns_its_partitions_passes_the_gap(crm, watch):
    sidecar = watch(crm, format="headers")
    gap = read_past_3_after_it_was_sent_again(crm, sidecar)

    crm.commit(7)
    sidecar.wait_for_metric("committed_offset", 7)
    sidecar.wait_for_only_gap(id=gap["id"], state="passed")


def test_38_an_idempotent_receiver_is_repaired_by_the_last_copy(crm, watch):
    sidecar = watch(crm, format="headers", idempotent=True)
    gap = read_past_3_after_it_was_sent_again(crm, sidecar)
    assert "skipped" not in gap["repair"]

    crm.commit(6)
    sidecar.wait_for_metric("committed_offset", 6)
    sidecar.wait_for_only_gap(id=gap["id"], state="passed")

    crm.commit(7)
    sidecar.wait_for_only_gap(id=gap["id"], state="repaired")


def test_39_a_receiver_added_later_is_checked_from_its_own_commit(topic, crm, watch):
    erp = topic.group("erp")
    topic.send_chain(range(1, 11))
    crm.commit(topic.send_chain(range(12, 1500), previous=11) + 1)
    erp.commit(5)
    sidecar = watch(crm)
    sidecar.wait_for_metric("committed_revision", 1499)
    assert sidecar.metric("changesets_total") < 1400  # It began after the break.

    config = yaml.safe_load(sidecar.config_file.read_text())
    config["streams"][0]["receivers"].append({"name": "erp", "group": erp.name})
    sidecar.configure(config)
    os.kill(sidecar.pid, signal.SIGHUP)

    sidecar.wait_for_only_gap(receiver="erp", cause="missing", after="10", through="11")
    sidecar.wait_for_metric("queue_depth", 1493, receiver="erp")


def test_40_a_starved_sidecar_says_unknown_and_then_finds_the_gap(kafka, topic, crm, watch):
    def alter_quota(*how):
        kafka.configs_tool("--alter", "--client", topic.name, *how)

    alter_quota("--add-config", "consumer_byte_rate=1000")
    client, settings = {"client.id": topic.name}, {"stale_after": "2s"}
    sidecar = watch(crm, client=client, settings=settings, checks_order=False)
    with crm.member():
        crm.commit(topic.send_chain([1, 2]) + 1)
        sidecar.wait_for_metric("committed_revision", 2)

        # A broker never hands out a record that is larger than 11 s of the quota.
        topic.send(3, previous=2, body=b"<!--%b-->" % (b"x" * 14_000))
        crm.commit(topic.send(5, previous=4) + 1)

        sidecar.wait_for_health("warn", "2 records that the sidecar has not read yet")
        assert sidecar.receiver("crm")["state"] == "unknown"
        assert (sidecar.metric("received_revision"), sidecar.gaps()) == (2, [])

        alter_quota("--delete-config", "consumer_byte_rate")
        sidecar.wait_for_only_gap(cause="missing", state="passed", after="3", through="4")


def test_43_what_the_sender_has_sent_and_the_topic_lacks_is_a_gap(topic, crm, watch, tl_properties):
    crm.commit(topic.send_chain(range(1, 11)) + 1)
    tl_properties.set("system_id", ORIGIN)
    tl_properties.set("TLSync.lastSendMessageRevision", 10)
    sender = {"sql": tl_properties.url, "grace": "1s"}
    sidecar = watch(crm, stream_settings={"sender": sender})
    sidecar.wait_for_metric("committed_revision", 10)
    assert_no_gap_and_no_stop(sidecar)

    tl_properties.set("TLSync.lastSendMessageRevision", 15)

    sidecar.wait_for_only_gap(origin=ORIGIN, cause="missing", after="10", through="15")
    assert sidecar.health()["status"] == "fail"


@pytest.mark.parametrize("format", ["tlsync", "raw"])
def test_a_commit_beyond_the_end_of_an_empty_topic_is_no_truncation(topic, crm, watch, format):
    crm.commit(500)  # As MirrorMaker writes it, before it has copied the records.
    sidecar = watch(crm, format=format, stop_on_gap=True)

    assert_no_gap_and_no_stop(sidecar)
    assert_not_called_truncation(sidecar)
    sidecar.wait_for_health("warn", "beyond the end of the log")


class GuardedReceiver:
    """Runs in the test's own thread, one step at a time."""

    def __init__(self, group, guard):
        self._group, self._guard = group, guard
        self.applied = []

    def __enter__(self):
        config = {"group.id": self._group.name, "enable.auto.commit": False}
        self._consumer = Consumer(self._group.topic.kafka.own_client_config() | config)
        self._consumer.subscribe([self._group.topic.name])

    def __exit__(self, *exception):
        self._consumer.close()

    def take(self, count):
        for _ in range(count):
            message = wait_for(lambda: self._consumer.poll(0.1))
            changeset = tlsync.HeadersFormat().decode(message.headers(), message.partition())
            with self._guard.transaction():
                if self._guard.admit(changeset):
                    self.applied.append(changeset.revision)
            self._consumer.commit(message, asynchronous=False)


def test_neither_of_two_sidecars_calls_a_repaired_guarded_copy_wrong(topic, crm, watch, cleanup):
    main, observer = watch(crm, format="headers"), watch(crm, format="headers")
    database = cleanup.enter_context(closing(sqlite3.connect(":memory:")))
    checkpoints = tlsync.SqlCheckpoints(database, sqlite3.paramstyle)
    reports = tlsync.Sidecar(main.url, "orders", "crm", token=TOKEN)
    receiver = GuardedReceiver(crm, cleanup.enter_context(tlsync.Guard(checkpoints, reports)))

    def wait_for_both(metric, value):
        for sidecar in (main, observer):
            sidecar.wait_for_metric(metric, value)

    topic.send_with_headers([1, 2])
    topic.send_with_headers([4, 5], previous=3)
    with receiver:
        with pytest.raises(tlsync.Gap):
            receiver.take(3)
        wait_for_both("receiver_members", 1)
        wait_for_both("gaps_open", 1)
    topic.send_with_headers([3, 4, 5], previous=2)
    wait_for_both("received_offset", 7)

    run_command(main, "recover", "orders", "crm", "--apply", "--yes")
    wait_for_both("committed_offset", 4)
    with receiver:
        receiver.take(3)

    assert receiver.applied == [1, 2, 3, 4, 5]
    for sidecar in (main, observer):
        sidecar.wait_for_only_gap(after="2", through="3", state="repaired")
        sidecar.wait_for_state("crm", "ok")
        assert "copy is wrong" not in sidecar.log


@pytest.mark.parametrize(
    ("reset", "read", "spots"),
    [("latest", [b"later"], ["out_of_range"]), ("earliest", [b"survives", b"later"], [])],
)
def test_a_client_that_resets_to_the_end_after_a_loss_has_a_blind_spot(
    topic, crm, watch, reset, read, spots
):
    sidecar = watch(crm, format="raw", auto_offset_reset=reset)
    topic.send_bytes(b"lost", b"lost", b"survives")
    sidecar.settle()
    topic.delete_records(before=2)
    sidecar.wait_for_only_gap(cause="deleted")

    config = {"group.id": crm.name, "auto.offset.reset": reset, "enable.partition.eof": True}
    with closing(Consumer(topic.kafka.own_client_config() | config)) as consumer:
        consumer.subscribe([topic.name])
        values = list(values_to_end(consumer))
        topic.send_bytes(b"later")
        values += values_to_end(consumer)

    assert values == read
    sidecar.wait_for_only_gap(state="passed")
    assert [spot["reason"] for spot in sidecar.stream()["blind_spots"]] == spots


def values_to_end(consumer):
    while not (message := consumer.poll(60)).error():
        yield message.value()
