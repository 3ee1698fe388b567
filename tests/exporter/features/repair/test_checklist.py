"""No step leaves an incident's checklist, and one is ticked only when it is done."""

from exporter.features.repair.plan import PlanRecovery
from exporter.features.repair.settings import RepairSettings
from exporter.model.commands import Acknowledge, AnnounceMoves, RecordBrakeResult, Resume, Stop
from exporter.model.events import Problem
from tests.support.world import receiver, with_7_processed

BY_HAND = ["resend pause", "resend wait", "resend send 1", "resend unpause"]


def stuck(**settings):
    world = with_7_processed(receiver(**settings), features={"repair": RepairSettings()})
    world.send(12, 9)
    return world


def plan(world):
    world.settle()
    return world.execute(PlanRecovery("crm"))


def marks(world):
    """By step. A gap's id is left out."""
    ids = [gap.id for gap in world.gaps()] if plan(world).checklist else []
    return {
        f"{step.kind} {'' if step.subject in ids else step.subject}".strip(): "done"
        if step.done
        else "to do"
        if step.needed
        else "dropped"
        for step in plan(world).checklist
    }


def move(world):
    (only,) = moves = plan(world).moves
    world.execute(AnnounceMoves("crm", moves, "ana"))
    world.commit(only.to_offset)
    world.settle()


def test_an_acknowledgement_ticks_nothing_that_was_not_done():
    world = stuck(checks_order=False, stop_on_gap=True)
    plan(world)
    world.execute(Acknowledge("crm", "ana", "entered by hand"))
    dropped = dict.fromkeys(["stop", *BY_HAND, "move"], "dropped")
    assert marks(world) == dropped | {"gap_ended": "done", "resume": "to do"}
    assert [step.done for step in plan(world).steps] == [True, False]
    world.execute(Resume("crm", "ana"))
    assert marks(world) == dropped | {"gap_ended": "done", "resume": "done"}
    assert plan(world).steps == []


def test_a_commit_ticks_the_checkpoint_while_its_database_cannot_be_read():
    world = stuck(has_checkpoint=True)
    world.wait(30)
    world.execute(Acknowledge("crm", "ann", "entered by hand"))
    (step,) = (each for each in plan(world).steps if each.kind == "checkpoint")
    world.checkpoints["crm"] = Problem("denied")
    world.commit(world.kafka.partitions[0].end)
    world.settle()
    assert [each.done for each in plan(world).checklist if each.key == step.key] == [True]


def test_the_next_incident_has_a_checklist_of_its_own():
    world = stuck(checks_order=False)
    first = marks(world)
    world.execute(Acknowledge("crm", "ana", "entered by hand"))
    assert marks(world)["resume"] == "dropped"  # It was never stopped.
    world.commit(2)
    world.send(20, 19)
    assert marks(world) == first


def test_the_resend_of_an_origin_with_no_gap_stays():
    world = stuck()
    world.send(100, -1, origin="2")
    assert marks(world)["resend send 2"] == "to do"
    world.send_chain([9, 12], previous=7)
    world.send(100, -1, origin="2")
    assert marks(world)["resend send 2"] == "done"


def test_a_gap_that_is_passed_and_then_restored():
    world = stuck(checks_order=False, has_checkpoint=True)
    plan(world)
    world.commit(2)
    world.set_checkpoint(12)
    assert [marks(world)[step] for step in ("resend pause", "restore")] == ["dropped", "to do"]
    world.set_checkpoint(7)
    world.wait(30)
    assert [marks(world)[step] for step in ("resend pause", "restore")] == ["to do", "done"]


def test_a_gap_that_ends_with_no_move_ticks_none():
    world = stuck()
    plan(world)
    world.send_chain([9, 12], previous=7)
    world.settle()
    world.kafka.delete_records(2)
    assert [marks(world)[step] for step in ("resend pause", "move")] == ["done", "dropped"]


def test_a_move_with_kafkas_own_tool_is_ticked():
    world = stuck(stop_on_gap=True)
    world.kafka.groups["crm"].members = 0
    world.send_chain([9, 12], previous=7)
    assert marks(world)["move"] == "to do"
    world.commit(2)
    assert marks(world)["move"] == "done"


def test_after_a_restart_the_checklist_comes_from_the_audit_log():
    world = stuck(stop_on_gap=True)
    world.kafka.groups["crm"].members = 0
    world.send_chain([9, 12], previous=7)
    move(world)
    before = list(marks(world).items())
    world.restart()
    assert list(marks(world).items()) == before
    assert [step for step, mark in before if mark != "done"] == ["resume"]


def test_stop_and_resume_are_done_only_once_the_brake_has_worked():
    world = with_7_processed(
        receiver(brakes={"http x": "http"}), features={"repair": RepairSettings()}
    )
    world.execute(Stop("crm", "ana"))
    assert marks(world)["stop"] == "to do"
    world.execute(RecordBrakeResult("crm", "http x", True, None))
    assert marks(world) == {"stop": "done", "resume": "to do"}
    world.execute(Resume("crm", "ana"))
    world.execute(RecordBrakeResult("crm", "http x", False, "refused"))
    assert marks(world) == {"stop": "done", "resume": "to do"}
    world.execute(RecordBrakeResult("crm", "http x", False, None))
    assert marks(world) == {"stop": "done", "resume": "done"}
