"""After a loss, a consumer with auto.offset.reset=latest would skip its queue."""

import pytest

from exporter.model.commands import Acknowledge, AnnounceMoves, Move, Resume
from tests.exporter.features.repair.test_plan import plan, to_do, world_with
from tests.support.world import receiver

MOVE = "Move the group crm to the start of its queue"


def after_loss(end, checks_order=False):
    """It has 7. 8 and 9 are deleted, and its queue begins at offset 3."""
    world = world_with(receiver(checks_order=checks_order, stop_on_gap=True))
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


def test_a_move_by_the_sidecar_leaves_no_doubt():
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
