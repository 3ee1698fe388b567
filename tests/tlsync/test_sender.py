import csv
import random
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import KafkaError, KafkaException, Producer

from tests.support.manual import VECTORS
from tests.support.mock_cluster import MockCluster, RecordingSidecar, applied, link_of
from tests.support.waiting import wait_for
from tlsync import HeadersFormat, Sender, Sidecar, Unreadable, verdict
from tlsync.headers import replaced_revisions
from tlsync.origins import instance_of
from tlsync.partitioners import PARTITIONERS

KEYS = [random.Random(n).randbytes(n % 23 + 1) for n in range(200)]
IDEMPOTENT = {"enable.idempotence": True}


@pytest.fixture
def cluster():
    return MockCluster()


@pytest.fixture
def producer(cluster):
    return Producer(cluster.config | IDEMPOTENT)


class Unanswered:
    """A producer whose delivery reports the test gives."""

    def __init__(self, producer):
        self.list_topics, self.queued = producer.list_topics, []

    def produce(self, topic, value, key, partition, on_delivery, headers):
        self.queued.append((Report(topic, value, key, partition), on_delivery, dict(headers)))

    def poll(self, timeout):
        return 0

    def flush(self, timeout):
        return 0

    def answer(self, index, error=None, offset=1):
        message, on_delivery, _ = self.queued[index]
        message.offset = lambda: offset
        on_delivery(error and KafkaError(error), message)


class Report:
    def __init__(self, *fields):
        self.topic, self.value, self.key, self.partition = (
            lambda each=each: each for each in fields
        )


@pytest.mark.parametrize("is_told", [False, True])
@pytest.mark.parametrize("partitioner", [name for name in PARTITIONERS if name != "random"])
def test_a_key_goes_where_the_bare_producer_puts_it(cluster, partitioner, is_told):
    config = cluster.config | IDEMPOTENT | {"partitioner": partitioner}
    producer = Producer(config)
    with Sender(producer, "shop", config=config if is_told else None) as sender:
        for key in KEYS:
            producer.produce("bare", b"", key)
            sender.send("linked", b"", key)
    linked = applied(cluster.records("linked"))
    assert len(linked) == len(KEYS)
    assert {m.key(): m.partition() for m in linked} == {
        m.key(): m.partition() for m in cluster.records("bare")
    }
    assert len({link_of(each).origin for each in linked}) <= (4 if is_told else 6)


@pytest.mark.parametrize("partitioner", ["random", "consistent_random", "fnv1a_random"])
def test_empty_keys_and_a_random_partitioner_need_few_origins(cluster, partitioner):
    with Sender(Producer(cluster.config | {"partitioner": partitioner}), "shop") as sender:
        for key in [b"", None] * 50 + KEYS:
            sender.send("orders", b"", key)
    records = applied(cluster.records("orders"))
    assert len(records) == 300
    assert len({link_of(each).origin for each in records}) <= 16


def test_threads_replicas_and_restarts_keep_every_chain_whole(cluster, producer):
    def send(sender, thread):
        for number in range(700):
            sender.send("orders", b"%d" % number, key=f"{thread}-{number % 9}")

    for run in range(2):
        with (
            Sender(producer, "shop") as one,
            Sender(Producer(cluster.config | IDEMPOTENT), "shop") as other,
            ThreadPoolExecutor() as pool,
        ):
            list(pool.map(send, [one, other] * 3, range(6 * run, 6 * run + 6)))
    records, by_key = applied(cluster.records("orders")), {}
    assert len(records) == 2 * 6 * 700
    assert len({instance_of(link_of(each).origin) for each in records}) == 4
    for each in records:
        by_key.setdefault(each.key(), []).append(int(each.value()))
    assert all(values == sorted(values) for values in by_key.values())


def test_a_clock_that_steps_back_changes_only_the_commit_time(cluster, producer, monkeypatch):
    with Sender(producer, "shop", config=IDEMPOTENT) as sender:
        for seconds in (2_000_000_000, 1_000_000_000):
            monkeypatch.setattr(time, "time_ns", lambda s=seconds: s * 10**9)
            sender.send("orders", b"", key=b"k")
    links = [link_of(each) for each in applied(cluster.records("orders"))]
    assert [(each.revision, each.commit_time_ms) for each in links] == [(1, 2e12), (2, 1e12)]


@pytest.mark.parametrize("headers", [{"trace": "7"}, [("a", b"1"), ("a", None)]])
def test_the_users_headers_and_callback_are_kept(cluster, producer, headers):
    errors = []
    with Sender(producer, "shop") as sender:
        sender.send("orders", "é", "ключ", headers, on_delivery=lambda e, m: errors.append(e))
    (record,) = cluster.records("orders")
    expected = [("trace", b"7")] if isinstance(headers, dict) else headers
    assert (record.headers()[:-4], errors) == (expected, [None])
    assert (record.key().decode(), record.value().decode()) == ("ключ", "é")


def test_a_send_that_raises_leaves_no_gap(cluster):
    producer = Producer(cluster.config | IDEMPOTENT | {"message.max.bytes": 1_000})
    with Sender(producer, "shop") as sender:
        for _ in range(2):
            with pytest.raises(KafkaException, match="too large"):
                sender.send("orders", bytes(2_000), b"k")
            with pytest.raises(ValueError, match="tlsync-revision is written by tlsync"):
                sender.send("orders", b"", b"k", {"tlsync-revision": "1"})
            with pytest.raises(TypeError, match="key must be bytes, str or None, and not int"):
                sender.send("orders", b"", 7)
            with pytest.raises(TypeError):
                sender.send("orders", {"a": 1}, b"k")
            sender.send("orders", b"", b"k")
    assert len(applied(cluster.records("orders"))) == 2
    with pytest.raises(RuntimeError, match="closed"):
        sender.send("orders", b"")


@pytest.mark.parametrize("config", [IDEMPOTENT, None])
def test_a_callback_may_send_to_any_topic(cluster, producer, config):
    """The client aborts the process if it is polled, or asked for metadata, inside a callback."""
    is_done = threading.Event()

    def send_more(error, message):
        for key in KEYS * 6:
            sender.send("more", b"", key)
        is_done.set()

    with Sender(producer, "shop", config=config) as sender:
        sender.send("orders", b"", on_delivery=send_more)
        assert is_done.wait(60)
    assert len(applied(cluster.records("more"))) == 1_200


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({}, "could reorder"),
        ({"acks": 1, "max.in.flight": 5}, "could reorder"),
        ({"enable.idempotence": "false"}, "could reorder"),
        (IDEMPOTENT | {"transactional.id": "a"}, "aborted transaction"),
        (IDEMPOTENT | {"delivery.report.only.error": True}, "hides the acknowledgements"),
        (IDEMPOTENT | {"partitioner": "mine"}, "partitioner must be one of"),
    ],
)
def test_unsafe_settings_are_refused(producer, config, message):
    with pytest.raises(ValueError, match=message):
        Sender(producer, "shop", config=config)


@pytest.mark.parametrize(
    "config",
    [{"enable.idempotence": " TRUE"}, {"max.in.flight.requests.per.connection": 1}, {"retries": 0}],
)
def test_settings_that_keep_the_order_are_taken(producer, config):
    assert Sender(producer, "shop", config=config).close() == 0


def test_wrong_arguments_are_named(producer):
    for name in ("", "a@b", "a b", "x" * 201, None):
        with pytest.raises(ValueError, match="name must be"):
            Sender(producer, name)
    with pytest.raises(TypeError, match=r"confluent_kafka\.Producer"):
        Sender({}, "shop")
    with pytest.raises(ValueError, match="needs a token"):
        Sender(producer, "shop", Sidecar("http://127.0.0.1:1"))


def test_a_report_counts_no_record_that_still_waits(producer):
    producer, sidecar = Unanswered(producer), RecordingSidecar()

    def next_report():
        count = len(sidecar.reports)
        wait_for(lambda: len(sidecar.reports) > count + 1)
        return sidecar.reports[-1]

    with Sender(producer, "shop", sidecar, config=IDEMPOTENT, interval=0.01) as sender:
        for _ in range(4):
            sender.send("orders", b"", b"k")
        assert next_report().chains == []
        producer.answer(0)
        producer.answer(2, KafkaError._MSG_TIMED_OUT)
        report = next_report()
        assert [each.revision for each in report.chains] == [1]
        assert report.through_ms == int(producer.queued[1][2]["tlsync-time"]) - 1
        producer.answer(1)
        assert [each.revision for each in next_report().chains] == [3]
        assert next_report().stalled_seconds > 0
    assert (sidecar.reports[-1].closed, sidecar.reports[-1].chains[0].revision) == (True, 4)


def test_a_record_that_is_sent_again_names_all_its_earlier_revisions(producer):
    producer, failures = Unanswered(producer), []
    with Sender(producer, "shop", config=IDEMPOTENT, on_failure=failures.append) as sender:
        sender.send("orders", b"Secret", b"k", {"trace": b"7"})
        sender.send("orders", b"later", b"k")
        for index in (0, 2):
            producer.answer(index, KafkaError._MSG_TIMED_OUT)
            sender.resend(failures[-1])
    message, _, headers = producer.queued[3]
    assert (message.value(), headers["trace"]) == (b"Secret", b"7")
    assert (headers["tlsync-previous"], headers["tlsync-replaces"]) == (b"3", "1,3")
    assert [each.attempts for each in failures] == [1, 2]
    assert "Secret" not in repr(failures)


def test_a_loss_and_a_reordering_are_logged(producer, caplog):
    producer = Unanswered(producer)
    with Sender(producer, "shop", config=IDEMPOTENT) as sender:
        for _ in range(3):
            sender.send("orders", b"Secret", b"k")
        producer.answer(1, offset=10)
        producer.answer(0, offset=11)
        producer.answer(2, KafkaError.MSG_SIZE_TOO_LARGE)
    assert "Set enable.idempotence" in caplog.text
    assert "Revision 3 of shop@" in caplog.text
    assert "Secret" not in caplog.text


def test_a_sidecar_that_never_answers_holds_up_no_record(cluster, producer):
    with socket.create_server(("127.0.0.1", 0)) as server:
        sidecar = Sidecar(f"http://127.0.0.1:{server.getsockname()[1]}", token="t", timeout=600)
        sender = Sender(producer, "shop", sidecar)
        sender.send("orders", b"")
        with server.accept()[0]:
            for key in KEYS * 6:
                sender.send("orders", b"", key)
            assert sender.flush(60) == 0
    assert sender.close() == 0
    assert len(applied(cluster.records("orders"))) == 1_201


@pytest.mark.parametrize("case", list(csv.DictReader(VECTORS.read_text().splitlines())))
def test_the_vectors_of_the_manual(case):
    names = ("origin", "revision", "previous", "time")
    headers = [(f"tlsync-{name}", case[name].encode()) for name in names if case[name]]
    last = int(case["applied"]) if case["applied"] else None
    try:
        link = HeadersFormat().decode(headers, 3)
        found = verdict(last, link.previous, link.revision)
    except Unreadable:
        found = "unreadable"
    assert found == case["verdict"]


@pytest.mark.parametrize("value", [None, b"", b"1,,2", b"9", b"1,x", b"\xff", b"1," * 100 + b"1"])
def test_a_bad_list_of_replaced_revisions_is_unreadable(value):
    assert replaced_revisions(b"3, 8", 9) == [3, 8]
    with pytest.raises(Unreadable, match="tlsync-replaces"):
        replaced_revisions(value, 9)
