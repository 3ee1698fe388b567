"""The work for many origins grows with their records and gaps, not with the square of them."""

import cProfile
import pstats

import pytest

from tests.support.world import World


def calls_to_settle(world):
    """Calls are counted rather than timed, so that a busy machine changes nothing."""
    profile = cProfile.Profile()
    profile.runcall(world.settle, rounds=1)
    return pstats.Stats(profile).total_calls


def filled(origins, step, partitions):
    world = World(partitions=partitions)
    for count in range(20):
        for origin in range(origins):
            revision = 1 + step * count
            world.send(revision, revision - 1 or -1, f"{origin}", count % partitions)
    world.settle()
    return world


def committed(origins):
    world = filled(origins, step=1, partitions=3)
    for partition, log in enumerate(world.kafka.partitions):
        world.commit(log.end, partition=partition)
    return world


def deleted(origins):
    world = filled(origins, step=1, partitions=3)
    world.kafka.delete_records(before=origins)
    return world


def with_gaps(origins):
    return filled(origins, step=2, partitions=1)


@pytest.mark.parametrize("scene", [committed, deleted, with_gaps])
def test_ten_times_the_origins_take_no_more_than_about_ten_times_the_work(scene):
    assert calls_to_settle(scene(200)) < 15 * calls_to_settle(scene(20))
