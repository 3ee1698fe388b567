import shlex

import pytest

from exporter.features.repair.plan import PlanRecovery
from exporter.features.repair.settings import RepairSettings
from exporter.formats.dialects import Dialect
from exporter.model.commands import (
    Acknowledge,
    AnnounceMoves,
    Move,
    Stop,
)
from tests.support.instances import Consumer, Instance, run
from tests.support.world import World, receiver


def world_with(*receivers, dialects=(), **stream):
    return World(*receivers, features={"repair": RepairSettings(dict(dialects))}, **stream)


def plan(world):
    world.settle()
    return world.execute(PlanRecovery("crm"))


def offsets(world):
    return [move.to_offset for move in plan(world).moves]


def to_do(world):
    steps = [step for step in plan(world).steps if not step.done]
    return "\n".join(f"{s.title}. {s.detail} {' '.join(s.commands)}" for s in steps)


def stuck(*receivers, **stream):
    world = world_with(*receivers, **stream)
    world.send(7, -1)
    world.commit(1)
    world.send(12, 9)
    return world


def test_a_healthy_receiver_has_nothing_to_do():
    assert plan(world_with()).steps == []


def test_no_move_is_offered_until_the_last_copy_has_come():
    world = stuck()
    world.send_chain([7, 8, 9], previous=12)
    assert offsets(world) == []
    assert "origin 1 that have no later copy" in plan(world).refusal
    world.send(12, 9)
    assert offsets(world) == [2]


def test_the_move_repairs_the_gap_and_is_no_overrun():
    world = stuck(receiver(checks_order=False, stop_on_gap=True))
    world.send_chain([7, 8, 9, 12], previous=12)
    world.wait(60)
    world.execute(AnnounceMoves("crm", plan(world).moves, "ana"))
    world.commit(2)
    assert to_do(world).startswith("Resume")
    assert world.gap().state == "repaired"
    assert world.receiver().stop.enforcement == "requested, not enforced"


def test_the_offset_keeps_what_another_origin_still_needs():
    world = stuck()
    kept = world.send(100, -1, origin="2")
    world.send_chain([7, 8, 9, 12], previous=12)
    assert offsets(world) == [kept]


def test_a_new_changeset_between_the_copies_spoils_them():
    world = stuck()
    world.send(8, 7)
    world.send(13, 12)
    world.send_chain([9, 12], previous=8)
    assert offsets(world) == []
    first = world.send(8, 7)
    world.send_chain([9, 12, 13], previous=8)
    assert offsets(world) == [first]


def test_a_receiver_that_has_committed_nothing_of_the_origin_is_moved_too():
    world = world_with()
    world.send(7, -1)
    world.send(12, 9)
    world.send_chain([7, 8, 9, 12])
    assert offsets(world) == [2]


def test_a_receiver_with_nothing_needs_the_sender_to_forget_its_last_message():
    world = world_with(receiver(has_checkpoint=True))
    world.send(12, 9)
    assert "Have origin 1 send everything again" in to_do(world)
    assert "UPDATE" not in to_do(world)
    world.send_chain([7, 8, 9, 12], previous=12)
    assert offsets(world) == []
    world.send_chain([7, 8, 9, 12])
    assert offsets(world) == [5]


def test_a_gap_that_was_passed_is_not_repaired_by_sending_again():
    world = stuck(receiver(checks_order=False))
    world.settle()
    world.commit(2)
    assert "Restore the receiver" in to_do(world)
    assert "Pause the sender" not in to_do(world)


def test_each_statement_is_for_the_database_that_runs_it():
    world = stuck(dialects=((None, Dialect.DB2), ("crm", Dialect.MYSQL)))
    assert "DELETE FROM TL_PROPERTIES" in to_do(world)
    assert "not known" not in to_do(world)
    world.execute(Acknowledge("crm", "ana", "entered by hand"))
    assert "UPDATE `TL_PROPERTIES`" in to_do(world)


@pytest.mark.parametrize(("origin", "is_known"), [("1", True), ("2", False)])
def test_the_senders_dialect_is_not_assumed_of_another_origin(origin, is_known):
    world = world_with(dialects=((None, Dialect.DB2),))
    world.send(100, -1, origin="2")
    world.send(7, -1)
    world.commit(2)
    world.send(12, 9)
    world.set_checkpoint(12, name=None, origin=origin)
    world.settle()
    assert ("DELETE FROM TL_PROPERTIES" in to_do(world)) == is_known
    assert ("kind of database is not known" in to_do(world)) != is_known


def test_other_formats_get_no_sql():
    world = stuck(format="headers")
    assert "origin 1 after 7" in to_do(world)
    assert "TL_PROPERTIES" not in to_do(world)


def test_names_stay_text_in_the_commands():
    name = "-a b; rm 'x'"
    world = world_with(receiver(name))
    world.execute(Stop(name, "ana"))
    (command,) = world.execute(PlanRecovery(name)).steps[-1].commands
    assert shlex.split(command) == ["tlsync", "resume", "--", "orders", name]


def titles(world):
    return [(step.title.split(" to ")[0], step.done) for step in plan(world).steps]


def test_the_steps_stay_for_the_whole_incident_and_are_ticked():
    world = stuck(receiver(stop_on_gap=True))
    world.kafka.groups["crm"].members = 0
    before = titles(world)
    assert [done for _, done in before] == [True] + [False] * 6
    assert "The sidecar cannot see this step" in to_do(world)

    world.send_chain([8, 9, 12], previous=7)
    assert [done for _, done in titles(world)] == [True] * 5 + [False] * 2
    world.execute(AnnounceMoves("crm", plan(world).moves, "ana"))
    world.commit(2)
    *taken, _, resume = titles(world)
    assert taken == [(title, True) for title, _ in before[:-1]]
    assert resume == ("Resume the receiver", False)


def test_a_stop_that_holds_nothing_is_not_done():
    world = stuck(receiver(stop_on_gap=True))
    assert titles(world)[0] == ("Stop the receiver", False)
    assert "End its process by hand" in to_do(world)


@pytest.mark.parametrize("restored_to", [12, 7])
def test_a_restored_receiver_of_a_conflict_gets_the_resend(restored_to):
    world = world_with(receiver(has_checkpoint=True))
    world.send_chain([7, 12, 13, 14])
    world.commit(4)
    world.set_checkpoint(14)
    world.settle()
    world.send(13, 12, committed_at=world.now)
    assert "to revision 12 or earlier of origin 1" in to_do(world)
    world.commit(5)
    world.settle()
    world.set_checkpoint(restored_to)
    world.wait(30)
    assert "Restore the receiver" not in to_do(world)


def test_the_status_offers_no_move_that_the_plan_refuses():
    world = stuck()
    world.send_chain([8, 9], previous=7)
    world.send(13, 12)
    world.send(12, 9)
    assert offsets(world) == []
    assert "Move the group" not in world.receiver().detail


def test_an_acknowledgement_warns_of_later_changes_and_names_no_revision_before_the_first():
    world = world_with(receiver(has_checkpoint=True))
    world.send(12, 9)
    world.settle()
    world.execute(Acknowledge("crm", "ana", "entered by hand"))
    assert "drops every later change to the objects that were lost" in to_do(world)
    assert "-1" not in to_do(world) + world.receiver().detail


def test_copies_that_a_move_passed_over_were_not_read():
    world = stuck()
    world.send_chain([8, 9, 12], previous=7)
    first = world.send(8, 7)
    world.send_chain([9, 12], previous=8)
    world.settle()
    world.execute(AnnounceMoves("crm", [Move(0, 1, first)], "ana"))
    world.commit(first)
    world.settle()
    world.kafka.delete_records(first + 1)
    world.settle()
    assert world.outlines() == ["missing (7, 9] repaired", "deleted (7, 8] reached"]


def after_a_loss_of_the_library(is_outbox):
    world = world_with(receiver(checks_order=None), format="headers", late_after=30)
    instance = Instance(world, is_outbox)
    for arrives in (True, False, True):
        instance.send(arrives=arrives)
    run(world, 60, Consumer(world, is_guarded=True).read)
    return world


def test_a_sender_of_the_library_is_not_asked_for_what_it_does_not_keep():
    world = after_a_loss_of_the_library(is_outbox=False)
    assert "keeps no records" in to_do(world)
    assert "tlsync ack" in to_do(world)
    assert "--apply" not in to_do(world)


def test_one_that_reports_as_a_guard_is_told_how_to_pass_an_acknowledged_gap():
    world = after_a_loss_of_the_library(is_outbox=False)
    world.execute(Acknowledge("crm", "ana", "loaded again"))
    assert "Set its checkpoint" in to_do(world)
    assert "A tlsync.Guard takes this step by itself" in to_do(world)


def test_an_outbox_with_no_hook_is_offered_one():
    steps = to_do(after_a_loss_of_the_library(is_outbox=True))
    assert "set repair.resend.outbox to true" in steps
    assert "Pause" not in steps
