"""Finds out what a receiver lost with records whose revisions are not known."""

from msgspec.structs import replace

from exporter.ledger.events import Checkpoint
from exporter.ledger.judging.holes import Cause, Hole
from exporter.ledger.judging.receiver import BlindSpot, Receiver, Taken
from exporter.ledger.judging.way import walk, way_ahead
from exporter.ledger.log import spans
from exporter.ledger.log.chain import Chain
from exporter.ledger.log.spans import Span
from tlsync import NOTHING


def explain_takens(receiver: Receiver, sender: Checkpoint | None, now: float) -> None:
    """Each origin's next link, or its sender's checkpoint, says whether it lost anything."""
    state, topic = receiver.state, receiver.topic
    for taken in state.takens:
        for origin in sorted(topic.chains.keys() - taken.cleared):
            _explain(receiver, taken, topic.chains[origin], sender, now)
        taken.is_settled |= topic.settled_at >= taken.since
    for taken in [taken for taken in state.takens if _is_over(receiver, taken)]:
        state.takens.remove(taken)
        if taken.records and not taken.accepted:
            receiver.doubt(BlindSpot("unseen", now))  # They may be of an origin never seen.


def revive_takens(receiver: Receiver) -> None:
    """It had the named changesets after all, which says nothing of the unseen ones."""
    state = receiver.state
    if receiver.excused and not any(f.owed or f.passed for f in state.footings.values()):
        for taken in state.takens:
            if taken.is_beside_named:
                taken.doubt, taken.is_beside_named = None, False


def _is_over(receiver: Receiver, taken: Taken) -> bool:
    topic = receiver.topic
    if not receiver.stream.chained:
        return taken.accepted
    is_explained = bool(topic.chains) and taken.cleared >= topic.chains.keys()
    return is_explained and bool(taken.doubt or topic.settled_at >= taken.since)


def _explain(
    receiver: Receiver, taken: Taken, chain: Chain, sender: Checkpoint | None, now: float
) -> None:
    origin, footing = chain.origin, receiver.footing(chain.origin)
    mark = taken.marks.get(origin, NOTHING)
    lost = Hole(taken.cause, mark, mark, now, provable=True, commit_seen_at=taken.commit_seen_at)
    if origin in taken.unproven:
        if footing.proven > mark:
            taken.cleared.add(origin)
        return
    if chain.highest <= mark:
        is_fresh = sender is not None and sender.began >= taken.since
        sent = receiver.checkpointed(sender, origin) if is_fresh else None
        if sent is None or footing.has is None:
            return
        after = max(mark, footing.has)
        found = [replace(lost, after=after, through=sent, provable=not chain.legacy)]
        found = found if sent > after else []
    elif chain.legacy or origin in taken.unlinked:
        taken.unlinked.add(origin)
        if taken.doubt:
            receiver.doubt(BlindSpot(taken.doubt, taken.since))
            taken.cleared.add(origin)
        return
    else:
        broken = walk(receiver, chain, way_ahead(receiver, chain))[1]
        is_elsewhere = chain.scattered or chain.partition not in taken.ends
        if is_elsewhere and not taken.is_settled and not broken:
            taken.marks[origin] = chain.highest  # These may have been sent before what was lost.
            return
        if any(hole.since > receiver.topic.settled_at for hole in broken if not hole.owed):
            return  # What they name may yet be read in another partition.
        if broken and broken[0].doubt == "baseline":
            (taken.cleared if taken.doubt else taken.unproven).add(origin)
            return
        edge = max(mark, footing.has or NOTHING)
        found = [
            replace(lost, after=hole.after, through=hole.through)
            for hole in broken
            if hole.cause in (Cause.MISSING, Cause.DELETED)
            if not hole.owed or taken.is_beside_named
            if taken.records or not hole.doubt
            if hole.after <= edge < hole.through or (is_elsewhere and hole.doubt)
        ]
    taken.cleared.add(origin)
    for hole in found:
        if taken.accepted:
            spans.add(footing.accepted, Span(hole.after, hole.through))
        footing.owe(hole)
    others = [receiver.topic.chains[name] for name in receiver.topic.chains.keys() - taken.cleared]
    if found and not any(other.legacy for other in others):
        taken.doubt = taken.doubt or "unseen"  # This origin's gap now stands for the loss.
        taken.is_beside_named = False
