"""When a sender is stalled. tests/integration/test_senders.py reads its tables in PostgreSQL."""

import pytest

from exporter.config import Config
from exporter.features.senders.feature import SENDER, RecordProgress, Senders, SenderSettings
from exporter.features.senders.progress import SenderProgress
from exporter.model.events import Problem
from tests.support.world import with_7_processed

AWAY = Problem("The database is away.")


@pytest.fixture
def world():
    return with_7_processed(features={"senders": SenderSettings(stall_after=300)})


def read(world, *answers):
    """One reading after each 100 s. Returns the last failure."""
    for answer in answers:
        world.wait(100)
        world.execute(RecordProgress(world.now, answer))
    return world.view().failure


def test_a_sender_with_work_that_does_not_move_fails_until_it_moves(world):
    assert read(world, *(SenderProgress(7, latest, False) for latest in (8, 9, 10))) is None
    assert "the sender has unsent work" in world.receiver().detail

    failure = read(world, SenderProgress(7, 11, False))
    assert "work for 5m and has sent none: it stands at 7, and has work through 11" in failure
    assert "not marked as paused" in failure and "max.message.bytes" in failure
    assert SENDER.of(world.view()).stalled
    assert world.gaps() == [] and world.receiver().stop is None

    assert read(world, SenderProgress(11, 11, False)) is None
    assert world.receiver().detail == "Up to date."


def test_a_paused_task_is_named(world):
    assert "KafkaProducerTask is paused" in read(world, *[SenderProgress(7, 8, True)] * 4)


@pytest.mark.parametrize(
    "readings",
    [
        pytest.param([SenderProgress(n, 2 * n) for n in range(7, 15)], id="busy"),
        pytest.param([SenderProgress(7, 7)] * 8, id="idle"),
        pytest.param([SenderProgress(7, 7, True)] * 8, id="paused with no work"),
        pytest.param(
            [SenderProgress(7, 7)] * 8 + [SenderProgress(7, 8)] * 2, id="work after silence"
        ),
        pytest.param([SenderProgress(n, 99) for n in (90, 90, 1, 1, 20, 40, 60, 90)], id="resend"),
    ],
)
def test_a_healthy_sender_never_fails(world, readings):
    assert [read(world, each) for each in readings] == [None] * len(readings)
    assert world.view().warnings == []


def test_a_failed_query_is_unknown_and_does_not_restart_the_wait(world):
    assert read(world, SenderProgress(7, 8), AWAY, AWAY, AWAY, AWAY) is None
    (warning,) = world.view().warnings
    assert "unsent work is not known: The database is away." in warning
    assert SENDER.of(world.view()) is None

    assert read(world, SenderProgress(7, 8))


@pytest.mark.parametrize("readings", [[], [SenderProgress(7, 8)]])
def test_a_query_that_hangs_is_unknown(world, readings):
    read(world, *readings)
    assert world.view().warnings == []
    world.wait(600)
    assert world.view().failure is None
    assert "its database has not answered for 10m" in world.view().warnings[0]
    assert SENDER.of(world.view()) is None


def test_the_wait_outlives_a_restart(world):
    read(world, *[SenderProgress(7, 8)] * 4)
    world.restart()
    assert "work for 7m" in read(world, SenderProgress(7, 8))


@pytest.mark.parametrize("step", [-3600, 3600])
def test_a_step_of_the_wall_clock_changes_nothing(world, step):
    read(world, SenderProgress(7, 8))
    world.wall_offset = step
    assert read(world, *[SenderProgress(7, 8)] * 2) is None
    assert read(world, SenderProgress(7, 8))


@pytest.mark.parametrize(
    ("keys", "settings"),
    [
        ({}, SenderSettings(300)),
        ({"stall_after": None}, None),
        ({"query": "SELECT 7"}, None),
        ({"progress_query": "SELECT 7, 8", "stall_after": "1m"}, SenderSettings(60, False)),
    ],
)
def test_toplogics_tables_are_read_unless_a_query_says_that_it_is_another_sender(keys, settings):
    stream = {"name": "orders", "sender": {"sql": "sqlite:///shop.db", **keys}}
    config = Config.model_validate({"kafka": {"bootstrap.servers": "a:1"}, "streams": [stream]})
    assert Senders.settings_for(config, config.streams[0]) == settings
