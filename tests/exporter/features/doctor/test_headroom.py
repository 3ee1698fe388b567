import math

import pytest

from exporter.features.doctor.feature import Doctor, RunChecks
from exporter.features.doctor.headroom import DELAY_KEPT, RECORD_OVERHEAD
from exporter.features.doctor.kafka import ClusterSetup
from exporter.features.doctor.model import TopicSetup
from exporter.features.doctor.views import CHECK_REPORT, OUTLOOK, Retention
from exporter.model.commands import Resume, Stop
from exporter.model.events import Problem
from tests.support.world import World

SIZE = 100 + RECORD_OVERHEAD
DOCTOR = {"doctor": ()}


def run_checks(world, retention):
    """Give the doctor the topic's retention. With None, its settings cannot be read."""
    settings = hidden = Problem("Hidden.")
    if retention:
        settings = {
            "cleanup.policy": "delete",
            "retention.ms": str(retention.seconds * 1000 if retention.seconds else -1),
            "retention.bytes": str(retention.bytes or -1),
        }
    setup = ClusterSetup(
        topics={"orders": TopicSetup(hidden, settings, hidden, hidden)}, brokers=hidden
    )
    world.execute(RunChecks(setup, {}, outage=60, sender=None))
    assert CHECK_REPORT.of(world.view()).retention == retention


def world_with(seconds=None, records=None, **options):
    world = World(chained=False, features=DOCTOR, **options)
    run_checks(world, Retention(seconds, records and records * SIZE))
    return world


def send(world, count, partition=0):
    for _ in range(count):
        world.kafka.append(partition, world.tick())
    world.settle()


def outlook(world):
    return OUTLOOK.of(world.receiver())


def worst_delay(world):
    return Doctor.part.decode(world.stream.encode()["doctor"]).delays["crm"].seconds


def test_headroom_by_time_is_of_the_oldest_queued_record_and_never_negative():
    world = world_with(seconds=3600)
    assert outlook(world).headroom is None
    send(world, 1)
    world.wait(600)
    send(world, 1)
    assert outlook(world).headroom == pytest.approx(3000, abs=1)
    world.commit(1)
    world.settle()
    assert outlook(world).headroom == pytest.approx(3600, abs=1)
    world.wait(4000, every=500)
    assert outlook(world).headroom == 0


@pytest.mark.parametrize("retention", [None, Retention(None, None)])
def test_unknown_or_unlimited_retention_gives_no_headroom(retention):
    world = World(features=DOCTOR)
    run_checks(world, retention)
    send(world, 1)
    assert outlook(world).headroom is None


def test_headroom_by_size_is_of_the_partition_that_fills_first():
    world = world_with(seconds=86400, records=1000, partitions=2)
    for _ in range(60):
        send(world, 10, partition=0)
        send(world, 5, partition=1)
        world.wait(10)
    assert outlook(world).headroom == pytest.approx(400, rel=0.05)


def test_a_burst_on_an_old_queue_is_not_averaged_away():
    world = world_with(records=1000)
    send(world, 1)
    world.wait(7200, every=5)
    send(world, 499)
    assert outlook(world).headroom == pytest.approx(300, rel=0.05)


def test_one_fresh_record_is_no_high_rate():
    world = world_with(records=1000)
    send(world, 1)
    assert outlook(world).headroom > 3600


def test_with_only_offsets_the_headroom_by_size_is_unknown():
    world = world_with(records=10, tailed=False)
    send(world, 9)
    assert world.receiver().queue.depth == 9
    assert outlook(world).headroom_by_size is None


def test_a_queue_older_than_the_journal_has_no_headroom_by_time():
    world = World(chained=False, committed=False, started=False, features=DOCTOR)
    for _ in range(1500):
        world.kafka.append(0, world.tick(1))
    world.kafka.groups["crm"].members = 0
    world.start()
    world.settle()
    run_checks(world, Retention(1600, None))
    assert world.receiver().queue.depth == 1500
    assert outlook(world).headroom is None


def test_catching_up_counts_what_arrives_meanwhile():
    world = world_with()
    world.wait(60)
    assert outlook(world).catch_up == 0
    send(world, 1000)
    assert (outlook(world).catch_up, outlook(world).is_not_shrinking) == (None, False)
    world.wait(60)
    assert (outlook(world).catch_up, outlook(world).is_not_shrinking) == (math.inf, True)
    for step in range(1, 11):
        send(world, 10)
        world.commit(30 * step)
        world.wait(10)
    assert outlook(world).catch_up == pytest.approx(800 / 2, rel=0.05)


def test_a_queue_that_has_drained_once_is_judged_afresh_when_it_grows_again():
    world = world_with()
    send(world, 1000)
    world.wait(20)
    world.commit(999)
    world.wait(20)
    send(world, 199)
    world.wait(20)
    assert outlook(world).catch_up == math.inf
    for step in range(1, 6):
        world.commit(999 + 20 * step)
        world.wait(10)
    assert outlook(world).catch_up == pytest.approx(100 / 2, rel=0.15)


def test_a_stopped_receiver_does_not_catch_up():
    world = world_with()
    send(world, 1000)
    world.wait(20)
    world.commit(500)
    world.wait(10)
    assert outlook(world).catch_up < 60
    world.execute(Stop("crm", "ana"))
    assert outlook(world).catch_up == math.inf


def test_the_worst_delay_outlives_a_restart_but_not_a_week():
    world = world_with()
    send(world, 1)
    world.wait(600)
    world.commit(1)
    world.wait(60)
    world.restart()
    assert worst_delay(world) == pytest.approx(600, abs=10)
    world.wait(DELAY_KEPT, every=86400)
    assert worst_delay(world) == 0


def catch_up_times(world, arriving, committing, seconds, trailing=0):
    """The figure after each second, with so many records a second."""
    times, start = [], world.kafka.groups["crm"].commits[0]
    for second in range(1, seconds + 1):
        world.commit(max(start, start + committing * (second - 1) - trailing * (second % 3)))
        send(world, arriving)
        world.wait(1)
        times.append(outlook(world).catch_up)
    return times


@pytest.mark.parametrize("rate", [2, 100])
def test_a_receiver_that_keeps_up_is_caught_up_though_its_queue_is_never_empty(rate):
    times = catch_up_times(world_with(), rate, rate, seconds=60, trailing=rate)
    assert set(times[6:]) == {0}


def test_a_record_that_has_just_arrived_is_no_backlog_until_it_stays():
    world = world_with()
    world.wait(60)
    send(world, 1)
    assert outlook(world).catch_up == 0
    world.wait(25, every=1)
    assert outlook(world).catch_up == math.inf


@pytest.mark.parametrize(("committing", "seconds"), [(0, 20), (5, 30), (9, 140)])
def test_a_queue_that_grows_shows(committing, seconds):
    world = world_with()
    catch_up_times(world, 10, 10, seconds=30)
    times = catch_up_times(world, 10, committing, seconds + 20)
    assert set(times[seconds:]) == {math.inf}


def test_an_offset_that_a_repair_has_moved_does_not_show_that_it_keeps_up():
    world = world_with()
    world.execute(Stop("crm", "ana"))
    send(world, 100)
    world.commit(50)
    world.settle()
    world.execute(Resume("crm", "ana"))
    assert outlook(world).catch_up is None
    world.commit(99)
    world.settle()
    assert outlook(world).catch_up == 0
