"""Offsets that are moved with Kafka's own tools are in the audit log."""

import pytest

from exporter.core.control.control import MAX_AUDIT_ENTRIES, MAX_EXTERNAL_MOVES
from exporter.model.commands import AnnounceMoves, Hold, PlanMoves, RecordBrakeResult, Stop
from tests.support.world import World, receiver


def moves(world, name="crm"):
    own = [each for each in world.view().acts if each.receiver == name]
    return [each.reason for each in own if each.action == "offset moved"]


def commit(world, offset, members=0, name="crm"):
    world.kafka.groups[name].members = members
    world.commit(offset, name)
    world.settle()


def with_copies(members, **settings):
    """Stopped at 12(9), which is at offset 1. The copies begin at offset 2."""
    world = World(receiver(stop_on_gap=True, **settings), started=False)
    world.kafka.groups["crm"].members = members
    world.start()
    world.send(7, -1)
    world.settle()
    commit(world, 1, members)
    world.send(12, 9)
    world.settle()
    world.send_chain([8, 9, 12], previous=7)
    commit(world, 1)
    return world


@pytest.mark.parametrize(("before", "after"), [(1, 0), (1, 1), (0, 0)])
def test_the_move_that_the_plan_prints_is_recorded_once(before, after):
    world = with_copies(members=before)
    world.wait(30)
    (move,) = world.execute(PlanMoves("crm")).moves
    commit(world, move.to_offset, members=after)
    world.restart()
    world.wait(60)

    assert moves(world) == ["partition 0 to offset 2"]
    assert world.view().acts[-1].who == "someone outside tlsync"
    assert (world.gap().state, world.receiver().stop.overrun_at) == ("repaired", None)


@pytest.mark.parametrize("last_commit", [1, 0])
def test_an_announced_move_is_not_recorded_again(last_commit):
    world = with_copies(members=1)
    world.execute(AnnounceMoves("crm", world.execute(PlanMoves("crm")).moves, "ana"))
    commit(world, last_commit, members=1)
    commit(world, last_commit)
    commit(world, 2)
    assert [each.action for each in world.view().acts] == ["stop", "recover"]


def test_outside_an_incident_a_rewind_is_recorded_and_a_short_jobs_commit_is_not():
    world = World()
    world.send_chain([1, 2, 3])
    for offset, members in [(1, 1), (2, 0), (3, 0), (0, 0), (3, 1), (3, 0), (0, 0)]:
        commit(world, offset, members)
    assert moves(world) == ["partition 0 to offset 0"] * 2


def test_the_commits_of_a_receiver_that_assigns_its_partitions_are_no_moves():
    world = with_copies(members=0, checks_order=False)
    for offset in (2, 3, 1, 5):  # Its stop is not enforced, and it restores a savepoint once.
        commit(world, offset)
    assert moves(world) == []


def test_a_receiver_that_a_brake_holds_cannot_have_made_the_planned_move():
    world = with_copies(members=0, checks_order=False, brakes={"command": "command"})
    world.execute(RecordBrakeResult("crm", "command", wanted=True, error=None))
    commit(world, 2)
    assert moves(world) == ["partition 0 to offset 2"]


def test_commits_that_expire_or_lie_beyond_the_log_are_no_moves():
    world = World()
    commit(world, 0)
    commit(world, 50)
    world.kafka.groups["crm"].commits = {}
    world.settle()
    assert moves(world) == []


def test_a_group_that_joins_only_between_polls_displaces_no_other_entry():
    world = World(receiver(), receiver("batch"))
    world.send(1, -1)
    world.kafka.groups["batch"].members = 0
    commit(world, 1)
    commit(world, 0)
    for _ in range(MAX_AUDIT_ENTRIES - 1):
        world.execute(Hold(0, "tester"))
    world.execute(Stop("batch", "tester"))
    before = world.view().acts
    for revision in range(2, 2 * MAX_EXTERNAL_MOVES):
        commit(world, world.send(revision, revision - 1), name="batch")

    assert world.view().acts[: len(before)] == before
    assert (len(moves(world)), len(moves(world, "batch"))) == (1, MAX_EXTERNAL_MOVES - 1)
