"""The sender and the outbox on Apache Kafka, with the programs of the manual."""

import csv
import re
import sqlite3
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
import yaml
from confluent_kafka import Producer

import tlsync
from tests.campaign import library
from tests.campaign.worker import Worker
from tests.support import ROOT, losses
from tests.support.java import classpath, java_command
from tests.support.kafka import Kafka
from tests.support.manual import VECTORS, code_blocks, command_of, environment
from tests.support.mock_cluster import applied, link_of
from tests.support.process import Process, run
from tests.support.sidecar import TLSYNC, TOKEN, Sidecar
from tests.support.waiting import wait_for

PAGE = "your-producer.md"
PRODUCER, CONSUMER, RELAY = 0, 1, 4  # Its blocks of Python.
SENDER_CONFIG, OUTBOX_CONFIG = 0, 1  # Its blocks of YAML.
ORDERS = [(f"customer{number % 20}", str(number)) for number in range(100)]


@pytest.fixture
def from_manual(start):
    """Starts a sidecar with one of the page's configurations, and the guarded receiver."""

    def from_manual(block, topic, **more):
        config, group = yaml.safe_load(code_blocks(PAGE, "yaml")[block]), topic.group("crm")
        (stream,) = config["streams"]
        stream |= {"topic": topic.name, "late_after": "1s", **more}
        stream["receivers"][0]["group"] = group.name
        sidecar = start(Sidecar, config | {"kafka": topic.kafka.client_config()})
        sidecar.settle()
        env = environment(topic.kafka, sidecar)
        return sidecar, start(Process, command_of(PAGE, CONSUMER, group), env=env)

    return from_manual


def orders_of(crm):
    with closing(sqlite3.connect(crm.folder / "crm.db")) as database:
        rows = database.execute("SELECT * FROM orders").fetchall()
    return by_customer((customer.decode(), number.decode()) for customer, number in rows)


def by_customer(orders):
    return sorted(orders, key=lambda order: order[0])


def wait_for_orders(crm, orders, timeout=60):
    expected, ignored = by_customer(orders), [sqlite3.OperationalError]
    wait_for(lambda: orders_of(crm), equals=expected, ignoring=ignored, timeout=timeout)


def feed(command, orders, env=None):
    lines = "".join(f"{customer} {number}\n" for customer, number in orders)
    done = subprocess.run(command, input=lines, text=True, capture_output=True, env=env, timeout=90)
    assert done.returncode == 0, done.stderr


def test_the_guide_proves_a_stream_and_names_its_last_record_when_that_is_lost(
    kafka, new_topic, from_manual
):
    topic = new_topic(kafka, partitions=3, config={"max.message.bytes": "20000"})
    sidecar, crm = from_manual(SENDER_CONFIG, topic, watermark={"disorder": "0s"})
    command, env = command_of(PAGE, PRODUCER, topic.group("crm")), environment(kafka, sidecar)
    for orders in (ORDERS[:98], ORDERS[98:]):
        feed(command, orders, env)
    wait_for_orders(crm, ORDERS)
    sidecar.wait_for_metric("sender_instances", 2, state="ended")
    last_ms = max(link_of(each).commit_time_ms for each in library.read_all(topic))
    wait_for(lambda: (sidecar.metric("watermark_timestamp_seconds") or 0) * 1000 >= last_ms)
    sidecar.wait_for_state("crm", "ok")
    assert sidecar.gaps() == []
    table = run(TLSYNC, "status", "--url", sidecar.url, env=env | {"COLUMNS": "80"})
    origins = re.findall(r"shop@\S+(.*)", table)
    assert len(origins) > 3
    assert all(re.match(r" +(\d+) +\1 ", revisions) for revisions in origins), table
    where = "--bootstrap", kafka.bootstrap, "--topic", topic.name
    run(TLSYNC, "scan", *where, "--group", topic.group("crm").name, "--format", "headers")

    feed(command, [("customer1", "Secret" * 5_000)], env)
    gap = sidecar.wait_for_only_gap(cause="missing", after="-1", through="1")
    assert gap["origin"].startswith("shop@")
    sidecar.wait_for_state("crm", "stopped")
    assert "Secret" not in sidecar.everything_shown()


def test_a_refused_record_that_is_sent_again_stops_no_one(kafka, new_topic, from_manual):
    topic = new_topic(kafka, config={"max.message.bytes": "2000"})
    sidecar, crm = from_manual(SENDER_CONFIG, topic, late_after="5m")
    producer = Producer(kafka.client_config() | {"enable.idempotence": True})
    client, failures = tlsync.Sidecar(sidecar.url, token=TOKEN), []
    orders = [("a", "1"), ("b", "2" * 3_000), ("c", "3")]
    with tlsync.Sender(producer, "shop", client, on_failure=failures.append) as sender:
        for customer, number in orders:
            sender.send(topic.name, number, customer)
            assert sender.flush(60) == 0
        wait_for(lambda: "Gap (missing)" in crm.log)
        losses.configure(topic, max_message_bytes=10_000)
        while failures:  # The broker may take a moment to follow its new limit.
            sender.resend(failures.pop())
            sender.flush(60)
    wait_for_orders(crm, orders)
    sidecar.wait_for_state("crm", "ok")
    assert (sidecar.gaps(), sidecar.metric("stops_total")) == ([], 0)


def test_a_report_for_another_topic_or_cluster_or_with_foreign_origins_is_refused(crm, watch):
    sidecar, path = watch(crm, format="headers"), "/api/v1/senders/report"
    report = yaml.safe_load(code_blocks("headers.md", "json")[0])
    assert sidecar.post(path, report | {"cluster_id": None}).code == 404
    report["topic"] = crm.topic.name
    assert sidecar.post(path, report).code == 404
    report["cluster_id"], (chain,) = crm.topic.kafka.cluster_id, report["chains"]
    assert sidecar.post(path, report, token="wrong").code == 401
    for wrong in ({"origin": "-5"}, {"revision": "9" * 19}, {"partition": -1}):
        assert sidecar.post(path, report | {"chains": [chain | wrong]}).code == 400
    assert sidecar.post(path, report | {"instance": "shop"}).code == 400
    assert sidecar.post(path, report).code == 200
    sidecar.wait_for_metric("sender_instances", 1, state="reporting")


def test_java_and_python_follow_the_same_page(kafka, new_topic, watch, start, tmp_path):
    sources = [*ROOT.glob("examples/java/*.java"), ROOT / "tests/support/Vectors.java"]
    run("javac", "-proc:none", "-cp", classpath(), "-d", tmp_path, *sources)
    cases = csv.DictReader(VECTORS.read_text().splitlines())
    verdicts = run(*java_command("Vectors", VECTORS, classes=[tmp_path])).split()
    assert verdicts == [case["verdict"] for case in cases]

    topic = new_topic(kafka, partitions=3)
    group, arguments = topic.group("crm"), (kafka.bootstrap, topic.name)
    sidecar = watch(group, format="headers", checks_order=True)
    crm = start(Process, java_command("LinkedReceiver", *arguments, group.name, classes=[tmp_path]))
    feed(java_command("LinkedProducer", *arguments, classes=[tmp_path]), ORDERS[:50])
    config = kafka.client_config() | {"enable.idempotence": True, "partitioner": "murmur2_random"}
    with tlsync.Sender(Producer(config), "shop") as sender:
        for customer, number in ORDERS[50:]:
            sender.send(topic.name, number, customer)

    def printed():
        lines = (line.split() for line in crm.log.splitlines())
        return by_customer(tuple(words) for words in lines if words[0].startswith("customer"))

    wait_for(printed, equals=by_customer(ORDERS))
    assert len(applied(library.read_all(topic))) == 100
    sidecar.wait_for_metric("changesets_total", 100)
    assert (sidecar.metric("sender_instances"), sidecar.gaps()) == (2, [])
    topic.send_with_headers([9], previous=8)
    wait_for(lambda: "Gap (MISSING)" in crm.log)


class Shop(Worker):
    """Writes each order to its table and its outbox, and rolls every fifth back."""

    pause = 0.02

    def __init__(self, url, topic, name):
        super().__init__()
        self._connection, self._topic, self._name = psycopg.connect(url), topic, name
        self._outbox, self._count = tlsync.Outbox(self._connection, psycopg.paramstyle), 0

    def step(self):
        self._count += 1
        order = f"{self._name}{self._count % 20}", str(self._count)
        self._connection.execute("INSERT INTO orders (customer, number) VALUES (%s, %s)", order)
        self._outbox.add(self._topic.name, order[1], key=order[0])
        self._connection.commit() if self._count % 5 else self._connection.rollback()


def test_a_wiped_broker_heals_from_the_outbox_with_no_one_acting(
    start, postgres, new_topic, from_manual
):
    kafka, database = start(Kafka, properties={"num.partitions": 3}), f"shop_{uuid.uuid4().hex}"
    topic, url = new_topic(kafka, partitions=3), postgres.url(database, "postgresql")
    postgres.execute(f"CREATE DATABASE {database}")
    postgres.execute(
        "CREATE TABLE orders (id serial, customer text, number text)", database=database
    )
    with ThreadPoolExecutor() as pool:  # Replicas that start together create the tables once.
        shop, other = pool.map(Shop, [url] * 2, [topic] * 2, ["ana", "ben"])
    sidecar, crm = from_manual(OUTBOX_CONFIG, topic)
    env = environment(kafka, sidecar, DATABASE=url)
    relay = start(Process, command_of(PAGE, RELAY, topic.group("crm")), env=env)

    def orders():
        return postgres.execute(
            "SELECT customer, number FROM orders ORDER BY id", database=database
        )

    def wait_for_more_records():
        count = sidecar.metric("changesets_total")
        wait_for(lambda: sidecar.metric("changesets_total") > count + 50)

    with shop, other:
        wait_for(lambda: len(orders_of(crm)) > 50, ignoring=[sqlite3.OperationalError])
        with crm.frozen():
            wait_for_more_records()
            topic.close()
            kafka.wipe()
        wait_for(lambda: sidecar.metric("repairs_total", outcome="repaired"), timeout=180)
        wait_for_more_records()
    wait_for_orders(crm, orders(), timeout=120)
    sidecar.wait_for_state("crm", "ok")
    assert {gap["state"] for gap in sidecar.gaps()} == {"repaired"}
    assert {act["who"] for act in sidecar.stream()["acts"]} == {"automatic repair"}
    assert sidecar.metric("repairs_total") == sidecar.metric("repairs_total", outcome="repaired")

    relay.kill()
    with closing(psycopg.connect(url)) as connection:
        outbox = tlsync.Outbox(connection, psycopg.paramstyle)
        client, config = tlsync.Sidecar(sidecar.url, token=TOKEN), kafka.client_config()
        second = tlsync.Relay(outbox, "shop", Producer, config, client, keep=0, takeover_after=1)
        with ThreadPoolExecutor() as pool:
            ended, count = pool.submit(second.run), "SELECT count(*) FROM tlsync_outbox"
            try:
                wait_for(lambda: postgres.execute(count, database=database), equals=[(0,)])
            finally:
                second.stop()
        ended.result()


def test_killed_senders_and_added_partitions_open_no_gap(kafka, tmp_path):
    """The short form of `make sender-campaign`, which also restarts and loses brokers."""
    _, origins = library.kill_senders(tmp_path, kafka, kills=4)
    assert origins > 7 * 6
