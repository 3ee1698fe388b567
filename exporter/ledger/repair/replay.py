"""What a receiver would miss if it went on from another offset."""

from collections.abc import Iterator

from exporter.ledger.judging.receiver import Receiver
from exporter.ledger.judging.way import furthest, holes_ahead, way_ahead
from exporter.ledger.log.chain import Chain
from exporter.ledger.log.topic import Offsets
from tlsync import NOTHING

MOST_CANDIDATES = 20  # Of one origin's resends, only the latest can still reach its newest.


def mending_offset(receiver: Receiver, partition: int) -> int | None:
    """The lowest offset from which no origin of the partition misses anything."""
    cursor = receiver.state.cursor
    for offset in sorted(set(_candidates(receiver, partition)) - {cursor[partition]}):
        moved = cursor | {partition: offset}
        if not dropped(receiver, moved) and _is_whole(receiver, partition, moved):
            return offset
    return None


def dropped(receiver: Receiver, moved: Offsets) -> list[str | None]:
    """The origins that would lose a needed changeset with no later copy. None: any, unseen."""
    topic, cursor = receiver.topic, receiver.state.cursor
    if any(topic.logs[p].unseen_between(cursor[p], moved[p]) for p in cursor):
        return [None]
    return [origin for origin, chain in topic.chains.items() if _loses(receiver, chain, moved)]


def _loses(receiver: Receiver, chain: Chain, moved: Offsets) -> bool:
    topic, cursor = receiver.topic, receiver.state.cursor
    if chain.scattered:  # Its copies cannot be told from its originals, so none may go.
        before = topic.journal.revisions_before
        return any(
            before(p, cursor[p]).get(chain.origin) != before(p, moved[p]).get(chain.origin)
            for p in cursor
            if moved[p] > cursor[p]
        )
    skipped = topic.runs(chain, cursor, moved)
    if not skipped:
        return False
    has = receiver.footing(chain.origin).has
    has = min(run.floor for run in skipped) if has is None else has
    return furthest(has, topic.runs(chain, moved, topic.ends)) < max(r.highest for r in skipped)


def _candidates(receiver: Receiver, partition: int) -> Iterator[int]:
    topic, cursor = receiver.topic, receiver.state.cursor[partition]
    start = {partition: topic.logs[partition].start}
    for chain in _chains(receiver, partition):
        has = receiver.footing(chain.origin).has
        has = NOTHING if has is None else has
        runs = [run for run in topic.runs(chain, start, topic.ends) if run.highest > has]
        for run in runs[-MOST_CANDIDATES:]:
            if run.opener.offset > cursor:
                yield run.opener.offset
            else:  # Going back, read no more again than is needed.
                yield topic.first_above(chain, run, max(has, run.opener.revision - 1)).offset


def _is_whole(receiver: Receiver, partition: int, moved: Offsets) -> bool:
    topic = receiver.topic
    return not any(
        hole.doubt != "baseline" or hole.through > _baseline(receiver, chain)
        for chain in _chains(receiver, partition)
        for hole in holes_ahead(receiver, chain, topic.runs(chain, moved, topic.ends))
    )


def _baseline(receiver: Receiver, chain: Chain) -> int:
    """What came before its way is no better known after a move, but must not grow by one."""
    return next((run.baseline for run in way_ahead(receiver, chain)), NOTHING)


def _chains(receiver: Receiver, partition: int) -> list[Chain]:
    chains = receiver.topic.chains.values()
    return [chain for chain in chains if chain.partition == partition and not chain.scattered]
