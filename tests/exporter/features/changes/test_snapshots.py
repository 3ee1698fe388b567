"""A connector that has lost its offsets takes a new snapshot, and skips the deletes before it."""

import pytest

from exporter.model.settings import REPORTED_FOR
from tests.support.changes import START_MS, debezium
from tests.support.message_topics import MessageTopics

TOPIC = "shop.public.orders"
HOUR_MS = 3_600_000


def snapshot(*marks, hour=0, table="orders", **source):
    time = START_MS + hour * HOUR_MS
    return [debezium(1, "r", table, time_ms=time, snapshot=mark, **source) for mark in marks]


def streamed(count=1, **source):
    return [debezium(2 + number, **source) for number in range(count)]


FIRST = snapshot("first", "true", "last")


@pytest.fixture
def shop(tmp_path):
    receivers = [{"name": "sink", "stop_on_gap": True}]
    stream = {"name": TOPIC, "topic": TOPIC, "format": "debezium", "receivers": receivers}
    with MessageTopics(stream, tmp_path, partitions=2) as shop:
        shop.settle()
        yield shop


def blind_spots(shop, *values, partition=0):
    for value in values:
        shop.send(TOPIC, value, partition=partition)
    view = shop.settle()
    assert not view.receivers[0].gaps
    return [spot.reason for spot in view.blind_spots]


@pytest.mark.parametrize(
    ("before", "again"),
    [
        pytest.param(FIRST + streamed(), snapshot("true", hour=1), id="after changes"),
        pytest.param(streamed(200), snapshot("true", hour=1), id="after a long run of changes"),
        pytest.param(streamed(), snapshot("true", hour=-1), id="by a clock that is behind"),
        pytest.param(FIRST, snapshot("true", hour=1), id="of a table that never changed"),
        pytest.param(FIRST, snapshot("last", hour=1), id="of its only row"),
        pytest.param(FIRST[:2], snapshot("first", hour=1), id="after one that broke off"),
        pytest.param(
            FIRST[:2], snapshot("first_in_data_collection", hour=1), id="the same, of a later table"
        ),
        pytest.param(
            streamed(connector="mongodb"),
            snapshot("true", hour=1, connector="mongodb"),
            id="with no positions",
        ),
    ],
)
def test_a_new_snapshot_is_a_blind_spot_also_across_a_restart(shop, before, again):
    assert blind_spots(shop, *before) == []
    shop.restart()
    assert blind_spots(shop, *again) == ["new_snapshot"]


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(streamed() + snapshot("incremental", hour=1), id="an incremental snapshot"),
        pytest.param(streamed() + snapshot("first", "last", table="items"), id="a new table"),
        pytest.param(FIRST + streamed() + FIRST, id="the copies of a repair"),
        pytest.param(
            [each for hour in range(3) for each in snapshot("true", hour=hour)],
            id="one snapshot whose rows each have a time",
        ),
    ],
)
def test_these_skip_nothing(shop, values):
    assert blind_spots(shop, *values) == []


def test_a_first_snapshot_may_be_read_after_the_changes_of_another_partition(shop):
    assert blind_spots(shop, *streamed(), partition=1) == []
    assert blind_spots(shop, *snapshot("first", "true", hour=1)) == []


def test_a_long_snapshot_warns_once_and_the_next_one_again(shop):
    blind_spots(shop, *streamed(), *snapshot("first", hour=1))
    assert "a new snapshot began" in shop.view().receivers[0].warnings[0]
    shop.settle(REPORTED_FOR + 1)
    assert blind_spots(shop, *snapshot("true", "last", hour=1)) == []
    assert blind_spots(shop, *snapshot("true", hour=2)) == ["new_snapshot"]
    assert shop.view().blind_spots_total == 2
