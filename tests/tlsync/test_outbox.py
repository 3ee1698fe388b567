import sqlite3
from contextlib import ExitStack, closing

import pytest
from confluent_kafka import Producer

from tests.campaign.worker import Worker
from tests.support.mock_cluster import MockCluster, RecordingSidecar, applied, link_of
from tests.support.waiting import wait_for
from tlsync import Outbox, Relay
from tlsync.outbox import relay as relay_module
from tlsync.report import Resend, SenderAnswer


class Shop:
    def __init__(self, path, stack):
        self.cluster, self.sidecar = MockCluster(), RecordingSidecar(SenderAnswer())
        self._path, self._stack = path, stack
        self.connection = self.connect()
        self.outbox = Outbox(self.connection, "qmark")

    def connect(self, **options):
        connection = sqlite3.connect(self._path, timeout=60, check_same_thread=False, **options)
        return self._stack.enter_context(closing(connection))

    def add(self, *values, key=b"k"):
        with self.connection:
            for value in values:
                self.outbox.add("orders", value, key)

    def relay(self, config=None, **options):
        outbox, config = Outbox(self.connect(), "qmark"), self.cluster.config | (config or {})
        options = {"interval": 0.01} | options
        return RunningRelay(Relay(outbox, "shop", Producer, config, self.sidecar, **options))

    def rows(self):
        return self.connection.execute("SELECT count(*) FROM tlsync_outbox").fetchone()[0]

    def wait_until_reported(self, count):
        def reported():
            return sum(each.revision for each in self.sidecar.reports[-1].chains)

        wait_for(reported, equals=count, ignoring=[IndexError])
        return self.sidecar.reports[-1]

    def values(self):
        return [each.value().decode() for each in applied(self.cluster.records("orders"))]


class RunningRelay(Worker):
    def __init__(self, relay):
        super().__init__()
        self.run, self.ask_to_stop = relay.run, relay.stop


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setattr(relay_module, "REPORT_INTERVAL", 0.02)
    monkeypatch.setattr(relay_module, "RETRY_INTERVAL", 0.02)
    with ExitStack() as stack:
        yield Shop(tmp_path / "shop.db", stack)


def test_only_committed_records_are_sent_and_a_new_relay_goes_on_with_the_chain(shop):
    shop.add("a")
    shop.outbox.add("orders", "rolled back", b"k")
    shop.connection.rollback()
    for value, count in (("b", 2), ("c", 3)):
        with shop.relay():
            shop.add(value)
            shop.wait_until_reported(count)
    records = shop.cluster.records("orders")
    assert [(m.value(), link_of(m).revision) for m in records] == [(b"a", 1), (b"b", 2), (b"c", 3)]


def test_keys_values_and_headers_come_as_the_bare_producer_sends_them(shop):
    config = {"partitioner": "murmur2_random"}
    producer, headers = Producer(shop.cluster.config | config), [("é", b"\xff\0"), ("é", None)]
    with shop.connection:
        for number in range(30):
            record = (None, b"", b"\0\xfe")[number % 3], f"key {number}"
            shop.outbox.add("orders", *record, headers)
            producer.produce("bare", *record, headers=headers)
    with shop.relay(config):
        shop.wait_until_reported(30)
    producer.flush()
    linked, bare = (
        {m.key(): (m.partition(), m.value(), m.headers()[:2]) for m in shop.cluster.records(topic)}
        for topic in ("orders", "bare")
    )
    assert linked == bare


def test_a_resend_gives_the_same_links_and_times_and_is_done_once(shop):
    shop.add(*"abcd")
    with shop.relay():
        (chain,) = shop.wait_until_reported(4).chains
        shop.sidecar.answer = SenderAnswer(resend=Resend("1", {chain.origin: "2"}))
        wait_for(lambda: sum(each.resent == "1" for each in shop.sidecar.reports) > 5)
    links = [link_of(each) for each in shop.cluster.records("orders")]
    assert links[4:] == links[2:4]


def test_it_trims_what_every_receiver_has_and_then_refuses_to_send_that_again(shop):
    shop.add(*"abcd")
    with shop.relay():
        (chain,) = shop.wait_until_reported(4).chains
        shop.sidecar.answer, count = SenderAnswer({chain.origin: "3"}), len(shop.sidecar.reports)
        wait_for(lambda: len(shop.sidecar.reports) > count + 3)
    assert shop.rows() == 4, "They are not an hour old."
    with shop.relay(keep=0):
        wait_for(shop.rows, equals=1)
        shop.sidecar.answer = SenderAnswer(resend=Resend("1", {chain.origin: "2"}))
        refusal = wait_for(lambda: shop.sidecar.reports[-1].refusal)
    assert refusal == f"the outbox has trimmed origin {chain.origin} through revision 3"
    assert len(shop.cluster.records("orders")) == 4


def test_a_record_that_is_refused_holds_up_only_its_partition_and_the_reported_time(shop, caplog):
    shop.add("a", "Secret" * 1_000, "c")
    (added_ms,) = shop.connection.execute(
        "SELECT time_ms FROM tlsync_outbox WHERE id = 2"
    ).fetchone()
    with shop.relay({"message.max.bytes": 1_000}):
        shop.add("other", key=b"other key")
        wait_for(lambda: shop.wait_until_reported(2).stalled_seconds > 0.1)
        assert shop.sidecar.reports[-1].through_ms == added_ms - 1
        with shop.connection:
            shop.connection.execute("UPDATE tlsync_outbox SET record_value = x'62' WHERE id = 2")
        shop.wait_until_reported(4)
    assert [each for each in shop.values() if each != "other"] == ["a", "b", "c"]
    assert "Cannot send revision 2 of shop@outbox-" in caplog.text
    assert "Secret" not in caplog.text


def test_of_two_relays_one_works(shop):
    with shop.relay(), shop.relay():
        for number in range(50):
            shop.add(str(number), key=b"%d" % number)
        shop.wait_until_reported(50)
    assert len(shop.cluster.records("orders")) == len(shop.values()) == 50


def test_a_relay_takes_over_from_one_that_has_died(shop):
    shop.connection.execute("UPDATE tlsync_outbox_relay SET holder = 'dead'")
    shop.add("a")
    with shop.relay(takeover_after=0.2):
        shop.wait_until_reported(1)
    assert shop.values() == ["a"]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (("orders", bytes(990_001)), "990,001 bytes, and max_bytes is 990,000"),
        (("my orders", b""), "a topic's name"),
        (("orders", {"a": 1}), "the value must be bytes"),
        (("orders", b"", None, {"tlsync-origin": "a"}), "written by tlsync"),
        (("orders", b"", None, {1: "a"}), "a header's name"),
    ],
)
def test_a_record_that_would_block_the_outbox_is_refused(shop, record, message):
    with pytest.raises((ValueError, TypeError), match=message):
        shop.outbox.add(*record)
    assert shop.rows() == 0


@pytest.mark.parametrize(
    "setting", ["transactional.id", "enable.idempotence", "delivery.timeout.ms"]
)
def test_settings_that_could_skip_a_record_are_refused(shop, setting):
    with pytest.raises(ValueError, match=f"remove {setting}"):
        shop.relay({setting: "0"})


def test_a_relay_refuses_a_connection_with_autocommit(shop):
    outbox = Outbox(shop.connect(isolation_level=None), "qmark")
    with pytest.raises(ValueError, match="turn autocommit off"):
        Relay(outbox, "shop", Producer, shop.cluster.config).run()
