"""After a loss, a consumer with auto.offset.reset=latest would skip its queue."""

import pytest

from exporter.core.progress.out_of_range import TAKES_PARTITION_WITHIN
from exporter.model.commands import Acknowledge, AnnounceMoves, Move, Resume, Stop
from tests.exporter.features.repair.test_plan import plan, to_do, world_with
from tests.support.world import receiver

MOVE = "Move the group crm to the start of its queue"


def after_loss(end, partitions=1, **settings):
    """It has 7. 8 and 9 are deleted, and its queue begins at offset 3."""
    settings = {"checks_order": False, "stop_on_gap": True} | settings
    world = world_with(receiver(**settings), partitions=partitions)
    if world.checkpoints:
        world.set_checkpoint(7)
    world.send_chain([7, 8, 9])
    world.commit(1)
    world.settle()
    world.kafka.groups["crm"].members = 0
    world.kafka.delete_records(before=3)
    world.settle()
    if end == "repaired":
        world.send_chain([8, 9, 10], previous=7)
    else:
        world.send_chain([10, 11, 12], previous=9)
        world.settle()
        world.execute(Acknowledge("crm", "ann", "entered again"))
    world.settle()
    assert world.gap().state == end
    return world


def read_all(world):
    world.execute(Resume("crm", "ann"))
    world.kafka.groups["crm"].members = 1
    world.settle()
    world.commit(6)
    world.settle()


each_end = pytest.mark.parametrize("end", ["repaired", "acknowledged"])


@each_end
def test_the_plan_moves_it_to_its_queue_before_the_resume(end):
    world = after_loss(end)
    steps = to_do(world)
    assert steps.index(MOVE) < steps.index("--to-offset 3 --execute") < steps.index("Resume the")
    assert "auto.offset.reset=latest" in world.receiver().warnings[0]

    world.commit(3)
    assert [step.done for step in plan(world).checklist if step.title == MOVE] == [True]
    read_all(world)
    assert (world.receiver().warnings, world.blind_spots()) == ([], [])


@each_end
def test_without_the_move_it_is_not_known_to_have_read_its_queue(end):
    world = after_loss(end)
    read_all(world)
    assert world.blind_spots() == ["out_of_range"]


def test_a_move_by_the_sidecar_leaves_no_blind_spot():
    world = after_loss("repaired")
    world.execute(AnnounceMoves("crm", [Move(0, 1, 3)], "ann"))
    world.commit(3)
    world.settle()
    read_all(world)
    assert world.blind_spots() == []


def test_one_that_checks_order_would_halt_so_it_needs_no_move():
    world = after_loss("repaired", checks_order=True)
    assert MOVE not in to_do(world)
    read_all(world)
    assert (world.receiver().warnings, world.blind_spots()) == ([], [])


def test_an_acknowledgement_with_no_stop_leaves_the_same_blind_spot():
    world = after_loss("acknowledged", stop_on_gap=False)
    read_all(world)
    assert world.blind_spots() == ["out_of_range"]


def test_a_checkpoint_that_rises_before_the_commit_does_not_end_the_risk():
    world = after_loss("repaired", has_checkpoint=True)
    world.execute(Resume("crm", "ann"))
    world.send(11, 10)
    world.set_checkpoint(11)
    world.settle()
    world.commit(7)
    world.settle()
    assert world.blind_spots() == ["out_of_range"]


def read_another_partition(world):
    world.execute(Resume("crm", "ann"))
    world.kafka.groups["crm"].members = 1
    world.send(1, -1, origin="2", partition=1)
    world.commit(1, partition=1)
    world.settle()


def test_a_commit_on_another_partition_does_not_end_the_risk():
    world = after_loss("repaired", partitions=2)
    read_another_partition(world)
    assert "auto.offset.reset=latest" in " ".join(world.receiver().warnings)
    read_all(world)
    assert world.blind_spots() == ["out_of_range"]


def after_reset():
    """The topic is made again, with the copies on partition 0 and nothing on partition 1."""
    world = world_with(receiver(checks_order=False, stop_on_gap=True), partitions=2)
    world.send_chain([7, 8, 9])
    world.commit(1)
    world.settle()
    world.kafka.groups["crm"].members = 0
    world.kafka.recreate()
    world.settle()
    world.send_chain([8, 9], previous=7)
    world.settle()
    assert world.gap().state == "repaired"
    return world


def test_an_empty_partition_is_moved_too_since_records_may_come_before_it_starts():
    steps = to_do(after_reset())
    assert "orders:0" in steps
    assert "orders:1" in steps


@pytest.mark.parametrize(("starts_first", "spots"), [(True, []), (False, ["out_of_range"])])
def test_a_partition_left_with_no_commit_is_at_risk_if_records_came_first(starts_first, spots):
    world = after_reset()
    world.commit(0)
    world.execute(Resume("crm", "ann"))
    world.kafka.groups["crm"].members = int(starts_first)
    world.wait(TAKES_PARTITION_WITHIN + 20)
    read_another_partition(world)
    assert [each for each in world.blind_spots() if each != "reset"] == spots


def test_a_stop_with_no_loss_leaves_no_blind_spot_where_only_a_marker_was_deleted():
    world = world_with(receiver(checks_order=False))
    world.send(7, -1)
    world.kafka.append_marker()
    world.commit(1)
    world.settle()
    world.kafka.delete_records(before=2)
    world.execute(Stop("crm", "ann", "maintenance"))
    world.send_chain([8, 9, 10, 11], previous=7)
    world.settle()
    read_all(world)
    assert (world.gaps(), world.blind_spots()) == ([], [])
