"""A stream of which only offsets are read. Its journal stays empty, so all of it is unseen."""

from collections.abc import Collection

from msgspec import field

from exporter.ledger.events import Group, Head, Reading
from exporter.ledger.judging.receiver import BlindSpot, Receiver
from exporter.ledger.log.topic import Topic


class UntailedReceiver(Receiver):
    heads: dict[int, Head] = field(default_factory=dict)


def follow_ends(topic: Topic, receivers: Collection[Receiver], reading: Reading) -> None:
    for partition, log in topic.logs.items():
        if extent := reading.extents.get(partition):
            log.first = log.next = max(log.next, extent.end)
            log.unseen, log.grew_at = [], reading.ended
            log.settle()
            for receiver in receivers if extent.is_rewritten and log.known_end else ():
                receiver.doubt(BlindSpot("truncated", reading.ended))
            if extent.epoch is not None:
                log.known_end = (extent.end, extent.epoch)


def note_furthest(receiver: UntailedReceiver, group: Group, reading: Reading) -> None:
    """What lies between a commit and the head of its queue is no record, so it is no loss."""
    state = receiver.state
    receiver.heads = group.heads
    for partition, commit in group.commits.items():
        extent, head = reading.extents.get(partition), group.heads.get(partition)
        if extent is None or partition not in state.cursor or commit > extent.end:
            continue
        before = max(state.cursor[partition], state.furthest.get(partition, 0))
        if before < min(commit, extent.late_start):
            receiver.doubt(BlindSpot("raced", reading.ended))
        # A head that was sought from the log start says nothing of what was deleted before it.
        is_from_commit = head is not None and commit >= extent.late_start
        state.furthest[partition] = max(
            before, commit, head.offset if head and is_from_commit else 0
        )
