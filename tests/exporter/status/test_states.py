"""Positions, the queue, and the first state that fits."""

import pytest

from exporter.model.commands import Resume, Stop
from exporter.model.events import Problem
from tests.support.world import ORIGIN, World, receiver, with_7_processed


def test_the_queue_counts_records_and_their_bytes_and_not_offsets():
    world = with_7_processed()
    world.send(8, 7)
    oldest_at = round(world.now, 3)
    world.kafka.append_marker()
    world.send(9, 8)
    world.settle()

    queue = world.receiver().queue
    assert (queue.depth, queue.bytes, queue.oldest_at, queue.exact) == (2, 200, oldest_at, True)


def test_the_queue_is_an_upper_bound_while_the_tail_catches_up():
    world = with_7_processed()
    world.send(8, 7)
    world.kafka.append_marker()
    world.poll()
    world.evaluate()

    assert (world.receiver().queue.depth, world.receiver().queue.exact) == (2, False)


def test_a_receiver_with_no_commit_has_no_position_and_all_for_its_queue():
    world = World(committed=False)
    world.send_chain([7, 8])
    world.settle()

    view = world.receiver()
    assert (view.committed_revisions, view.state) == ({}, "unknown")
    assert (view.queue.depth, view.queue.exact) == (2, False)


def test_the_last_known_revision_stands_when_a_commit_vanishes():
    world = with_7_processed()
    world.kafka.groups["crm"].commits = {}
    world.settle()

    assert (world.receiver().committed_revisions, world.gaps()) == ({ORIGIN: "7"}, [])


def test_a_checkpoint_outranks_the_offsets():
    world = with_7_processed(receiver(has_checkpoint=True))
    world.send_chain([8, 9], previous=7)
    world.set_checkpoint(9)
    world.settle()

    assert world.receiver().committed_revisions == {ORIGIN: "9"}


def test_a_stall_is_counted_from_when_the_work_arrived():
    world = with_7_processed(receiver(stall_after=120))
    world.wait(1000, every=100)
    world.send(8, 7)
    world.settle()

    world.wait(119)
    assert world.receiver().state == "ok"
    world.wait(2)
    assert world.receiver().state == "stalled"


def test_a_queue_that_is_longer_than_max_depth_lags():
    world = with_7_processed(receiver(max_depth=2))
    world.send_chain([8, 9], previous=7)
    world.settle()
    assert world.receiver().state == "ok"

    world.send(10, 9)
    world.settle()
    assert world.receiver().state == "lagging"
    assert world.receiver().detail == "It is behind by 3 records, and its max_depth is 2."


def test_an_absent_group_that_appears_but_cannot_be_read_is_unknown():
    world = World(committed=False)
    world.kafka.groups["crm"].members = 0
    world.send(7, -1)
    world.wait(200)
    assert world.receiver().state == "absent"

    world.kafka.groups["crm"].problem = Problem("It is a share group.", retryable=False)
    world.settle()
    assert world.receiver().state == "unknown"


def test_a_moving_checkpoint_is_no_stall_but_an_old_queue_lags():
    world = with_7_processed(receiver(has_checkpoint=True, stall_after=120, max_age=300))
    world.send_chain(range(8, 20), previous=7)
    states = []
    for revision in range(8, 12):
        world.set_checkpoint(revision)
        world.wait(90)
        states.append(world.receiver().state)

    assert states == ["ok", "ok", "ok", "lagging"]


def test_a_silent_broker_stalls_no_one_and_its_queue_is_unknown():
    world = with_7_processed()
    world.send(8, 7)
    world.settle()
    world.kafka.is_up = False
    world.wait(600, every=100)

    assert (world.receiver().state, world.receiver().queue.depth) == ("unknown", None)
    assert "has not been read for 10m" in world.view().failure


def test_commits_that_cannot_be_read_are_unknown():
    world = with_7_processed()
    world.kafka.groups["crm"].problem = Problem("No coordinator.")
    world.wait(60)

    view = world.receiver()
    assert (view.state, view.queue.depth, view.members) == ("unknown", None, None)


def test_a_stop_outranks_a_gap_which_outranks_a_stall():
    world = with_7_processed()
    world.send(12, 9)
    world.wait(200)
    assert world.receiver().state == "gap"

    world.execute(Stop("crm", "tester", "a test"))
    assert world.receiver().state == "stopped"


def test_a_receiver_may_sleep_on_after_a_repair():
    world = with_7_processed(receiver(max_retry_delay=660))
    world.send(12, 9)
    world.settle()
    world.kafka.groups["crm"].members = 0
    world.kafka.delete_records(before=2)
    world.send_chain([7, 8, 9, 12], previous=12)
    world.settle()

    world.wait(650, every=50)
    assert world.receiver().state == "waiting"
    world.wait(20)
    assert world.receiver().state == "absent"


def test_a_stall_on_a_spread_chain_names_that_cause():
    world = World(partitions=2)
    world.send(7, -1, partition=0)
    world.send(8, 7, partition=1)
    world.wait(200)

    assert "spread over several partitions" in world.receiver().detail


def resumed_with_a_queue(members, **settings):
    world = World(receiver(max_retry_delay=660, **settings), started=False)
    world.kafka.groups["crm"].members = members
    world.start()
    world.settle()
    world.execute(Stop("crm", "tester"))
    world.send_chain([1, 2, 3])
    world.settle()
    world.execute(Resume("crm", "tester"))
    world.settle()
    assert world.receiver().state == "waiting"
    return world


@pytest.mark.parametrize("members", [0, 1])
def test_waiting_ends_for_good_with_the_first_commit(members):
    world = resumed_with_a_queue(members)
    for revision in range(4, 10):
        world.commit(world.send(revision, revision - 1))
        world.wait(10)
        assert (world.receiver().state, world.receiver().queue.depth) == ("ok", 1)
        world.restart()


def test_waiting_ends_when_the_checkpoint_rises():
    world = resumed_with_a_queue(members=0, has_checkpoint=True)
    world.set_checkpoint(1)
    world.settle()
    assert world.receiver().state == "ok"


def test_an_offset_that_a_person_moves_does_not_end_waiting():
    world = resumed_with_a_queue(members=1)
    for members, offset in [(0, 0), (0, 1), (1, 1)]:
        world.kafka.groups["crm"].members = members
        world.commit(offset)
        world.settle()
    assert world.receiver().state == "waiting"


def test_deleted_records_are_never_ok_while_the_checkpoint_could_yet_disprove_the_loss():
    world = with_7_processed(receiver(has_checkpoint=True))
    world.set_checkpoint(7)
    world.send_chain([8, 9, 10], previous=7)
    world.settle()
    world.kafka.delete_records(before=world.kafka.partitions[0].end - 1)
    world.poll()
    world.evaluate()

    assert (world.receiver().state, world.gaps()) == ("unknown", [])
    world.settle()
    assert world.receiver().state == "gap"
