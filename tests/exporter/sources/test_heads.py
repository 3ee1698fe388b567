"""A log that is read by offsets alone, and whose leader changes between two polls."""

from types import SimpleNamespace

import pytest

from exporter.model.events import PartitionOffsets, Group, QueueHead, OffsetPoll
from exporter.sources.cluster import PollTarget
from exporter.sources.heads import with_truncations
from tests.support.world import World, receiver


def read(world, end, epoch, head=None):
    def known_ends():
        return {0: known} if (known := world.ledger.topic.logs[0].known_end) else {}

    def first_records(offsets, seconds):
        assert offsets == {("orders", 0): 9}
        return {("orders", 0): head} if head else {}

    target = PollTarget("orders", {}, "read_committed", world.ledger.apply, False, known_ends)
    extents, groups = {0: PartitionOffsets(0, 0, end, epoch)}, {"crm": Group({0: 3}, 0)}
    reading = OffsetPoll(world.tick(), world.tick(), extents, groups, "c", "1")
    heads = SimpleNamespace(first_records=first_records)
    ((_, checked),) = with_truncations(heads, [(target, reading)], seconds=1)
    target.submit(checked)
    world.review()


@pytest.mark.parametrize(
    ("head", "blind_spots"),
    [
        (QueueHead(9, 1, epoch=5), ["truncated"]),
        (QueueHead(9, 1, epoch=4), []),
        (QueueHead(10, 1, epoch=5), []),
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
