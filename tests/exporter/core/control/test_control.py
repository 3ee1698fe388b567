import pytest

from exporter.model.commands import (
    Acknowledge,
    GapStillOpen,
    Hold,
    NoSuchGap,
    ReasonRequired,
    RecordBrakeResult,
    Resume,
    Stop,
    StopForAlert,
)
from exporter.model.events import JournalLost
from tests.support.world import World, receiver


def with_gap(**settings):
    world = World(receiver(**settings))
    world.send(7, -1)
    world.commit(1)
    world.send(12, 9)
    world.settle()
    return world


def alert(world):
    return world.execute(StopForAlert("crm", "alertmanager"))


def resume(world, force=False, reason="a test"):
    return world.execute(Resume("crm", "tester", reason, force))


def acknowledge(world, gap_id=None, reason="a test"):
    world.execute(Acknowledge("crm", "tester", reason, gap_id))
    world.settle()


def test_an_alert_stops_only_for_an_open_gap_and_only_once():
    assert alert(World()) == "no_gap"
    world = with_gap()
    assert [alert(world), alert(world)] == ["stopped", "already_stopped"]
    view = world.receiver()
    assert (view.state, view.stops_total, view.stop.who) == ("stopped", 1, "alertmanager")
    assert "requested, not enforced" in view.detail


def test_only_resume_lifts_a_stop():
    world = with_gap(stop_on_gap=True)
    world.kafka.delete_records(before=2)
    world.send_chain([7, 8, 9, 12], previous=12)
    world.restart()
    world.wait(86400, every=3600)
    assert (world.gap().state, world.receiver().state) == ("repaired", "stopped")
    assert resume(world)
    world.settle()
    assert world.receiver().stop is None
    assert not resume(world)


def test_a_receiver_is_not_stalled_by_the_time_that_it_was_stopped():
    world = World()
    world.execute(Stop("crm", "tester", "a test"))
    world.send(7, -1)
    world.wait(200)
    resume(world)
    world.wait(60)
    assert world.receiver().state == "ok"
    world.wait(70)
    assert world.receiver().state == "stalled"


def test_a_forced_resume_leaves_the_gap_open_and_it_does_not_latch_again():
    world = with_gap(stop_on_gap=True)
    with pytest.raises(GapStillOpen) as refusal:
        resume(world)
    assert refusal.value.gap_id == world.gap().id
    with pytest.raises(ReasonRequired):
        resume(world, force=True, reason="")
    resume(world, force=True)
    world.restart()
    world.settle()
    assert (world.receiver().state, alert(world)) == ("gap", "overridden")

    world.send(20, 15)
    world.settle()
    assert world.receiver().state == "stopped"


def test_during_a_hold_gaps_are_recorded_and_stop_nothing():
    world = World(receiver(stop_on_gap=True))
    world.execute(Hold(600, "tester", "a test"))
    world.send(7, -1)
    world.send(12, 9)
    world.restart()
    world.wait(590)
    assert (world.receiver().state, alert(world)) == ("gap", "held")
    world.wait(20)
    assert world.receiver().state == "stopped"


def test_every_action_is_audited_with_who_when_and_why():
    world = with_gap()
    world.execute(Stop("crm", "tester", "to look"))
    acknowledge(world, reason="typed in")
    resume(world, reason="")
    world.restart()
    entries = world.view().acts
    assert [(entry.action, entry.who, entry.reason) for entry in entries] == [
        ("stop", "tester", "to look"),
        ("ack", "tester", f"gap {world.gap().id}: typed in"),
        ("resume", "tester", "no reason given"),
    ]
    assert entries[0].at < entries[1].at < entries[2].at


def test_an_acknowledged_gap_does_not_open_again_and_checking_goes_on():
    world = with_gap()
    acknowledge(world)
    world.restart()
    world.wait(200)
    assert world.gap().state == "acknowledged"
    assert "until its checkpoint is 9" in world.receiver().detail
    assert [(each.after, each.through) for each in world.receiver().accepted] == [("7", "9")]

    world.commit(2)
    world.send(20, 15)
    world.settle()
    assert [(gap.after, gap.through) for gap in world.receiver().gaps] == [("12", "15")]


def test_the_placeholder_of_a_printed_command_is_no_reason():
    with pytest.raises(ReasonRequired):
        acknowledge(with_gap(), reason="WHY")


def test_after_an_acknowledgement_a_stopped_receivers_detail_names_the_checkpoint_to_set():
    world = with_gap(stop_on_gap=True)
    acknowledge(world)
    assert "until its checkpoint is 9. For the steps" in world.receiver().detail


def test_acknowledging_one_gap_leaves_the_other():
    world = with_gap()
    world.send(20, 15)
    world.settle()
    with pytest.raises(NoSuchGap) as refusal:
        acknowledge(world, "nope")
    assert refusal.value.asked == "nope"
    assert refusal.value.open_ids == [gap.id for gap in world.gaps()]
    acknowledge(world, world.gaps()[1].id)
    assert [gap.after for gap in world.receiver().gaps] == ["7"]


@pytest.mark.parametrize("chained", [True, False])
def test_an_acknowledged_loss_of_unseen_records_stays_acknowledged(chained):
    world = World(chained=chained)
    send = world.send if chained else lambda *_: world.kafka.append(0, world.tick())
    send(7, -1)
    world.commit(1)
    world.settle()
    world.stop()
    send(8, 7)
    send(9, 8)
    world.kafka.delete_records(before=3)
    world.start()
    world.settle()
    assert world.gap().origin is None

    acknowledge(world)
    send(12, 9)
    world.settle()
    assert world.gap().state == "acknowledged"


def test_a_receiver_that_commits_while_stopped_is_not_shown_as_safe():
    world = World(receiver(brakes={"command": "command"}))
    world.send_chain([1, 2, 3])
    world.execute(Stop("crm", "tester", "a test"))
    assert world.receiver().stop.enforcement == "engaging"
    world.execute(RecordBrakeResult("crm", "command", wanted=True, error=None))
    world.commit(1)  # The batch that was in progress, seen only much later.
    world.tick(60)
    world.wait(30)
    assert world.receiver().stop.enforcement == "enforced"
    world.commit(2)
    world.settle()
    assert world.receiver().stop.enforcement == "still committing"


@pytest.mark.parametrize("is_purged", [False, True])
def test_a_gap_outlives_the_journal(is_purged):
    world = with_gap()
    world.stream.apply(JournalLost())
    world.restart()
    world.kafka.delete_records(before=2 if is_purged else 0)
    world.poll()
    world.evaluate()
    world.settle()
    assert (world.gaps()[0].state, world.gaps()[0].through) == ("reached", "9")
