"""Each way in which a group comes to have no offset in the log, and then goes on by itself."""

import pytest

from exporter.core.progress.out_of_range import METADATA_MAX_AGE
from exporter.model.commands import Acknowledge, RecordReplay
from tests.support.world import World, receiver


def with_one_record_read(partitions=1, **settings):
    crm = receiver(checks_order=False, **settings)
    world = World(crm, partitions=partitions, chained=False, format="raw")
    world.commit(send(world))
    world.settle()
    return world


def send(world, count=1, partition=0):
    """Returns the log's end."""
    return [world.kafka.append(partition, world.tick()) for _ in range(count)][-1] + 1


def commit_end(world, partition=0):
    world.kafka.groups["crm"].members = 1
    world.commit(world.kafka.partitions[partition].end, partition=partition)
    world.settle()


def leave(world):
    world.kafka.groups["crm"].members = 0
    world.settle()


def skip_warnings(world):
    return [each for each in world.blind_spots() if each in ("out_of_range", "after_loss")]


def lose_the_first_of_three(world):
    end = send(world, 3)
    world.settle()
    world.kafka.delete_records(before=end - 2)
    world.settle()


def recreate(world):
    world.kafka.recreate()
    send(world)
    world.settle()


def expire_offset(world):
    leave(world)
    world.kafka.groups["crm"].commits.clear()
    send(world)
    world.settle()


def delete_marker_and_leave(world):
    world.kafka.append_marker()
    world.settle()
    world.kafka.delete_records(before=2)
    leave(world)
    send(world)
    world.settle()


def add_partition(world, empty_for=0):
    world.kafka.add_partition()
    world.settle()
    world.wait(empty_for)
    send(world, partition=1)
    world.settle()


WAYS = {
    lose_the_first_of_three: "after_loss",
    recreate: "out_of_range",
    expire_offset: "out_of_range",
    delete_marker_and_leave: "out_of_range",
    add_partition: "out_of_range",
}


@pytest.mark.parametrize(("way", "reason"), WAYS.items())
@pytest.mark.parametrize("restarts", [False, True])
def test_its_next_commit_is_a_blind_spot(way, reason, restarts):
    world = with_one_record_read()
    way(world)
    if restarts:
        world.restart()
    commit_end(world, partition=len(world.kafka.partitions) - 1)
    assert skip_warnings(world) == [reason]


@pytest.mark.parametrize("way", WAYS)
def test_one_that_resets_to_the_earliest_has_no_warning(way):
    world = with_one_record_read(resets_to_latest=False)
    way(world)
    assert "auto.offset.reset" not in str(world.receiver().warnings)
    commit_end(world, partition=len(world.kafka.partitions) - 1)
    assert skip_warnings(world) == []


def test_an_expired_offset_is_warned_of_before_the_queue_is_skipped():
    world = with_one_record_read()
    expire_offset(world)
    assert "it would skip its queue" in world.receiver().warnings[0]


def test_members_skip_nothing_of_a_recreated_topic_that_is_empty():
    world = with_one_record_read()
    world.kafka.recreate()
    world.settle()
    send(world)
    commit_end(world)
    assert skip_warnings(world) == []


def test_members_have_found_an_added_partition_once_their_metadata_is_renewed():
    world = with_one_record_read()
    add_partition(world, empty_for=METADATA_MAX_AGE + 10)
    commit_end(world, partition=1)
    assert world.blind_spots() == []


def test_a_restart_of_its_members_leaves_no_doubt_about_an_idle_partition():
    world = with_one_record_read(partitions=2)
    leave(world)
    world.kafka.groups["crm"].members = 1
    world.settle()
    send(world, partition=1)
    commit_end(world, partition=1)
    assert world.blind_spots() == []


def replay(world):
    world.execute(RecordReplay("crm", world.stream.snapshot.receivers["crm"].lost_ranges))
    world.settle()


def test_a_replay_covers_the_skipped_records_and_an_acknowledgement_does_not():
    world = with_one_record_read(idempotent=True)
    lose_the_first_of_three(world)
    commit_end(world)
    replay(world)
    assert skip_warnings(world) == []

    lose_the_first_of_three(world)
    commit_end(world)
    world.execute(Acknowledge("crm", "ann", "entered by hand"))
    world.settle()
    assert skip_warnings(world) == ["after_loss"]

    lose_the_first_of_three(world)
    replay(world)
    assert skip_warnings(world) == ["after_loss"]
