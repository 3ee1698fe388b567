"""The edges of the checks. tests/integration/test_doctor.py has each one on real brokers."""

import json
import shlex

import pytest

from exporter.features.doctor.checks import run_checks
from exporter.features.doctor.feature import RunChecks
from exporter.features.doctor.kafka import ClusterSetup
from exporter.features.doctor.model import ReceiverFacts, StreamFacts, TopicSetup, Traffic
from exporter.features.doctor.views import CHECK_REPORT, Retention
from exporter.formats import FORMATS
from exporter.model.events import Problem
from exporter.model.records import Record
from exporter.model.settings import StreamSettings
from tests.support.world import with_7_processed
from tlsync import Change, Changeset, Op
from tlsync.change import TransactionRow

DAY = 86400
HIDDEN = Problem("Hidden.")
TOPIC = {
    "cleanup.policy": "delete",
    "retention.ms": str(7 * DAY * 1000),
    "retention.bytes": "-1",
    "min.insync.replicas": "2",
    "unclean.leader.election.enable": "false",
    "max.message.bytes": "1000",
}
BROKER = {
    "auto.create.topics.enable": "false",
    "log.dir": "/tmp/kafka-logs",  # The default, which log.dirs overrides.
    "log.dirs": "/data",
    "offsets.retention.minutes": "10080",
}


def record(origin="a", revision=7, size=100):
    return Record(0, 0, size, Changeset(origin, revision, revision - 1))


def check_report(
    topic=(), brokers=None, replicas=None, format="tlsync", inflow=0.0, marks=None, **traffic
):
    own = {"chained": FORMATS[format].chained, "transaction_topic": marks}
    stream = StreamSettings("orders", "orders", "kafka:9092", format, **own)
    setup = TopicSetup(replicas or {0: [1, 2, 3]}, TOPIC | dict(topic), [], inflow)
    traffic = {"recent": {0: [record()]}, "receivers": [ReceiverFacts("crm", "crm")]} | traffic
    return run_checks(
        StreamFacts(stream, {}, DAY, setup, brokers or {1: BROKER}, Traffic(**traffic)), 0
    )


def result(check, **facts):
    return next((each for each in check_report(**facts).results if each.check == check), None)


@pytest.mark.parametrize(
    ("folders", "verdict"),
    [
        ("/tmp", "risk"),
        ("/data, /var/tmp/kafka/", "risk"),
        ("/data/../tmp/kafka", "risk"),
        ("/dev/shm/kafka", "risk"),
        (r"C:\Users\me\AppData\Local\Temp\kafka", "risk"),
        ("/tmpfiles/kafka", "sound"),
        ("/data/tmp/kafka", "sound"),
        ("logs", "not_checked"),
    ],
)
def test_a_temporary_folder_is_known_by_its_name(folders, verdict):
    brokers = {1: BROKER | {"log.dirs": folders}}
    assert result("log_directories", brokers=brokers).verdict == verdict


def test_moving_the_logs_keeps_the_persistent_folders():
    brokers = {1: BROKER | {"log.dirs": "/data,/tmp/my logs"}}
    _, move, setting = map(shlex.split, result("log_directories", brokers=brokers).commands)
    assert move == ["mv", "/tmp/my logs", "/var/lib/kafka/1-my logs"]
    assert "log.dirs=/data,/var/lib/kafka/1-my logs" in setting


@pytest.mark.parametrize(
    ("other", "verdict"),
    [(BROKER, "not_checked"), (BROKER | {"auto.create.topics.enable": "TRUE"}, "risk")],
)
@pytest.mark.parametrize("hidden", [HIDDEN, {}])
def test_a_hidden_broker_is_neither_sound_nor_hides_a_fault(hidden, other, verdict):
    assert result("auto_creation", brokers={1: hidden, 2: other}).verdict == verdict


def test_retention_deletes_nothing_from_a_topic_that_is_only_compacted():
    topic = {"cleanup.policy": "compact", "retention.ms": "1", "retention.bytes": "1"}
    assert check_report(topic).retention == Retention(None, None)
    assert result("compaction", topic=topic, format="raw") is None


@pytest.mark.parametrize(("inflow", "verdict"), [(1, "sound"), (1.1, "risk"), (0, "not_checked")])
def test_a_size_limit_is_compared_with_the_inflow(inflow, verdict):
    topic = {"retention.bytes": str(228 * DAY)}
    assert result("retention_size", topic=topic, inflow=inflow).verdict == verdict


@pytest.mark.parametrize(
    ("members", "days_kept", "verdict"), [(0, 7, "sound"), (0, 14, "risk"), (1, 14, "sound")]
)
def test_an_empty_groups_commits_must_outlast_its_records(members, days_kept, verdict):
    receivers = [ReceiverFacts("crm", "crm", has_commits=True, members=members)]
    topic = {"retention.ms": str(days_kept * DAY * 1000)}
    assert result("offset_expiry", topic=topic, receivers=receivers).verdict == verdict


@pytest.mark.parametrize(
    ("other", "verdict"), [([record("b")], "sound"), ([record("a", 8)], "risk")]
)
def test_a_keyed_chain_may_have_several_partitions(other, verdict):
    facts = {"replicas": {0: [1], 1: [1]}, "recent": {0: [record("a")], 1: other}}
    assert result("partitions", format="headers", **facts).verdict == verdict


@pytest.mark.parametrize(
    ("recent", "verdict"),
    [
        ({0: [], 1: []}, "sound"),
        ({0: [], 1: [record(), record(revision=8)]}, "sound"),
        ({0: [record()], 1: [record(revision=8)]}, "risk"),
        (HIDDEN, "not_checked"),
    ],
)
def test_toplogic_uses_one_partition_of_several_until_more_are_added(recent, verdict):
    found = result("partitions", replicas={0: [1], 1: [1]}, recent=recent)
    assert found.verdict == verdict
    assert ("were probably added" in found.detail) == (verdict == "risk")


@pytest.mark.parametrize(
    ("format", "effect"), [("tlsync", "keeps only the last"), ("headers", "one with no key")]
)
def test_what_compaction_takes_depends_on_the_keys(format, effect):
    assert effect in result("compaction", topic={"cleanup.policy": "compact"}, format=format).detail


@pytest.mark.parametrize(("largest", "verdict"), [(799, "sound"), (800, "risk")])
@pytest.mark.parametrize("recent", [[], [record()]])
def test_a_large_record_counts_when_it_is_no_longer_recent(recent, largest, verdict):
    assert result("message_size", recent={0: recent}, largest=largest).verdict == verdict


def test_records_of_another_format_show_no_version():
    recent = {0: [Record(0, 0, 10, fault="foreign")]}
    assert result("versions", recent=recent).verdict == "not_checked"


@pytest.mark.parametrize(
    ("facts", "verdict"),
    [
        ({"sent": {"*": 7}, "arrived": {"a": 8}}, "sound"),
        ({"sent": {"*": -1}}, "sound"),
        ({"sent": {"a": 9}, "arrived": {"a": 8, "b": 90}}, "risk"),
        ({"sent": {"*": 9}, "is_unused": True}, "risk"),
        ({"sent": {"*": 9}}, "not_checked"),  # Retention may have emptied the topic.
        ({"sent": {"*": 9}, "arrived": {"a": 8, "b": 90}}, "not_checked"),
        ({"sent": {"*": 9}, "arrived": {"a": 8}, "recent": HIDDEN}, "not_checked"),
        ({"sent": HIDDEN}, "not_checked"),
        ({"sent": {}}, "not_checked"),
    ],
)
def test_a_sender_is_ahead_only_on_evidence(facts, verdict):
    assert result("sender_ahead", **facts).verdict == verdict


def test_only_a_toplogic_sender_that_is_ahead_gets_the_sql_to_send_again():
    facts = {"sent": {"*": 9}, "is_unused": True}
    commands = result("sender_ahead", **facts).commands
    assert [each.split()[0] for each in commands] == ["SELECT", "DELETE", "DELETE"]
    assert result("sender_ahead", format="headers", **facts).commands == ()


def test_new_replicas_join_the_one_that_has_the_data():
    found = result("replication", replicas={0: [5], 1: [5]}, brokers={5: BROKER})
    plan = json.loads(shlex.split(found.commands[0])[1])
    assert [each["replicas"] for each in plan["partitions"]] == [[5, 6, 7], [5, 6, 7]]
    assert "add 2 brokers, with ids from 6 up" in found.remedy


def test_a_sidecar_remembers_a_large_record_that_retention_has_deleted():
    world = with_7_processed(features={"doctor": ()})
    world.kafka.delete_records(1)
    world.settle()
    topic = TopicSetup(HIDDEN, TOPIC | {"max.message.bytes": "120"}, HIDDEN, HIDDEN)
    world.execute(RunChecks(ClusterSetup({"orders": topic}, HIDDEN), {}, DAY, sender=None))
    (found,) = (r for r in CHECK_REPORT.of(world.view()).results if r.check == "message_size")
    assert found.verdict == "risk" and "100 bytes" in found.detail


COUNTED = Change(Op.INSERT, source="shop", transaction=TransactionRow("7", 1))
FLATTENED = Change(Op.INSERT, is_flattened=True)


@pytest.mark.parametrize(
    ("row", "marks", "verdict", "words"),
    [
        (COUNTED, "shop.transaction", "sound", "checked against shop.transaction"),
        (COUNTED, None, "risk", "transaction_topic, by default shop.transaction"),
        (Change(Op.INSERT), None, "risk", "provide.transaction.metadata=true"),
        (Change(Op.INSERT), "shop.transaction", "risk", "provide.transaction.metadata=true"),
        (FLATTENED, "shop.transaction", "risk", "flattened"),
        (None, "shop.transaction", "not_checked", "No recent record"),
    ],
)
def test_whether_debeziums_transactions_are_checked(row, marks, verdict, words):
    found = result("transactions", format="debezium", marks=marks, latest_row=row)
    assert (found.verdict, words in f"{found.detail} {found.remedy}") == (verdict, True)


@pytest.mark.parametrize("row", [None, FLATTENED, Change(Op.INSERT, connector="mongodb")])
def test_transactions_that_could_not_be_checked_are_not_asked_for(row):
    assert result("transactions", format="debezium", latest_row=row) is None


@pytest.mark.parametrize(("lag", "verdict"), [(0, "risk"), (DAY * 1000, "sound")])
def test_compaction_must_spare_rows_until_they_are_counted(lag, verdict):
    topic = {"cleanup.policy": "compact", "min.compaction.lag.ms": str(lag)}
    assert result("compaction", topic=topic, format="debezium", marks="t").verdict == verdict
    assert result("compaction", topic=topic, format="debezium") is None
