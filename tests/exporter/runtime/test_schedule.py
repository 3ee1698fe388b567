"""What makes a stream due, and what may wait."""

import pytest

from exporter.model.events import Checkpoint, OffsetPoll
from exporter.model.settings import StreamSettings
from exporter.runtime.schedule import Schedule
from tests.support.world import receiver, with_7_processed

POLL, CHECKPOINT = OffsetPoll(0, 0, {}), Checkpoint("crm", 0, 0)


@pytest.mark.parametrize(
    ("event", "cost", "seconds"),
    [
        (POLL, 0, 0),
        (CHECKPOINT, 0, 1.5),
        (None, 0, 2),
        (POLL, 0.05, 5),
        (None, 0.05, 5),
        (POLL, 10, 15),
    ],
)
def test_a_stream_rests_for_a_multiple_of_its_cost_and_never_until_it_is_stale(
    event, cost, seconds, monkeypatch
):
    monkeypatch.setattr("exporter.runtime.schedule.ROUTINE_INTERVAL", 1.5)
    schedule = Schedule(StreamSettings("orders", poll_interval=1, stale_after=30))
    schedule.note_evaluated(now=100, cost=cost)
    if event:
        schedule.note_event(event)
    assert schedule.due_at == 100 + seconds

    schedule.note_urgent()
    schedule.note_event(CHECKPOINT)
    assert schedule.due_at == 0


def test_records_in_order_and_their_commits_may_wait():
    world = with_7_processed()
    world.send_chain([8, 9], previous=7)
    world.fetch()
    world.commit(3)
    world.poll()

    assert not world.stream.is_urgent


@pytest.mark.parametrize(
    "fault",
    [
        lambda world: world.send(12, 9),
        lambda world: world.send(7, -1, committed_at=world.now),
        lambda world: world.send(5, 4, origin="new"),
        lambda world: world.send_unreadable(),
        lambda world: world.kafka.delete_records(before=1),
        lambda world: world.kafka.truncate(to=0),
        lambda world: world.kafka.recreate(),
        lambda world: setattr(world.kafka, "is_up", False),
    ],
)
def test_whatever_may_open_a_gap_is_urgent_though_routine_events_follow(fault):
    world = with_7_processed()
    fault(world)
    for _ in range(2):
        world.fetch()
        world.poll()

    assert world.stream.is_urgent


def test_every_event_is_urgent_while_a_hole_waits_for_one():
    world = with_7_processed(receiver(has_checkpoint=True))
    world.send(8, 7)
    world.fetch()
    world.kafka.delete_records(before=2)
    world.poll()
    world.evaluate()
    world.read_checkpoint()
    assert world.stream.is_urgent

    world.evaluate()
    assert (world.outlines(), world.stream.is_urgent) == (["deleted (7, 8] reached"], False)
