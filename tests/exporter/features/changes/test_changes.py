"""Messages go through a format into a stream, which is restarted after each batch."""

import random
from collections import Counter
from functools import partial

import pytest

from exporter.config import StreamConfig
from exporter.core.log.journal import BLOCK_RECORDS, MemoryBlocks
from exporter.features.changes import order, state
from exporter.features.changes.feature import CHANGES
from exporter.features.changes.state import PART
from exporter.features.watermarks.feature import LATE_CHANGES
from exporter.formats import FORMATS, detect_format
from exporter.model.clock import Instant
from exporter.model.events import Batch, OffsetPoll, PartitionOffsets
from exporter.model.records import Records
from exporter.model.settings import StreamSettings
from exporter.runtime.wiring import StreamSpec
from tests.support.changes import (
    BUILDERS,
    START_MS,
    data_stream_record,
    dataworks,
    dataworks_heartbeat,
    debezium,
    debezium_heartbeat,
    encode,
    goldengate,
    object_metadata,
    row,
)
from tests.support.message import Message
from tests.support.stored_streams import StoredStreams
from tests.support.world import open_stream
from tlsync import Changeset, HeadersFormat, toplogic
from tlsync import goldengate as data_streams

each_format = pytest.mark.parametrize("format", BUILDERS)


class StreamUnderTest:
    def __init__(self, format, *, start=0, **settings):
        self.format = FORMATS[format](StreamConfig(name="s", format=format, **settings))
        settings = StreamSettings("s", format=format, chained=self.format.chained)
        self.spec, self.blocks = StreamSpec(settings, {"changes": ()}), MemoryBlocks()
        self.stream, self.now = open_stream(self.spec, 0, None, self.blocks), 0
        self.make_topic("first", start)

    def make_topic(self, id, start=0):
        self.topic_id, self.start, self.ends = id, start, dict.fromkeys(range(3), start)
        self.poll()

    def poll(self):
        self.now += 1
        bounds = {p: PartitionOffsets(self.start, self.start, end) for p, end in self.ends.items()}
        self.stream.apply(OffsetPoll(self.now, self.now, bounds, topic_id=self.topic_id))

    def send(self, *values, partition=0, headers=None):
        """Returns their records, as the journal has them."""
        self.now += 1
        first, end = self.ends[partition], self.ends[partition] + len(values)
        messages = [Message(value, headers, first + n) for n, value in enumerate(values)]
        records, *facts, _ = self.format.read(messages)
        place = self.stream.tail_plan.id, partition, records, end, self.now
        self.stream.apply(Batch(*place, *facts, detect_format(messages, records)))
        self.ends[partition] = end
        self.stream = open_stream(self.spec, self.now, self.stream.encode(), self.blocks)
        self.poll()
        self.confirm_journal()
        return list(self.stream.journal.records(partition, first, end))

    def confirm_journal(self):
        """After a restart, the tail reads each partition's last record again."""
        plan, journal = self.stream.tail_plan, self.stream.journal
        for partition, end in plan.new_from.items():
            again = Records.of(journal.records(partition, plan.read_from[partition], end))
            self.stream.apply(Batch(plan.id, partition, again, end, self.now))

    @property
    def saved(self):
        return PART.decode(self.stream.encode()[PART.name])

    @property
    def view(self):
        return self.stream.describe(Instant(self.now))

    @property
    def verdicts(self):
        """Duplicates and disorder."""
        return self.view.duplicates, sum(each.disorder for each in CHANGES.of(self.view).tables)

    @property
    def schema_changes(self):
        return sum(each.schema_changes for each in CHANGES.of(self.view).tables)

    @property
    def loading(self):
        return {each.table: each.loading for each in CHANGES.of(self.view).tables}


@pytest.mark.parametrize(
    ("positions", "verdicts"),
    [
        ([1, 50, 51, 9000], (0, 0)),
        ([1, 2, 2, 3], (1, 0)),
        ([1, 2, 3, 2, 3, 4], (2, 0)),
        ([1, 3, 2, 4], (0, 1)),
        ([3, 2], (0, 1)),
        ([1, 3, 2, 2], (1, 1)),
    ],
)
@pytest.mark.parametrize("together", [True, False])
@each_format
def test_duplicates_and_late_events(format, together, positions, verdicts):
    stream, values = StreamUnderTest(format), list(map(BUILDERS[format], positions))
    for batch in [values] if together else [[value] for value in values]:
        stream.send(*batch)
    assert stream.verdicts == verdicts
    assert stream.view.changesets == len(positions)


@each_format
def test_events_that_share_a_position_are_not_duplicates(format):
    stream = StreamUnderTest(format)
    values = [BUILDERS[format](7, image=row(number)) for number in range(5)]
    stream.send(*values)
    assert stream.verdicts == (0, 0)
    assert [record.repeated for record in stream.send(values[2], BUILDERS[format](8))] == [1, 0]


@pytest.mark.parametrize("size", [3, BLOCK_RECORDS])  # The copies extend a block, or begin one.
def test_duplicates_are_marked_in_the_saved_journal_and_are_no_late_changes(tmp_path, size):
    config = {"name": "s", "format": "debezium", "watermark": {"disorder": "0s"}}
    format = FORMATS["debezium"](StreamConfig(**config))

    def send(first, positions):
        messages = [Message(debezium(each), at_offset=n) for n, each in enumerate(positions, first)]
        records, *facts, _ = format.read(messages)
        place = sidecar.registry.streams["s"].tail_plan.id, 0, records, first + len(records)
        sidecar.apply("s", Batch(*place, sidecar.tick(), *facts))

    def marked():
        records = sidecar.registry.streams["s"].journal.records(0, 0, size + 3)
        return [record.offset for record in records if record.repeated]

    with StoredStreams(config, tmp_path) as sidecar:
        sidecar.apply("s", OffsetPoll(sidecar.now, sidecar.now, {0: PartitionOffsets(0, 0, 0)}))
        send(0, range(1, size + 1))
        sidecar.view()  # Saves the first block.
        send(size, [size - 1, size, size + 1])
        assert marked() == [size, size + 1]
        sidecar.restart()
        assert marked() == [size, size + 1]
        assert (sidecar.view().duplicates, LATE_CHANGES.of(sidecar.view())) == (2, 0)


@each_format
def test_tables_and_partitions_have_their_own_order(format):
    stream, build = StreamUnderTest(format), BUILDERS[format]
    stream.send(build(9), build(5, table="other"))
    stream.send(build(3), partition=1)
    assert stream.verdicts == (0, 0)


def test_sources_have_their_own_order_and_columns():
    stream = StreamUnderTest("debezium")
    for position in (9, 10):
        stream.send(debezium(position), debezium(position - 5, name="west", image={"id": 1}))
    assert (stream.verdicts, stream.schema_changes) == ((0, 0), 0)


@each_format
def test_a_restart_may_go_further_back_than_is_remembered(format, monkeypatch):
    monkeypatch.setattr(order, "REMEMBERED", 20)
    stream, values = StreamUnderTest(format), list(map(BUILDERS[format], range(1, 302)))
    for sent in (values[:300], values[50:]):
        for first in range(0, len(sent), 25):
            stream.send(*sent[first : first + 25])
    assert stream.verdicts == (250, 0)
    remembered = stream.saved.order
    assert len(remembered.recent | remembered.older) < 100


@each_format
def test_a_restart_may_go_back_before_the_sidecar_began(format):
    stream = StreamUnderTest(format, start=5_000)
    stream.send(*map(BUILDERS[format], [8, 9, 6, 7, 8, 9, 10]))
    assert stream.verdicts == (4, 0)


@each_format
def test_positions_that_start_over_count_as_disorder_once(format):
    stream, build = StreamUnderTest(format, start=5_000), BUILDERS[format]
    stream.send(build(900), *(build(n, time_ms=START_MS + 5_000 + n) for n in (1, 2, 3)))
    assert stream.verdicts == (0, 1)


@each_format
def test_positions_survive_a_recreated_topic(format):
    stream, build = StreamUnderTest(format), BUILDERS[format]
    stream.send(build(1), build(2))
    stream.make_topic("second")
    stream.send(build(2), build(3, image=row(3, city="Bonn")))
    assert (stream.verdicts, stream.schema_changes) == ((1, 0), 1)


@pytest.mark.parametrize("seed", range(8))
@each_format
def test_any_batches_of_a_stream_with_restarts_give_the_true_counts(format, seed, monkeypatch):
    monkeypatch.setattr(order, "REMEMBERED", 100)
    chance, build = random.Random(seed), BUILDERS[format]
    log, position = [], 0
    for number in range(900):
        position += chance.choice([1, 1, 40] if seed % 2 else [0, 1, 1, 40])
        image = row(number, city="Bonn") if number >= 450 else row(number)
        value = build(position + 1, table=chance.choice("ab"), image=image)
        log.append((chance.randrange(3) if seed > 1 else 0, value))
    stops = sorted(chance.sample(range(1, 900), 3))
    restarts = [chance.randrange(stop) for stop in stops]
    sent = [each for a, b in zip([0, *restarts], [*stops, 900], strict=True) for each in log[a:b]]
    queues = {p: [value for partition, value in sent if partition == p] for p in range(3)}

    stream = StreamUnderTest(format)
    while waiting := [partition for partition, queue in queues.items() if queue]:
        partition, size = chance.choice(waiting), chance.choice([1, 7, 100, 300])
        stream.send(*queues[partition][:size], partition=partition)
        del queues[partition][:size]

    assert (stream.verdicts, stream.schema_changes) == ((len(sent) - len(log), 0), 2)
    assert sum(each.bytes for each in stream.view.operations) == sum(len(v) for _, v in sent)


def test_oracle_is_ordered_by_its_commits():
    stream = StreamUnderTest("debezium")
    places = [("20", "21"), ("10", "30"), ("25", "30")]
    values = [debezium(1, connector="oracle", scn=scn, commit_scn=end) for scn, end in places]
    stream.send(*values, values[1])
    assert stream.verdicts == (1, 0)


def test_mysql_is_ordered_by_file_position_and_row():
    stream = StreamUnderTest("debezium")
    places = [("b.999999", 900, 0), ("b.999999", 900, 1), ("b.1000000", 4, 0), ("b.999999", 950, 0)]
    stream.send(*(debezium(1, connector="mysql", file=f, pos=p, row=r) for f, p, r in places))
    assert stream.verdicts == (0, 1)


def test_an_opaque_position_is_only_compared_for_equality():
    stream = StreamUnderTest("goldengate")
    records = stream.send(*(encode(data_stream_record(pos)) for pos in ("9", "3", "z", "3")))
    assert stream.verdicts == (1, 0)
    assert records[2].position_hash == data_streams.mark("z")


@each_format
def test_a_partition_that_lags_shows_no_second_change_of_columns(format):
    stream, build = StreamUnderTest(format), BUILDERS[format]
    stream.send(build(1), build(5, image=row(5, city="Bonn")))
    stream.send(build(2), build(6, image=row(6, city=None)), partition=1)
    assert stream.schema_changes == 1
    stream.send(build(7), build(8, image=row(8, city="Bonn")), build(9))
    assert stream.schema_changes == 4


@each_format
def test_one_time_in_the_future_hides_no_later_change_of_columns(format):
    stream, build = StreamUnderTest(format), BUILDERS[format]
    stream.send(build(1, time_ms=2 * START_MS), build(2, image=row(2, city="Bonn")))
    assert stream.schema_changes == 1


@pytest.mark.parametrize("rows_first", [False, True])
def test_a_statement_and_its_new_columns_are_one_change(rows_first):
    stream = StreamUnderTest("dataworks")
    stream.send(dataworks(1))
    batches = [(0, dataworks(2, "ALTER")), (1, dataworks(3, image=row(3, city="Bonn")))]
    for partition, value in [*batches[:: -1 if rows_first else 1], (2, dataworks(2, "ALTER"))]:
        stream.send(value, partition=partition)
    assert (stream.verdicts, stream.schema_changes) == ((0, 0), 1)


def test_the_same_metadata_again_is_no_change():
    stream = StreamUnderTest("goldengate")
    old, new = encode(object_metadata("ID")), encode(object_metadata("ID", "CITY"))
    stream.send(old, encode(data_stream_record("a")), old)
    assert stream.schema_changes == 0
    stream.send(encode(data_stream_record("b", "DDL")), new, new)
    assert stream.schema_changes == 1
    stream.send(old)
    assert (stream.schema_changes, stream.view.changesets) == (2, 2)


@pytest.mark.parametrize(("whole_inserts", "count"), [(True, 1), (False, 0)])
def test_the_handlers_updates_may_hold_only_some_columns(whole_inserts, count):
    stream = StreamUnderTest("goldengate", goldengate={"whole_inserts": whole_inserts})
    stream.send(goldengate(1), goldengate(2, "U", image={"id": 1}), goldengate(3, image={"a": 1}))
    assert stream.schema_changes == count


def test_a_first_load_runs_until_its_last_row():
    stream = StreamUnderTest("debezium")
    records = stream.send(*(debezium(1, "r", table) for table in "aabc"), debezium(1, table="d"))
    assert [record.source_ms for record in records] == [None] * 4 + [START_MS + 1]
    assert stream.loading == dict.fromkeys(["public.a", "public.b", "public.c"], True) | {
        "public.d": None
    }
    stream.send(debezium(1, "r", "a", snapshot="last_in_data_collection"))
    assert list(stream.loading.values()) == [False, True, True, None]
    stream.send(debezium(1, "r", "c", snapshot="last"))
    stream.send(debezium(1, "r", "b"), debezium(1, "r", "e", snapshot="incremental"), partition=1)
    assert list(stream.loading.values()) == [False, False, False, None, None]
    assert stream.verdicts == (0, 0)


@pytest.mark.parametrize(
    ("format", "value", "source_ms"),
    [
        ("dataworks", dataworks_heartbeat(), START_MS),
        ("dataworks", dataworks(1, "TRANSACTION_END"), None),
        ("debezium", debezium_heartbeat(), None),
        ("debezium", None, None),
        ("goldengate", encode({"op_type": "STREAM_METADATA"}), None),
    ],
)
def test_an_event_that_is_not_a_row_change_is_neither_counted_nor_unreadable(
    format, value, source_ms
):
    stream = StreamUnderTest(format)
    assert [(r.is_change, r.source_ms) for r in stream.send(value)] == [(False, source_ms)]
    view = stream.view
    assert (view.changesets, view.invalid, view.operations, CHANGES.of(view).tables) == (
        0,
        {},
        [],
        [],
    )


@each_format
def test_a_bad_record_does_not_affect_others(format):
    stream, values = StreamUnderTest(format), list(map(BUILDERS[format], range(1, 101)))
    records = stream.send(*values[:50], values[0][:-9], b"{}", None, *values[50:])
    assert stream.view.invalid == {"truncated": 1, "foreign": 1}
    assert [(each.op, each.count) for each in stream.view.operations] == [("insert", 100)]
    assert [r.source_ms - START_MS for r in records if r.source_ms] == list(range(1, 101))


def test_many_tables_are_capped_and_still_counted(monkeypatch):
    monkeypatch.setattr(state, "MAX_TABLE_LABELS", 5)
    monkeypatch.setattr(state, "MAX_TABLES", 20)
    monkeypatch.setattr(order, "MAX_TABLE_PARTITIONS", 20)
    stream = StreamUnderTest("goldengate")
    stream.send(*(goldengate(pos, table=f"T{n}") for n in range(100) for pos in (2, 1)))
    disorder = Counter({each.table: each.disorder for each in CHANGES.of(stream.view).tables})
    assert (len(disorder), disorder["_other"], disorder.total()) == (6, 95, 100)
    assert len(stream.saved.tables) <= 20 >= len(stream.saved.order.table_partitions)


SAMPLES = {name: (build(1), None) for name, build in BUILDERS.items()} | {
    "tlsync": (toplogic.encode(Changeset("1", 1, -1, START_MS)), None),
    "headers": (b"anything", HeadersFormat().encode(Changeset("1", 1, -1))),
}


@pytest.mark.parametrize(("format", "actual"), [(a, b) for a in SAMPLES for b in SAMPLES if a != b])
def test_another_format_is_detected_until_a_readable_record_comes(format, actual):
    stream = StreamUnderTest(format)
    value, headers = SAMPLES[actual]
    stream.send(value, headers=headers)
    stream.send(None)
    stream.now += 86_400
    assert any(
        f"set to {format}, but its records look like {actual}." in each
        for each in stream.view.warnings
    )
    stream.send(SAMPLES[format][0], headers=SAMPLES[format][1])
    assert CHANGES.of(stream.view).looks_like is None


def mixed(format, chance):
    """Mostly in order, with split updates, other columns, and now and then a fault."""
    build, values, position = BUILDERS[format], [], 0
    insert, *halves = {
        "goldengate": "IDI",
        "dataworks": ("INSERT", "UPDATE_BEFOR", "UPDATE_AFTER"),
        "debezium": "cdc",
    }[format]
    if format == "debezium":
        build = partial(build, connector=chance.choice(["postgresql", "mysql", "oracle"]))
    for number in range(700):
        position += 10
        image = row(number, city="Bonn") if number > 400 else row(number)
        send = partial(build, table=chance.choice("abc"), image=image)
        ops = halves if chance.random() < 0.3 else [insert]
        values += [send(position, op) for op in ops]
        if chance.random() < 0.01:
            odd = [[None], [b"{"], values[-1:], values[-200:], [send(max(position - 95, 1))]]
            values += chance.choice(odd)
    return values


@pytest.mark.parametrize("seed", range(10))
@each_format
def test_reading_in_runs_gives_what_decoding_each_event_does(format, seed, monkeypatch):
    values = mixed(format, random.Random(seed))

    def outcome():
        stream = StreamUnderTest(format, goldengate={"zone": "Asia/Shanghai"})
        records = [stream.send(*values[n : n + 150]) for n in range(0, len(values), 150)]
        view = stream.view
        return records, view.duplicates, set(view.operations), set(CHANGES.of(view).tables)

    in_runs = outcome()
    monkeypatch.setattr("exporter.formats.changes.MIN_SKIMMED_BATCH", 10**6)
    assert in_runs == outcome()


@each_format
def test_of_a_long_run_only_the_ends_reach_the_ledger_decoded(format):
    messages = [Message(BUILDERS[format](n + 1), at_offset=n) for n in range(200)]
    first, run, last = filter(None, StreamUnderTest(format).format.read(messages).changes)
    assert (first.position < run.positions[0] < last.position, len(run.indexes)) == (True, 198)


@pytest.mark.parametrize("rows", [2, 50])  # A large batch is skimmed.
def test_rows_that_count_again_in_a_compressed_mysql_transaction_are_no_copies(rows):
    stream = StreamUnderTest("debezium")
    events = [debezium(9, connector="mysql", row=n % rows, image=row(n)) for n in range(2 * rows)]
    stream.send(*events)
    assert stream.verdicts == (0, 0)
    stream.send(*events)
    assert stream.verdicts == (2 * rows, 0)
