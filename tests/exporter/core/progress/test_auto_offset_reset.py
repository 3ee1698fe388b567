"""Each way in which a group comes to have no offset in the log, and then goes on by itself."""

import pytest

from exporter.core.progress.out_of_range import TAKES_PARTITION_WITHIN
from exporter.model.commands import Acknowledge
from exporter.model.events import JournalLost, Member, Membership
from tests.support.world import World, receiver


def with_one_record_read(partitions=1, **settings):
    crm = receiver(checks_order=False, **settings)
    world = World(crm, partitions=partitions, chained=False, format="raw", committed=False)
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
    return world.blind_spots().count("out_of_range")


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


def delete_marker(world):
    world.kafka.append_marker()
    world.settle()
    world.kafka.delete_records(before=2)
    world.settle()


def delete_marker_and_leave(world):
    delete_marker(world)
    leave(world)
    send(world)
    world.settle()


def delete_marker_and_add_member(world):
    delete_marker(world)
    world.kafka.groups["crm"].members = 2
    world.settle()
    send(world)
    world.settle()


def add_partition(world, empty_for=0):
    world.kafka.add_partition()
    world.settle()
    world.restart()
    world.wait(empty_for)
    send(world, partition=1)
    world.settle()


def lose_all_while_paused(world):
    end = send(world, 2)
    world.settle()
    world.kafka.delete_records(before=end)
    world.settle()
    world.execute(Acknowledge("crm", "ann", "entered by hand"))
    world.wait(2 * TAKES_PARTITION_WITHIN)
    send(world)
    world.settle()


WAYS = [
    lose_the_first_of_three,
    lose_all_while_paused,
    recreate,
    expire_offset,
    delete_marker_and_leave,
    delete_marker_and_add_member,
    add_partition,
]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("restarts", [False, True])
def test_its_next_commit_is_a_blind_spot(way, restarts):
    world = with_one_record_read()
    way(world)
    if restarts:
        world.restart()
    commit_end(world, partition=len(world.kafka.partitions) - 1)
    assert skip_warnings(world) == 1


@pytest.mark.parametrize("way", WAYS)
def test_one_that_resets_to_the_earliest_has_no_warning(way):
    world = with_one_record_read(resets_to_latest=False)
    way(world)
    assert "auto.offset.reset" not in str(world.receiver().warnings)
    commit_end(world, partition=len(world.kafka.partitions) - 1)
    assert skip_warnings(world) == 0


def test_an_expired_offset_is_warned_of_before_the_queue_is_skipped():
    world = with_one_record_read()
    expire_offset(world)
    assert world.receiver().warnings[0].startswith("It has no valid offset on partition 0.")


def test_a_first_commit_as_the_last_member_leaves_is_no_blind_spot():
    world = with_one_record_read(partitions=2)
    world.commit(send(world, partition=1), partition=1)
    leave(world)
    assert world.blind_spots() == []


def test_members_skip_nothing_of_a_recreated_topic_that_is_empty():
    world = with_one_record_read()
    world.kafka.recreate()
    world.settle()
    send(world)
    commit_end(world)
    assert skip_warnings(world) == 0


def test_members_have_found_an_added_partition_once_their_metadata_is_renewed():
    world = with_one_record_read()
    add_partition(world, empty_for=TAKES_PARTITION_WITHIN + 10)
    commit_end(world, partition=1)
    assert world.blind_spots() == []


@pytest.mark.parametrize("loses_marker", [False, True])
def test_members_that_have_waited_with_nothing_to_skip_leave_no_blind_spot(loses_marker):
    world = with_one_record_read(partitions=2)
    if loses_marker:
        delete_marker(world)
    leave(world)
    world.kafka.groups["crm"].members = 1
    world.wait(TAKES_PARTITION_WITHIN + 20)
    send(world)
    commit_end(world)
    send(world, partition=1)
    commit_end(world, partition=1)
    assert world.blind_spots() == []


@pytest.mark.parametrize(("host", "warnings"), [("old", 0), ("new", 1)])
def test_a_new_owner_of_a_partition_looks_for_its_offset(host, warnings):
    world = with_one_record_read()
    group = world.kafka.groups["crm"]
    group.membership = Membership("stable", "classic", {0: Member("crm", "old")})
    delete_marker(world)
    group.membership = Membership("stable", "classic", {0: Member("crm", host)})
    send(world)
    commit_end(world)
    assert skip_warnings(world) == warnings


def test_the_offset_of_a_group_that_assigns_its_partitions_expires_too():
    world = World(receiver(checks_order=False), chained=False, format="raw", started=False)
    world.kafka.groups["crm"].members = 0
    world.commit(send(world))
    world.start()
    expire_offset(world)
    world.commit(2)
    world.settle()
    assert skip_warnings(world) == 1


def test_after_an_expiry_its_last_commit_is_the_right_offset():
    world = with_one_record_read()
    expire_offset(world)
    assert world.stream.snapshot.receivers["crm"].out_of_range == {0: 1}
    world.commit(1)
    world.settle()
    assert (world.receiver().warnings, world.blind_spots()) == ([], [])


def test_old_records_prevent_a_move_but_not_the_blind_spot_for_new_ones():
    crm = receiver(checks_order=False)
    world = World(crm, partitions=2, chained=False, format="raw", started=False, committed=False)
    world.commit(send(world))
    send(world, 5, partition=1)
    world.start()
    world.settle()
    leave(world)
    send(world, partition=1)
    world.settle()
    assert world.stream.snapshot.receivers["crm"].out_of_range == {}
    commit_end(world, partition=1)
    assert skip_warnings(world) == 1


@pytest.mark.parametrize("way", [recreate, expire_offset, add_partition])
def test_a_topic_that_is_not_tailed_has_the_same_blind_spot(way, monkeypatch):
    def poll(world):
        for _ in range(3):
            world.poll()
            world.evaluate()

    monkeypatch.setattr(World, "settle", poll)
    stream = {"format": "raw", "chained": False, "tailed": False, "started": False}
    world = World(receiver(checks_order=False), **stream)
    world.commit(send(world))
    world.start()
    world.settle()
    way(world)
    commit_end(world, partition=len(world.kafka.partitions) - 1)
    assert skip_warnings(world) == 1


def test_after_a_rewind_and_an_expiry_it_needs_what_it_was_rewound_to():
    world = with_one_record_read()
    send(world, 4)
    commit_end(world)
    world.commit(2)
    world.settle()
    expire_offset(world)
    assert world.stream.snapshot.receivers["crm"].out_of_range == {0: 2}


def test_a_lost_journal_does_not_end_the_risk():
    world = with_one_record_read()
    add_partition(world)
    world.deliver(JournalLost())
    world.settle()
    assert skip_warnings(world) == 1


def test_a_poll_that_cannot_count_the_members_is_no_rebalance():
    world = with_one_record_read(partitions=2)
    for members in (None, 1):
        world.kafka.groups["crm"].members = members
        world.settle()
    send(world, partition=1)
    commit_end(world, partition=1)
    assert world.blind_spots() == []


def test_partitions_that_go_on_together_share_a_blind_spot():
    world = with_one_record_read(partitions=3)
    leave(world)
    for partition in (1, 2):
        world.commit(send(world, partition=partition), partition=partition)
    world.settle()
    assert len(world.stream.snapshot.receivers["crm"].blind_spots) == 1
