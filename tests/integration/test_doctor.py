"""Each risk on a broker that has it, none on a sound cluster, and real retention's headroom."""

import json
import shlex
import sqlite3
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import yaml
from confluent_kafka import Producer
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, NewPartitions

from exporter.features.doctor.checks import CHECKS
from tests.support.alerting import prometheus_config
from tests.support.java import java_command, write_properties
from tests.support.kafka import Kafka, result
from tests.support.monitoring import Prometheus
from tests.support.ports import free_port
from tests.support.process import run
from tests.support.secure_kafka import SecureKafka
from tests.support.sidecar import Sidecar, tlsync
from tests.support.waiting import wait_for

ALL = {check.__name__ for check in CHECKS} - {"transactions"}  # That one is for Debezium.
OF_BROKERS = {"auto_creation", "log_directories", "offset_expiry"}
HOUR = 3600
TOOLS = {
    "kafka-configs.sh": "kafka.admin.ConfigCommand",
    "kafka-acls.sh": "org.apache.kafka.tools.AclCommand",
    "kafka-reassign-partitions.sh": "org.apache.kafka.tools.reassign.ReassignPartitionsCommand",
}


def logs_in(path, kind):
    """The doctor goes by the name of the logs' folder, and pytest's may be anywhere."""

    class Cluster(kind):
        def start(self):
            for node in self.brokers.values():
                with (node.folder / "server.properties").open("a") as properties:
                    properties.write(f"log.dirs={path}\n")
            super().start()

    return Cluster


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faulty")
    with TemporaryDirectory(dir="/tmp") as temporary:
        logs = Path(temporary, "logs")
        logs.symlink_to(folder / "node-1" / "data")
        with logs_in(logs, SecureKafka)(
            folder, properties={"offsets.retention.minutes": 60}
        ) as kafka:
            yield kafka


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    settings = {"auto.create.topics.enable": "false", "min.insync.replicas": 2}
    cluster = logs_in("/proc/self/cwd/data", Kafka)
    with cluster(tmp_path_factory.mktemp("sound"), brokers=3, properties=settings) as kafka:
        yield kafka


@pytest.fixture
def configure(tmp_path):
    def configure(group, *, sent=None, client=None, **stream):
        topic = group.topic
        receiver = {"name": "crm", "group": group.name}
        stream |= {"name": "orders", "topic": topic.name, "receivers": [receiver]}
        if sent is not None:
            sqlite3.connect(tmp_path / "sender.db").close()
            stream["sender"] = {"sql": f"sqlite:///{tmp_path}/sender.db", "query": f"SELECT {sent}"}
        kafka = client or topic.kafka.client_config()
        return {"kafka": kafka, "streams": [stream], "doctor": {"interval": "1s"}}

    return configure


@pytest.fixture
def doctor(tmp_path):
    """Gives the exit status, and the results by check."""

    def doctor(config, *flags):
        (tmp_path / "doctor.yml").write_text(yaml.safe_dump(config))
        done = tlsync("doctor", "--config", tmp_path / "doctor.yml", "--json", *flags)
        assert done.stderr == ""
        (stream,) = json.loads(done.stdout)["streams"]
        return done.returncode, {each["check"]: each for each in stream["results"]}

    return doctor


@pytest.fixture
def paste(tmp_path):
    """Runs printed commands in a shell, with Kafka's own tools."""

    def paste(kafka, commands):
        write_properties(tmp_path / "admin.properties", kafka.java_config())
        tools = [
            f'{name}() {{ {shlex.join(java_command(main))} "$@"; }}' for name, main in TOOLS.items()
        ]
        run("bash", "-ec", "\n".join([*tools, *commands]), cwd=tmp_path)

    return paste


def having(results, verdict):
    return {check for check, each in results.items() if each["verdict"] == verdict}


def risks_of(sidecar):
    return {each.labels["check"]: each.value for each in sidecar.samples("doctor_risk")}


def committed(topic, offset=0):
    group = topic.group("crm")
    group.commit(offset)
    return group


def ago(seconds):
    return int((time.time() - seconds) * 1000)


def test_every_fault_is_found_by_the_command_and_by_a_sidecar(
    faulty, new_topic, configure, doctor, start
):
    settings = {
        "cleanup.policy": "compact,delete",
        "retention.ms": HOUR * 1000,
        "retention.bytes": 10_000,
        "max.message.bytes": 2_000,
        "unclean.leader.election.enable": "true",
    }
    topic = new_topic(faulty, partitions=2, config=settings)
    topic.send_bytes(topic.changeset(7, previous=None), key="7")
    topic.send_bytes(topic.changeset(8, previous=7, body=b" " * 1_600), key="8", partition=1)
    config = configure(committed(topic), sent=9)
    sidecar = start(Sidecar, config)

    status, results = doctor(config)

    assert (status, having(results, "risk")) == (1, ALL - {"rights"})
    assert "1 legacy changeset among the last 2" in results["versions"]["detail"]
    assert "revision 9, but the topic ends at revision 8" in results["sender_ahead"]["detail"]
    without_commands = {check for check in ALL if not results[check]["commands"]}
    assert without_commands == {"partitions", "versions", "rights"}
    wait_for(lambda: risks_of(sidecar), equals=dict.fromkeys(ALL, 1) | {"rights": 0})
    shown = {each["check"]: each for each in sidecar.stream()["checkup"]["results"]}
    assert shown["replication"] == results["replication"]


def test_what_the_acls_hide_is_not_checked_and_the_commands_grant_the_rights(
    faulty, new_topic, configure, doctor, paste
):
    topic = new_topic(faulty)
    topic.send(7, previous=-1)
    group = topic.group("it's $HOME")
    group.commit(0)
    faulty.add_user("watcher")
    config = configure(group, client=faulty.client_config("watcher"))

    status, results = doctor(config)
    assert (status, having(results, "risk"), having(results, "sound")) == (1, {"rights"}, set())
    assert "watcher-secret" not in str(results)

    paste(faulty, results["rights"]["commands"])
    lacks = f"lacks Describe on the group {group.name}."
    results = wait_for(lambda: lacks in str(found := doctor(config)[1]) and found)
    assert "retention_time" in having(results, "not_checked")

    paste(faulty, results["rights"]["commands"])
    wait_for(lambda: having(doctor(config)[1], "not_checked"), equals=OF_BROKERS)


def test_a_sound_cluster_has_no_risk(sound, new_topic, configure, doctor, start):
    topic = new_topic(sound, replicas=[[1, 2, 3]], config={"retention.bytes": 2**34})
    topic.send_chain([7, 8, 9])
    config = configure(committed(topic, 1), sent=9)
    sidecar = start(Sidecar, config)

    status, results = doctor(config)

    assert (status, having(results, "sound")) == (0, ALL)
    wait_for(lambda: risks_of(sidecar), equals=dict.fromkeys(ALL, 0))
    assert sidecar.metric("doctor_unchecked") == 0

    status, results = doctor(config, "--outage", "2w")
    assert (status, having(results, "risk")) == (1, {"retention_time", "offset_expiry"})


def test_toplogics_empty_key_keeps_one_partition_until_more_are_added(
    sound, new_topic, configure, doctor
):
    topic = new_topic(sound, replicas=[[1, 2, 3]] * 2)
    config = configure(committed(topic))

    def send(revision, previous):
        """As Kafka's Java client does, with what the cluster says of the partitions now."""
        producer = Producer(sound.client_config() | {"partitioner": "murmur2_random"})
        producer.produce(topic.name, topic.changeset(revision, previous=previous), key=b"")
        assert producer.flush(30) == 0

    send(7, -1)
    send(8, 7)
    assert doctor(config)[1]["partitions"]["verdict"] == "sound"

    result(sound.admin.create_partitions([NewPartitions(topic.name, 3)]))

    def is_found():
        send(9, 8)  # Again and again, as a broker may not know of the new partition yet.
        return "were probably added" in doctor(config)[1]["partitions"]["detail"]

    wait_for(is_found)


def test_the_commands_fix_a_topic(sound, new_topic, configure, doctor, paste):
    settings = {"retention.ms": 48 * HOUR * 1000, "min.insync.replicas": 1}
    topic = new_topic(sound, config=settings)
    topic.send_bytes(topic.changeset(7, previous=-1), timestamp=ago(30 * HOUR))
    config = configure(committed(topic))

    _, results = doctor(config)
    assert having(results, "risk") == {"retention_time", "replication", "min_in_sync"}
    assert "twice the 30h that crm has been behind" in results["retention_time"]["detail"]

    paste(sound, [command for each in results.values() for command in each["commands"]])
    wait_for(lambda: doctor(config)[0], equals=0)


def test_the_alert_fires_before_retention_deletes_a_record(faulty, new_topic, start):
    by_time = new_topic(faulty, config={"retention.ms": HOUR * 1000})
    by_size = new_topic(faulty, config={"retention.bytes": 4 * 2**20, "segment.bytes": 2**20})
    topics = {"time": by_time, "size": by_size}
    streams = [
        {
            "name": name,
            "topic": topic.name,
            "receivers": [{"name": "crm", "group": committed(topic).name}],
        }
        for name, topic in topics.items()
    ]
    config = {"kafka": faulty.client_config(), "streams": streams, "doctor": {"interval": "1s"}}
    sidecar = start(Sidecar, config)
    prometheus = start(Prometheus, prometheus_config(sidecars=[sidecar.address]))

    def firing():
        alerts = [each["labels"] for each in prometheus.alerts() if each["state"] == "firing"]
        return {each["stream"] for each in alerts if each["alertname"] == "TLSyncRetentionNear"}

    def headroom(stream):
        return sidecar.metric("retention_headroom_seconds", stream=stream)

    def fill(first, last):
        """Each record nearly fills a segment, so it goes as early as Kafka allows."""
        by_size.send_chain(range(first, last + 1), previous=first - 1 or -1, body=b" " * 900_000)

    by_time.send_bytes(by_time.changeset(7, previous=-1), timestamp=ago(HOUR * 2 / 3))
    fill(1, 4)
    wait_for(firing, equals=set(topics), timeout=60)
    assert 0 < headroom("time") <= HOUR / 3 and headroom("size") > 0
    assert by_time.start() == by_size.start() == 0

    fill(5, 5)
    wait_for(lambda: headroom("size"), equals=0)
    assert by_size.start() == 0

    fill(6, 6)
    set_retention(by_time, HOUR / 2)
    for name, topic in topics.items():
        wait_for(topic.start, equals=1)
        sidecar.wait_for_metric("gaps_total", 1, stream=name, cause="deleted")


def set_retention(topic, seconds):
    value = str(int(seconds * 1000))
    entry = ConfigEntry("retention.ms", value, incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", topic.name, incremental_configs=[entry])
    result(topic.kafka.admin.incremental_alter_configs([resource]))


def test_on_the_embedded_broker_only_its_replicas_are_checked_and_nothing_is_logged(start):
    producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = producer.list_topics("DATA_CHANGE", timeout=30).brokers.values()
    flags = ["--bootstrap", f"{broker.host}:{broker.port}"]
    sidecar = start(Sidecar, flags=flags)

    done = tlsync("doctor", *flags)

    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.endswith("1 risk, 10 not checked, 2 sound.\n")
    sidecar.wait_for_metric("doctor_unchecked", 10)
    assert sidecar.metric("doctor_risk", check="replication") == 1
    assert not sidecar.events(level="error") + sidecar.events(level="warning")


def test_a_broker_that_is_away_is_not_called_sound():
    done = tlsync("doctor", "--bootstrap", f"127.0.0.1:{free_port()}")

    assert done.returncode == 2
    assert "cannot be read" in done.stdout and "0 sound" in done.stdout
