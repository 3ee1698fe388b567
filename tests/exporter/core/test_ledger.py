"""What the ledger promises its callers, whatever it concludes."""

from copy import deepcopy

import pytest

from exporter.model import commands
from exporter.model.events import Checkpoint, Problem, ReportReceived
from tests.simulation.history import generate, play
from tests.support.world import receiver, with_7_processed
from tlsync.report import Report

SEEDS = range(30)


def with_gap_and_stop():
    world = with_7_processed(receiver(stop_on_gap=True, brakes={"command": "command"}))
    world.send(12, 9)
    world.settle()
    return world


def report(world, name="crm", **fields):
    world.stream.apply(ReportReceived(name, Report(**fields), world.tick()))


def test_a_snapshot_does_not_change_when_the_ledger_goes_on():
    snapshots = []

    def keep_snapshot(description, scene):
        if scene.stream and not (snapshots and snapshots[-1][0] is scene.stream.snapshot):
            snapshots.append((scene.stream.snapshot, deepcopy(scene.stream.snapshot)))

    for seed in SEEDS:
        play(generate(seed), keep_snapshot)

    assert any(each.gaps for snapshot, _ in snapshots for each in snapshot.receivers.values())
    for snapshot, original in snapshots:
        assert snapshot == original


def test_a_snapshot_does_not_change_with_later_commands_and_reports():
    world = with_gap_and_stop()
    steps = [
        lambda: report(world, duplicates=1, position="a"),
        lambda: report(world, duplicates=2, position="b", stopped=True),
        lambda: world.execute(commands.RecordBrakeCheck("crm", "command", "Not found")),
        lambda: world.execute(commands.RecordBrakeOwner("crm", "command", is_ours=True)),
        lambda: world.execute(commands.RecordBrakeResult("crm", "command", True, error=None)),
        lambda: world.execute(commands.Resume("crm", "tester", "a test", force=True)),
        lambda: world.execute(commands.RecordBrakeResult("crm", "command", False, error=None)),
        lambda: world.execute(commands.Acknowledge("crm", "tester", "a test")),
        lambda: world.execute(commands.Hold(60, "tester")),
    ]
    for step in steps:
        snapshot = world.stream.snapshot
        original = deepcopy(snapshot)
        step()
        assert snapshot == original != world.stream.snapshot


def test_taking_a_snapshot_and_describing_it_change_no_stored_byte():
    changed = []

    def compare_bytes(description, scene):
        if scene.stream:
            before = scene.encode()
            scene.view()
            changed.append(scene.encode() != before)

    for seed in SEEDS:
        play(generate(seed), compare_bytes)

    assert set(changed) == {False}


@pytest.mark.parametrize(
    "event",
    [
        ReportReceived("removed", Report(checkpoint={"1": 12}, stopped=True), 1),
        Checkpoint("removed", 1, 2, {"1": 12}),
        Checkpoint("removed", 1, 2, problem=Problem("No connection.")),
    ],
)
def test_an_event_for_a_receiver_that_is_not_configured_is_ignored(event):
    world = with_gap_and_stop()
    before = world.encode(), world.view()

    world.stream.apply(event)

    assert (world.encode(), world.view()) == before


@pytest.mark.parametrize(
    ("command", "refusal"),
    [
        (commands.Resume("crm", "tester"), commands.GapStillOpen),
        (commands.Resume("crm", "tester", force=True), commands.ReasonRequired),
        (commands.Acknowledge("crm", "tester", ""), commands.ReasonRequired),
        (commands.Acknowledge("crm", "tester", "WHY"), commands.ReasonRequired),
        (commands.Acknowledge("crm", "tester", "a test", "nope"), commands.NoSuchGap),
        (commands.Stop("nobody", "tester"), commands.UnknownReceiver),
        (commands.StopForAlert("nobody", "alertmanager"), commands.UnknownReceiver),
        (commands.AnnounceMoves("nobody", [], "tester"), commands.UnknownReceiver),
        (commands.RecordBrakeCheck("nobody", "command", "Not found"), commands.UnknownReceiver),
    ],
)
def test_a_refused_command_changes_no_stored_byte(command, refusal):
    world = with_gap_and_stop()
    before = world.encode()

    with pytest.raises(refusal):
        world.execute(command)

    assert world.encode() == before
