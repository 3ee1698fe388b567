"""The vault on Apache Kafka: what it holds, for how long, and each reason to refuse a replay."""

import base64
import json
import os
import resource
import signal
import sqlite3
import stat
import time
from contextlib import closing

import pytest
import yaml
from confluent_kafka import Consumer, TopicPartition

from tests.support import losses
from tests.support.control import run_command
from tests.support.sidecar import tlsync
from tests.support.vault import VAULT, recover, wait_for_gaps, wait_until_held
from tests.support.waiting import wait_for

SECRET = b"row-data-of-a-customer"


@pytest.fixture
def keeping(watch):
    """Starts a sidecar with a vault, for idempotent receivers of a topic in any format."""

    def keeping(*groups, vault=None, repair=None, format="raw", **options):
        stream = {"vault": VAULT | (vault or {}), "repair": repair or {}}
        return watch(
            *groups, format=format, stream_settings=stream, **{"idempotent": True} | options
        )

    return keeping


@pytest.fixture
def key_file(tmp_path):
    (tmp_path / "key").write_text(base64.b64encode(os.urandom(32)).decode())
    return tmp_path / "key"


def vault_file(sidecar):
    return sidecar.folder / "tlsync.db-vault" / "orders.db"


def read_all(topic, partition=0):
    config = topic.kafka.own_client_config() | {"group.id": "unused", "enable.auto.commit": False}
    start, end = topic.start(partition), topic.end(partition)
    with closing(Consumer(config)) as consumer:
        consumer.assign([TopicPartition(topic.name, partition, start)])
        return consumer.consume(end - start, 30)


def lose(sidecar, topic, count=5):
    topic.send_bytes(*(b"%b %d" % (SECRET, number) for number in range(count)))
    wait_until_held(sidecar, topic)
    topic.delete_records(before=topic.end())
    wait_for_gaps(sidecar)


def refusal(sidecar, topic, *options):
    """What `recover` says, having written nothing."""
    ends = [topic.end(partition) for partition in range(topic.partitions)]
    said = recover(sidecar, *options, status=1)
    assert "Nothing was written" in said
    assert [topic.end(partition) for partition in range(topic.partitions)] == ends
    return said


def test_copies_are_the_originals_byte_for_byte(kafka, new_topic, keeping, key_file):
    topic = new_topic(kafka, partitions=2)
    crm = topic.group("crm")
    crm.commit(0), crm.commit(0, partition=1)
    sidecar = keeping(crm, vault={"key_file": str(key_file)})
    headers = [("twice", b"1"), ("twice", None), ("empty", b"")]
    records = [(b"", b"", headers), (None, None, None), (b"\xff\0", SECRET * 20_000, None)]
    sent_at = int(time.time() - 3600) * 1000
    for key, value, own in records:
        topic.send_bytes(value, key=key, headers=own, partition=1, timestamp=sent_at)
    wait_until_held(sidecar, topic)
    sidecar.kill()
    topic.delete_records(before=2, partition=1)
    sidecar.start()
    wait_for_gaps(sidecar)
    assert "The vault holds all of it" in sidecar.receiver("crm")["detail"]
    assert "is held whole" in run_command(sidecar, "vault", "status")

    exported = run_command(sidecar, "vault", "export", "orders", "--config", sidecar.config_file)
    first, second = map(json.loads, exported.splitlines())
    assert (first["key"], first["headers"][0], first["timestamp"]) == (
        "",
        ["twice", "MQ=="],
        sent_at,
    )
    assert (second["partition"], second["offset"], second["value"]) == (1, 1, None)

    assert "still stopped" in recover(sidecar)
    _, *copies = read_all(topic, 1)
    assert [(c.key(), c.value(), c.headers()[:-1] or None) for c in copies] == records
    name, value = copies[2].headers()[-1]
    assert name == "tlsync-copy-of" and value.startswith(b"offset=2 timestamp=%d " % sent_at)
    assert copies[0].timestamp()[1] > sent_at
    assert (topic.end(0), sidecar.metric("replayed_records_total")) == (0, 3)
    assert "[done] Resume crm" in recover(sidecar, "--resume")

    assert SECRET.decode() not in sidecar.everything_shown()
    assert not any(SECRET in f.read_bytes() for f in sidecar.folder.rglob("*") if f.is_file())
    folder = vault_file(sidecar).parent
    assert {stat.S_IMODE(each.stat().st_mode) for each in folder.iterdir()} == {0o600}
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_it_lets_go_of_what_is_committed_but_not_of_what_a_gap_needs(topic, crm, keeping):
    sidecar = keeping(crm, vault={"keep": "0s"})
    crm.commit(topic.send_bytes(b"a", b"b") + 1)
    topic.send_bytes(b"c")
    wait_until_held(sidecar, topic)
    crm.commit(3)
    sidecar.wait_for_metric("vault_records", 0)

    lose(sidecar, topic)
    crm.commit(topic.send_bytes(b"read on") + 1)
    sidecar.wait_for_metric("gaps_passed", 1)
    sidecar.settle(3)
    assert sidecar.metric("vault_records") == 6
    run_command(sidecar, "ack", "orders", "crm", "--reason", "loaded afresh")
    sidecar.wait_for_metric("vault_records", 0)


def test_a_full_vault_keeps_the_oldest_and_refuses_what_it_lacks(topic, crm, keeping):
    sidecar = keeping(crm, vault={"max_bytes": "256KiB"})
    topic.send_bytes(*(os.urandom(2_000) for _ in range(300)))
    sidecar.wait_for_health("warn", "The vault is full")
    wait_for(lambda: sidecar.metric("vault_uncovered_records"))
    assert sidecar.metric("vault_bytes") <= 300_000
    assert "It lacks" in run_command(sidecar, "vault", "status", status=1)

    topic.delete_records(before=10)
    wait_for_gaps(sidecar)
    topic.delete_records(before=250)
    wait_for_gaps(sidecar, in_vault=False)
    assert "The vault lacks part of the gap" in refusal(sidecar, topic)


def test_a_vault_that_cannot_be_written_says_so_and_catches_up(topic, crm, keeping):
    sidecar = keeping(crm, stop_on_gap=True)
    lose(sidecar, topic)
    resource.prlimit(sidecar.pid, resource.RLIMIT_FSIZE, (3 << 20, resource.RLIM_INFINITY))
    topic.send_bytes(*(os.urandom(500_000) for _ in range(20)))
    sidecar.wait_for_metric("vault_up", 0)
    resource.prlimit(sidecar.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    sidecar.wait_for_metric("vault_up", 1)
    sidecar.wait_for_metric("vault_records", 25)
    recover(sidecar, "--resume")


def test_a_damaged_block_is_never_replayed(topic, crm, keeping):
    sidecar = keeping(crm)
    lose(sidecar, topic)
    with closing(sqlite3.connect(vault_file(sidecar), timeout=30)) as database, database:
        for id, data in database.execute("SELECT * FROM payloads").fetchall():
            damaged = data[:-6] + bytes([data[-6] ^ 1]) + data[-5:]
            database.execute("UPDATE payloads SET data = ? WHERE id = ?", [damaged, id])
    wait_for_gaps(sidecar, in_vault=False)
    assert "of partition 0 is damaged" in refusal(sidecar, topic)


def test_a_changed_key_opens_nothing_and_destroys_nothing(topic, crm, keeping, key_file):
    sidecar, key = keeping(crm, vault={"key_file": str(key_file)}), key_file.read_text()
    lose(sidecar, topic)
    key_file.write_text(key[::-1])
    os.kill(sidecar.pid, signal.SIGHUP)
    sidecar.wait_for_health("warn", "The vault was written with another key")
    assert "another key" in refusal(sidecar, topic)

    key_file.write_bytes(b"\xef\xbb\xbf" + key.encode() + b"\r\n")
    os.kill(sidecar.pid, signal.SIGHUP)
    wait_for_gaps(sidecar)
    recover(sidecar, "--resume")


def test_a_purge_erases_it_and_the_queue_is_read_again(topic, crm, keeping):
    sidecar = keeping(crm)
    lose(sidecar, topic)
    topic.send_bytes(b"queued")
    sidecar.wait_for_metric("vault_records", 6)
    purge = "vault", "purge", "orders", "--config", sidecar.config_file
    assert "Nothing was erased" in run_command(sidecar, *purge, typed="n\n", status=1)
    run_command(sidecar, *purge, "--yes")
    sidecar.wait_for_metric("vault_records", 1)
    wait_for_gaps(sidecar, in_vault=False)
    held = tlsync("vault", "export", "orders", "--all", "--config", sidecar.config_file).stdout
    assert base64.b64decode(json.loads(held)["value"]) == b"queued"


def test_a_topic_that_has_shrunk_is_refused(kafka, new_topic, keeping):
    topic = new_topic(kafka, partitions=2)
    crm = topic.group("crm")
    crm.commit(0), crm.commit(0, partition=1)
    sidecar = keeping(crm)
    for partition in (0, 1):
        topic.send_bytes(b"x" * 5_000, partition=partition)
    wait_until_held(sidecar, topic)
    topic.partitions = 1
    topic.recreate()
    wait_for_gaps(sidecar)
    assert "belong in partition 1" in refusal(sidecar, topic)

    topic.add_partitions(2)
    losses.configure(topic, max_message_bytes=4_000)
    assert "max.message.bytes is 4,000" in refusal(sidecar, topic)
    losses.configure(topic, max_message_bytes=6_000, retention_bytes=1_000)
    assert "retention.bytes is 1,000" in refusal(sidecar, topic)
    losses.configure(topic, retention_bytes=-1)
    recover(sidecar, "--resume")
    assert (topic.end(0), topic.end(1), crm.committed(1)) == (1, 1, 0)


def test_a_group_that_copies_would_harm_is_named(kafka, topic, crm, keeping, new_topic):
    sidecar, stranger = keeping(crm), topic.group("stranger")
    lose(sidecar, topic)
    stranger.commit(5)
    assert f"The group {stranger.name} would get records again" in refusal(sidecar, topic)

    side = new_topic(kafka)
    assert "does not exist" in refusal(sidecar, topic, "--to-topic", "no-such-topic")
    assert "no-such-topic" not in kafka.topics()
    recover(sidecar, "--to-topic", side.name)
    assert (len(read_all(side)), topic.end()) == (5, 5)
    assert sidecar.metric("gaps_open") == 1

    recover(sidecar, "--force", "--resume")
    assert topic.end() == 10


def test_a_receiver_that_needs_each_record_once_is_moved_to_the_copies(topic, crm, keeping):
    sidecar = keeping(crm, idempotent=False)
    topic.send_bytes(b"1", b"2", b"3")
    wait_until_held(sidecar, topic)
    topic.delete_records(before=2)
    wait_for_gaps(sidecar)
    recover(sidecar, "--resume")
    assert [each.value() for each in read_all(topic)] == [b"3", b"1", b"2", b"3"]
    assert crm.committed() == 3
    sidecar.wait_for_only_gap(state="repaired")


def test_writing_takes_the_right_to(secure_kafka, new_topic, keeping):
    topic = new_topic(secure_kafka)
    crm, user = topic.group("crm"), f"reader-of-{topic.name}"
    crm.commit(0)
    secure_kafka.add_user(user)
    secure_kafka.allow(user, "topic", topic.name, "read", "describe")
    secure_kafka.allow(user, "group", crm.name, "describe")
    sidecar = keeping(crm, client=secure_kafka.client_config(user))
    lose(sidecar, topic)
    assert "may not write" in refusal(sidecar, topic)

    config = yaml.safe_load(sidecar.config_file.read_text())
    config["streams"][0]["repair"]["kafka"] = secure_kafka.client_config()
    sidecar.configure(config)
    sidecar.restart()
    recover(sidecar, "--resume")
    assert "admin-secret" not in sidecar.everything_shown()


@pytest.mark.parametrize("idempotent", [True, False])
def test_a_consumer_with_kafkas_default_reset_gets_the_copies(topic, crm, keeping, idempotent):
    """The loss reaches the end of the topic, so nothing stands before the copies."""
    crm.commit(0)
    sidecar = keeping(crm, idempotent=idempotent)
    lose(sidecar, topic)
    recover(sidecar, "--resume")

    assert crm.committed() == topic.start()
    with closing(Consumer(topic.kafka.own_client_config() | {"group.id": crm.name})) as consumer:
        consumer.subscribe([topic.name])
        values = [each.value() for each in consumer.consume(5, 30)]
    assert values == [b"%b %d" % (SECRET, number) for number in range(5)]
    wait_for(lambda: sidecar.receiver("crm")["detail"], equals="Up to date.")
    assert sidecar.health()["status"] == "pass"
