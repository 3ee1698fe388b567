"""A loss has a name in every format, and its plan says how to load it again."""

import pytest

from exporter.features.repair.plan import PlanRecovery
from exporter.model.commands import Acknowledge
from tests.support.changes import BUILDERS, START_MS, canal, debezium
from tests.support.message_topics import MessageTopics
from tlsync import Changeset, toplogic


def watched(tmp_path, format, **settings):
    stream = {"name": "s", "topic": "t", "format": format, "receivers": [{"name": "sink"}]}
    topics = MessageTopics(stream | settings, tmp_path, partitions=2)
    topics.settle()
    return topics


def lose(topics, before, commit=0, partition=0):
    topics.logs["t"][partition].commit = commit
    topics.settle()
    topics.restart()
    topics.logs["t"][partition].start = before
    return topics.settle().receivers[0].gaps[0]


def load_step(topics):
    steps = topics.registry.execute("s", PlanRecovery("sink")).steps
    return next(step for step in steps if step.title.startswith("Load"))


@pytest.mark.parametrize("count", [12, 300])  # A large batch is skimmed.
@pytest.mark.parametrize(
    ("format", "prefix", "first", "last"),
    [
        ("debezium", "public.", "0/16E3603", "0/16E360A"),
        ("goldengate", "", "00000000000000000002", "00000000000000000009"),
        ("dataworks", "shop.", "1620457642589000002", "1620457642589000009"),
    ],
)
def test_offsets_tables_times_and_positions(tmp_path, format, prefix, first, last, count):
    with watched(tmp_path, format) as topics:
        tables = ["orders", "orders", "orders", "items"]
        topics.send("t", *(BUILDERS[format](n, table=tables[n % 4]) for n in range(count)))
        gap = lose(topics, before=10, commit=2)
        assert load_step(topics).title.startswith(f"Load {prefix}orders and {prefix}items again")
    times = gap.lost.first_source_at, gap.lost.last_source_at
    assert times == ((START_MS + 2) / 1000, (START_MS + 9) / 1000)
    assert gap.summary == (
        "Gap (deleted): 8 records were deleted from the topic before they were committed. The"
        f" receiver has come to it. Offsets: 2 to 9 of partition 0. They held 6 rows of"
        f" {prefix}orders and 2 rows of {prefix}items. Source time: 2026-03-02 08:15:04 UTC."
        f" Source position: {first} to {last}."
    )


def test_a_loss_in_pieces_adds_up_until_it_is_acknowledged(tmp_path):
    with watched(tmp_path, "canal") as topics:
        for partition in (0, 1):
            topics.send("t", *(canal(n, rows=3) for n in range(5)), partition=partition)
        lose(topics, before=1), lose(topics, before=2)
        gap = lose(topics, before=3, commit=2, partition=1)
        assert "0 to 1 of partition 0 and 2 of partition 1. They held 9 rows of" in gap.summary

        topics.registry.execute("s", Acknowledge("sink", "me", "loaded"))
        assert lose(topics, before=3).lost.tables == {"shop.orders": 3}
        assert topics.view().receivers[0].ended_gaps[0].lost == gap.lost


@pytest.mark.parametrize("format", ["tlsync", "raw"])
def test_a_chain_and_a_raw_topic_name_their_offsets(tmp_path, format):
    with watched(tmp_path, format) as topics:
        changesets = (Changeset("7", n, n - 1 or -1, START_MS) for n in (1, 2, 3))
        topics.send("t", *map(toplogic.encode, changesets))
        assert " Offsets: 0 to 2 of partition 0." in lose(topics, before=3).summary


def test_where_records_went_unread_the_signal_names_every_table_of_the_topic(tmp_path):
    with watched(tmp_path, "debezium", debezium={"signal_table": "ops.signals"}) as topics:
        topics.send("t", debezium(1, table="items"), debezium(2))
        topics.logs["t"][0].commit = 1
        topics.settle()
        topics.send("t", debezium(3), debezium(4))
        topics.logs["t"][0].start = 4
        (gap,) = topics.settle().receivers[0].gaps
        step = load_step(topics)
    assert (gap.lost.unread, gap.lost.tables) == (2, {"public.orders": 1})
    assert "every table of this topic" in step.detail
    assert step.commands[0].startswith("INSERT INTO ops.signals ")
    assert '["public.orders", "public.items"]' in step.commands[0]


def test_a_tables_name_stays_text_in_the_signal(tmp_path):
    with watched(tmp_path, "debezium") as topics:
        topics.send("t", debezium(1, table="a'); DROP\\ \"b"))
        lose(topics, before=1)
        assert '["public.a....DROP...b"]' in load_step(topics).commands[0]
