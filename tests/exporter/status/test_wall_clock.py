"""A step of the wall clock moves every time that is shown, and changes no duration."""

import pytest

from exporter.model.commands import Acknowledge, Hold, RecordBrakeResult, Stop
from exporter.model.events import ReportReceived
from exporter.status.wording import moment
from tests.support.world import World, receiver, with_7_processed
from tlsync.report import Report

pytestmark = pytest.mark.parametrize("step", [-3600, 3600])


def shown_times(world):
    stream, crm, gap = world.view(), world.receiver(), world.gap()
    return [
        stream.last_poll_at,
        stream.held_until,
        stream.last_invalid.at,
        stream.blind_spots[0].since,
        *(entry.at for entry in stream.acts),
        gap.opened_at,
        gap.ended_at,
        gap.commit_seen_at,
        crm.stop.at,
        crm.stop.overrun_at,
        crm.brakes["command"].done_at,
        crm.report.at,
    ]


def test_the_sidecars_own_times_are_shown_by_the_present_wall_clock(step):
    world = with_7_processed(receiver(brakes={"command": "command"}))
    world.send(8, 7)
    world.settle()
    world.kafka.recreate()
    world.settle()
    world.execute(Stop("crm", "tester"))
    world.execute(RecordBrakeResult("crm", "command", wanted=True, error=None))
    world.execute(Acknowledge("crm", "tester", "a test"))
    world.execute(Hold(600, "tester"))
    world.wait(30)
    world.commit(world.send_unreadable() + 1)
    world.stream.apply(ReportReceived("crm", Report(), world.tick()))
    world.settle()
    before = shown_times(world)

    world.wall_offset += step

    assert shown_times(world) == [time + step for time in before]
    assert f"at {moment(world.receiver().stop.at)} " in world.receiver().detail


def test_a_records_own_timestamp_is_shown_unchanged(step):
    world = World()
    world.send(7, -1)
    sent_at = round(world.now, 3)
    world.settle()

    world.wall_offset += step

    assert (world.view().received_at, world.receiver().queue.oldest_at) == (sent_at, sent_at)


def test_age_and_latency_compare_a_record_with_the_wall_clock(step):
    world = World(receiver(max_age=60))
    world.wall_offset += step
    world.send(7, -1, committed_at=world.instant().wall)
    world.wait(50)
    assert world.receiver().state == "ok"
    world.wait(20)
    assert world.receiver().state == "lagging"

    world.commit(1)
    world.settle()
    assert world.receiver().latency.seconds == pytest.approx(70, abs=1)


def test_a_step_makes_no_source_stale_and_no_receiver_stalled(step):
    world = with_7_processed(receiver(max_age=86400))
    world.send(8, 7)
    world.settle()

    world.wall_offset += step
    assert (world.view().up, world.view().failure) == (True, None)

    world.settle()
    assert world.receiver().state == "ok"


def test_a_hold_lasts_as_long_as_was_asked(step):
    world = with_7_processed(receiver(stop_on_gap=True))
    world.execute(Hold(600, "tester", "a test"))
    world.wall_offset += step
    world.send(12, 9)
    world.restart()

    world.wait(590, every=100)
    view = world.view()
    assert world.receiver().state == "gap"
    assert view.held_until == pytest.approx(world.instant().wall + 10, abs=1)
    assert view.acts[0].reason == f"until {moment(view.held_until)}: a test"

    world.wait(20)
    assert (world.receiver().state, world.view().held_until) == ("stopped", None)
