"""A receiver that checks order halts at an acknowledged gap, until its checkpoint is set."""

import pytest

from exporter.api.health import health
from exporter.model.commands import Acknowledge, Resume
from exporter.model.events import Problem, ReportReceived
from exporter.status.views import Status
from tests.support.world import ORIGIN, receiver, with_7_processed
from tlsync.report import Accepted, Report

STEP = "until its checkpoint is 9. For the steps, run: tlsync recover orders crm"
LOSS = [Accepted(ORIGIN, "7", "9")]


def never_sent(world):
    pass


def deleted(world):
    world.send_chain([8, 9], previous=7)
    world.settle()
    world.kafka.delete_records(before=3)


def acknowledge_and_resume(world):
    world.wait(30)
    world.execute(Acknowledge("crm", "tester", "a test"))
    world.execute(Resume("crm", "tester"))
    world.settle()


def resumed(lose=never_sent, **settings):
    world = with_7_processed(receiver(stop_on_gap=True, max_retry_delay=660, **settings))
    lose(world)
    world.send(12, 9)
    acknowledge_and_resume(world)
    return world


def health_of(world):
    answer = health(Status(world.now, world.now, None, True, None, [world.view()]))
    return answer.status, STEP in answer.output


def commit_all(world):
    world.commit(world.kafka.partitions[0].end)
    world.settle()


@pytest.mark.parametrize("lose", [never_sent, deleted])
def test_a_checkpoint_before_the_gap_is_a_stall_until_it_is_set(lose):
    world = resumed(lose, has_checkpoint=True)
    for _ in range(2):
        view = world.receiver()
        assert (view.state, view.accepted, view.warnings) == ("stalled", LOSS, [])
        assert health_of(world) == ("fail", True)
        world.restart()
        world.wait(1000, every=25)

    world.set_checkpoint(9)
    world.wait(600)
    assert (world.receiver().state, health_of(world)) == ("waiting", ("warn", False))

    world.set_checkpoint(12)
    commit_all(world)
    assert (world.receiver().accepted, health_of(world)) == ([], ("pass", False))


@pytest.mark.parametrize("lose", [never_sent, deleted])
def test_with_no_checkpoint_to_read_it_is_unknown_for_as_long_as_it_may_sleep(lose):
    world = resumed(lose)
    for seconds, state, level in [
        (0, "unknown", "warn"),
        (650, "unknown", "warn"),
        (20, "stalled", "fail"),
    ]:
        world.wait(seconds)
        assert (world.receiver().state, world.receiver().accepted) == (state, LOSS)
        assert health_of(world) == (level, True)

    commit_all(world)
    assert (world.receiver().accepted, health_of(world)) == ([], ("pass", False))


def test_a_checkpoint_that_cannot_be_read_proves_no_halt():
    world = resumed(has_checkpoint=True)
    world.checkpoints["crm"] = Problem("No connection.")
    world.settle()
    assert world.receiver().state == "unknown"


def test_a_receiver_that_has_yet_to_reach_the_gap_is_warned_of_the_step():
    world = with_7_processed(receiver(has_checkpoint=True))
    deleted(world)
    acknowledge_and_resume(world)
    assert (world.receiver().state, health_of(world)) == ("ok", ("warn", True))


def test_a_guard_is_given_time_to_pass_the_gap_by_itself():
    world = resumed()
    report = Report(checkpoint={ORIGIN: "7"}, stage_seconds={"validate": 1})
    world.deliver(ReportReceived("crm", report, world.tick()))
    world.settle()
    assert world.receiver().state == "unknown"
    assert "A tlsync.Guard" in world.receiver().detail


def test_a_receiver_that_checks_no_order_has_no_step_left():
    world = resumed(checks_order=False)
    assert (world.receiver().state, world.receiver().warnings) == ("waiting", [])
