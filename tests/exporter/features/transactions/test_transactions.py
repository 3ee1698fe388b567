"""Rows against the counts of their transactions. integration/test_connect.py has real ones."""

import random
from contextlib import ExitStack

import pytest

from exporter.features.repair.plan import PlanRecovery
from exporter.features.transactions import counts
from exporter.features.transactions.feature import TRANSACTIONS
from exporter.model.commands import Acknowledge
from tests.support.changes import START_MS, debezium, encode, transaction_mark, with_transaction
from tests.support.message_topics import Log, MessageTopics

ORDERS, ITEMS, MARKS = "shop.public.orders", "shop.public.items", "shop.transaction"
LATE = 31


def stream(topic):
    own = {"name": topic, "topic": topic, "format": "debezium"}
    receivers = [{"name": "sink", "stop_on_gap": True}]
    return own | {"debezium": {"transaction_topic": MARKS}, "receivers": receivers}


class Shop(MessageTopics):
    def begin(self, id, partition=0):
        self.send(MARKS, transaction_mark(f"{id}:1"), partition=partition)

    def rows(self, id, *numbers, topic=ORDERS, table="orders", partition=0):
        for number in numbers:
            row = debezium(100 * id + number, table=table)
            self.send(topic, with_transaction(row, f"{id}:{number}", number), partition=partition)

    def end(self, id, partition=0, **rows):
        tables = {f"public.{table}": count for table, count in rows.items()}
        self.send(MARKS, transaction_mark(f"{id}:9", tables, START_MS + id), partition=partition)

    def transaction(self, id, count, lost=()):
        self.begin(id)
        self.rows(id, *(n for n in range(1, count + 1) if n not in lost))
        self.end(id, orders=count)

    def lacking(self, seconds=LATE):
        """The transactions and tables of each open gap."""
        gaps = self.settle(seconds).receivers[0].gaps
        return [(gap.lost.transactions, gap.lost.tables) for gap in gaps]

    def blind_spots(self):
        return [spot.reason for spot in self.view().blind_spots]

    def totals(self):
        return {name: n for name, n in TRANSACTIONS.of(self.view()).totals.items() if n}


@pytest.fixture
def new_shop(tmp_path):
    with ExitStack() as stack:

        def new_shop(topic=ORDERS, *others, started=True, **options):
            shop = Shop(stream(topic), tmp_path, map(stream, others), **options)
            if started:
                shop.settle()
            return stack.enter_context(shop)

        yield new_shop


@pytest.fixture
def shop(new_shop):
    return new_shop()


def test_a_row_that_never_came_is_a_gap_after_late_after_and_stops_the_receiver(shop):
    shop.transaction(1, 3)
    shop.transaction(2, 5, lost=[2, 5])
    assert shop.lacking(25) == []

    assert shop.lacking(6) == [(["2"], {"public.orders": 2})]
    sink = shop.view().receivers[0]
    assert (sink.state, sink.gaps[0].cause, sink.gaps[0].state) == ("stopped", "missing", "ahead")
    assert "2 rows of public.orders in transaction 2 never reached the topic" in sink.detail
    assert shop.totals() == {"complete": 1, "missing": 1}

    shop.logs[ORDERS][0].commit = 6
    assert shop.settle().receivers[0].gaps[0].state == "passed"


def test_its_plan_has_the_signal_and_an_acknowledged_gap_stays_ended(shop):
    shop.transaction(1, 2, lost=[1, 2])
    gap = shop.settle(LATE).receivers[0].gaps[0]

    steps = shop.registry.execute(ORDERS, PlanRecovery("sink")).steps
    (load,) = [step for step in steps if step.title.startswith("Load public.orders again")]
    assert "no lost delete" in load.detail
    assert load.commands == [
        f"INSERT INTO debezium_signal (id, type, data) VALUES ('tlsync-{gap.id}',"
        """ 'execute-snapshot', '{"type": "incremental","""
        """ "data-collections": ["public.orders"]}');"""
    ]

    shop.registry.execute(ORDERS, Acknowledge("sink", "me", "loaded"))
    shop.end(1, orders=2)
    assert shop.lacking() == []
    shop.transaction(2, 2, lost=[1])
    assert shop.lacking() == [(["2"], {"public.orders": 1})]


def test_rows_that_a_restarted_connector_sends_after_all_repair_the_gap(shop):
    shop.transaction(1, 3, lost=[2, 3])
    assert shop.lacking()
    shop.restart()
    shop.rows(1, 2, 3)
    assert shop.lacking(0) == []
    assert [gap.state for gap in shop.view().receivers[0].ended_gaps] == ["repaired"]


def test_copies_do_not_stand_in_for_a_lost_row(shop):
    shop.rows(1, 1, 2, 1, 2)
    shop.end(1, orders=3)
    assert shop.lacking() == [(["1"], {"public.orders": 1})]


@pytest.mark.parametrize("remembered", [100, 2])
def test_the_end_of_a_transaction_that_is_sent_again_in_part_is_no_gap(
    shop, monkeypatch, remembered
):
    monkeypatch.setattr(counts, "REMEMBERED", remembered)
    for id in range(1, 12):
        shop.transaction(id, 3)
    shop.settle()
    shop.rows(1, 3)
    shop.end(1, orders=3)
    assert (shop.lacking(), shop.blind_spots()) == ([], [])


def test_copies_from_the_vault_need_no_end(shop, monkeypatch):
    monkeypatch.setattr(counts, "REMEMBERED", 2)
    for id in range(1, 12):
        shop.transaction(id, 1)
    shop.settle()
    shop.send(ORDERS, with_transaction(debezium(1), "1:1", 1))
    assert (shop.lacking(), shop.view().warnings) == ([], [])


@pytest.mark.parametrize("was_on_before", [False, True])
def test_rows_that_were_read_while_the_check_was_off_are_no_gap(tmp_path, was_on_before):
    logs, now = {}, 1_800_000_000.0
    for id, is_on in enumerate([was_on_before, False, True], 1):
        with Shop(stream(ORDERS) | ({} if is_on else {"debezium": {}}), tmp_path, now=now) as shop:
            shop.logs = logs = shop.logs | {MARKS: [Log()]} | logs
            shop.settle()
            shop.transaction(id, 2)
            assert shop.lacking() == []
            now = shop.now


def test_a_connector_that_counts_again_from_1_leaves_a_blind_spot(shop):
    shop.transaction(1, 5, lost=[4, 5])
    shop.transaction(1, 2)
    assert (shop.lacking(), shop.blind_spots()) == ([], ["uncounted"])


def test_one_transaction_topic_serves_each_tables_stream(new_shop):
    shop = new_shop(ORDERS, ITEMS)
    assert len(shop.registry.streams) == 3
    shop.rows(1, 1, 2)
    shop.rows(1, 2, topic=ITEMS, table="items")
    shop.end(1, orders=2, items=2, unwatched=7)
    assert shop.lacking() == []
    (gap,) = shop.registry.describe()[1].receivers[0].gaps
    assert gap.lost.tables == {"public.items": 1}


def test_a_topic_of_several_tables_checks_those_that_it_has_carried(new_shop):
    shop = new_shop("routed")
    shop.end(1, orders=1, items=1)
    shop.settle()
    shop.tick(-1)  # The row was sent before its END, and is read after it.
    shop.rows(1, 1, topic="routed")
    shop.tick(1)
    assert (shop.lacking(), shop.view().warnings) == ([], [])
    shop.begin(2)
    shop.end(2, orders=1, items=1)
    assert shop.lacking() == [(["2"], {"public.orders": 1})]


def test_no_gap_opens_until_both_topics_are_read_to_their_ends(new_shop):
    shop = new_shop(partitions=2)
    shop.rows(1, 1, partition=1)
    shop.end(1, orders=1)
    for _ in range(5):
        shop.read(MARKS)
        shop.read(ORDERS, partitions=[0])
        shop.tick(LATE)
        assert shop.view().receivers[0].gaps == []
    assert (shop.lacking(), shop.totals()) == ([], {"complete": 1})


def test_rows_are_awaited_while_their_partition_may_refuse_them(shop):
    shop.logs[ORDERS][0].in_sync = 1
    shop.transaction(1, 2, lost=[2])
    assert shop.lacking(600) == []
    shop.logs[ORDERS][0].in_sync = 2
    assert (shop.lacking(20), bool(shop.lacking(20))) == ([], True)


def test_a_first_start_checks_what_the_receiver_has_yet_to_read(new_shop):
    shop = new_shop(started=False)
    shop.transaction(1, 3, lost=[2])
    shop.transaction(2, 3, lost=[2])
    shop.logs[ORDERS][0].commit = 2
    assert shop.lacking() == [(["2"], {"public.orders": 1})]


def test_a_first_start_in_the_middle_of_a_transaction_says_nothing_of_it(new_shop):
    shop = new_shop(started=False)
    shop.begin(1)
    shop.rows(1, 1, 2, 3)
    shop.logs[ORDERS][0].start = shop.logs[ORDERS][0].commit = 2
    shop.settle()
    shop.end(1, orders=3)
    assert (shop.lacking(), shop.blind_spots(), shop.view().warnings) == ([], [], [])
    shop.transaction(2, 2, lost=[1])
    assert shop.lacking() == [(["2"], {"public.orders": 1})]


def unreadable(shop):
    shop.send(ORDERS, b"\0\0\0\0\1Avro")


def deleted(shop):
    shop.rows(2, 1)
    log = shop.logs[ORDERS][0]
    log.start = log.commit = log.end


def compacted(shop):
    shop.logs[ORDERS][0].end += 1


@pytest.mark.parametrize("hide_a_row", [unreadable, deleted, compacted])
def test_a_row_that_the_sidecar_could_not_read_is_a_blind_spot(shop, hide_a_row):
    shop.is_compacted = hide_a_row is compacted
    shop.transaction(1, 1)
    shop.settle()
    shop.begin(2)
    hide_a_row(shop)
    shop.rows(2, 2)
    shop.end(2, orders=2)
    assert (shop.lacking(), "uncounted" in shop.blind_spots()) == ([], True)
    shop.transaction(3, 2, lost=[1])
    assert shop.lacking() == [(["3"], {"public.orders": 1})]


@pytest.mark.parametrize(
    ("row", "words"),
    [(debezium(1), "provide.transaction.metadata"), (encode({"__op": "c"}), "flattened")],
)
def test_rows_that_cannot_be_counted_are_a_warning_and_no_gap(shop, row, words):
    shop.send(ORDERS, row)
    for id in (1, 2):
        shop.transaction(id, 1, lost=[1])
    assert (shop.lacking(), shop.totals()) == ([], {"unchecked": 2})
    assert words in shop.view().warnings[0]


def test_a_transaction_with_no_end_is_a_warning_and_is_checked_whenever_that_comes(shop):
    shop.begin(1)
    shop.rows(1, 1, 3)
    assert shop.lacking(86_400) == []
    (warning,) = shop.view().warnings
    assert warning.startswith("No END has come on shop.transaction for transaction 1,")
    shop.end(1, orders=3)
    assert (shop.lacking(), shop.view().warnings) == ([(["1"], {"public.orders": 1})], [])


def test_transactions_beyond_the_limit_are_unchecked_and_no_gap(shop, monkeypatch):
    monkeypatch.setattr(counts, "MAX_UNENDED", 3)
    for id in range(1, 9):
        shop.transaction(id, 2)
    shop.read(ORDERS)
    assert TRANSACTIONS.of(shop.view()).waiting == 3
    assert (shop.lacking(), shop.totals()) == ([], {"complete": 3, "unchecked": 5})


def test_an_unreadable_mark_is_named(shop):
    shop.send(MARKS, b"Secret")
    (warning,) = shop.settle().warnings
    assert "offset 0 of shop.transaction is no BEGIN and no END (foreign)" in warning


@pytest.mark.parametrize("seed", range(40))
def test_just_the_lost_rows_are_named_whatever_the_order_of_reading_resends_and_kills(
    new_shop, seed
):
    chance, shop = random.Random(seed), new_shop(partitions=3)
    events = []
    for id in range(1, 25):
        count = chance.randint(1, 5)
        events += [
            (id, "begin", 0),
            *((id, "row", n + 1) for n in range(count)),
            (id, "end", count),
        ]
    lost = {each for each in events if each[1] == "row" and chance.random() < 0.03 * (seed % 2)}
    index = 0
    while index < len(events):
        (id, kind, number), partition = events[index], chance.randrange(3)
        is_killed = chance.random() < 0.03
        if kind == "begin":
            shop.begin(id, partition)
        elif kind == "end":
            shop.end(id, partition, orders=number)
        elif events[index] not in lost and not is_killed:
            shop.rows(id, number, partition=partition)
        index = max(0, index - chance.randrange(12)) if is_killed else index + 1
        if chance.random() < 0.3:
            shop.read(chance.choice([ORDERS, MARKS]), chance.randint(1, 4), [partition])
        if chance.random() < 0.1:
            shop.view()
        if chance.random() < 0.02:
            shop.kill()

    found = [(sorted(ids), tables) for ids, tables in shop.lacking()]
    ids = sorted({str(id) for id, _, _ in lost})
    assert found == ([(ids, {"public.orders": len(lost)})] if lost else [])
    assert (shop.blind_spots(), shop.view().warnings) == ([], [])
