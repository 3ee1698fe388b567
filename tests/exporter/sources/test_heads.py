"""A log that is read by offsets alone, and whose leader changes between two polls."""

from types import SimpleNamespace

import pytest

from exporter.model.events import GroupOffsets, OffsetPoll, PartitionOffsets, QueueHead
from exporter.sources.cluster import PollTarget
from exporter.sources.heads import with_truncations
from tests.support.world import World, receiver


def read(world, end, epoch, head=None):
    def known_ends():
        return {0: known} if (known := world.stream.snapshot.logs[0].known_end) else {}

    def first_records(offsets, seconds):
        assert offsets == {("orders", 0): 9}
        return {("orders", 0): head} if head else {}

    target = PollTarget("orders", {}, "read_committed", world.stream.apply, False, known_ends)
    bounds, groups = {0: PartitionOffsets(0, 0, end, epoch)}, {"crm": GroupOffsets({0: 3}, 0)}
    poll = OffsetPoll(world.tick(), world.tick(), bounds, groups, "c", "1")
    heads = SimpleNamespace(first_records=first_records)
    ((_, checked),) = with_truncations(heads, [(target, poll)], seconds=1)
    target.submit(checked)
    world.evaluate()


@pytest.mark.parametrize(
    ("head", "blind_spots"),
    [
        (QueueHead(9, 1, leader_epoch=5), ["truncated"]),
        (QueueHead(9, 1, leader_epoch=4), []),
        (QueueHead(10, 1, leader_epoch=5), []),
    ],
    ids=["rewritten", "kept", "compacted away"],
)
def test_a_later_leaders_record_below_the_former_end_is_a_blind_spot(head, blind_spots):
    world = World(receiver(checks_order=False), format="raw", chained=False, tailed=False)
    read(world, end=10, epoch=4)
    world.restart()

    read(world, end=15, epoch=5, head=None)
    read(world, end=20, epoch=5, head=head)
    read(world, end=25, epoch=5)

    assert (world.blind_spots(), world.gaps()) == (blind_spots, [])
