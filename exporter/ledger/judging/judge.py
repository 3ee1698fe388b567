"""Going on from where it is, over what the stream still holds, would a receiver miss something?"""

from collections.abc import Iterator

from exporter.ledger.judging.findings import Finding, GapState
from exporter.ledger.judging.holes import Cause, Hole, fewer, join
from exporter.ledger.judging.receiver import Receiver
from exporter.ledger.judging.way import furthest, holes_ahead, way_ahead
from exporter.ledger.log.chain import Chain, Run
from exporter.ledger.log.spans import Place
from tlsync import NOTHING

RECEIVER_BATCH = 500  # TL-Sync commits no oftener, so it may be stuck this far past its commit.


def judge(receiver: Receiver, now: float, is_stalled: bool = False) -> list[Finding]:
    findings = [
        finding
        for chain in receiver.topic.chains.values()
        for finding in _judge_origin(receiver, chain, now, is_stalled)
    ]
    for taken in receiver.state.takens:
        if taken.accepted:
            continue
        hole = Hole(
            taken.cause,
            NOTHING,
            NOTHING,
            taken.since,
            doubt=taken.doubt,
            commit_seen_at=taken.commit_seen_at,
        )
        state = GapState.PASSED if taken.passed else GapState.REACHED
        # Only a link could still explain it, and a stream with no chain has none to wait for.
        pending = receiver.stream.chained and not taken.doubt and is_pending(receiver, hole, now)
        findings.append(Finding(None, hole, state, pending, records=taken.records))
    return findings


def is_pending(receiver: Receiver, hole: Hole, now: float, chain: Chain | None = None) -> bool:
    topic = receiver.topic
    settled_at = topic.settled_at
    if hole.cause is Cause.DELETED and chain and not chain.scattered:
        # Another partition without a leader must not hide what was deleted from this one.
        log = topic.logs.get(chain.partition or 0)
        settled_at = log.settled_at if log else settled_at
    return (
        receiver.undecided
        or settled_at < hole.since
        or receiver.awaits_checkpoint(hole.since if hole.owed or hole.provable else 0, now)
    )


def _judge_origin(
    receiver: Receiver, chain: Chain, now: float, is_stalled: bool
) -> Iterator[Finding]:
    origin, footing = chain.origin, receiver.footing(chain.origin)
    checkpoint = receiver.checkpointed(receiver.state.checkpoint, origin)
    for hole in footing.passed:
        is_back = checkpoint is not None and checkpoint <= hole.after
        state = GapState.REACHED if is_back else GapState.PASSED
        yield Finding(origin, hole, state, is_pending(receiver, hole, now, chain))

    runs = way_ahead(receiver, chain)
    certain: list[Hole] = []
    uncertain: list[Hole] = []
    for hole in holes_ahead(receiver, chain, runs):
        if is_pending(receiver, hole, now, chain):
            uncertain.append(hole)
        elif hole.doubt:
            yield Finding(origin, hole, GapState.AHEAD, pending=False)
        elif certain and hole.owed and certain[-1].owed and hole.since == certain[-1].since:
            certain[-1] = join(certain[-1], hole)  # Pieces of one loss.
        else:
            certain.append(hole)
    for hole in fewer(uncertain):
        yield Finding(origin, hole, GapState.AHEAD, pending=True)
    for hole in fewer(certain):
        is_reached = _is_reached(receiver, chain, hole, is_stalled)
        state = GapState.REACHED if is_reached else GapState.AHEAD
        yield Finding(origin, hole, state, pending=False, resent_at=_resent_at(hole, runs))


def _is_reached(receiver: Receiver, chain: Chain, hole: Hole, is_stalled: bool) -> bool:
    has, place = receiver.footing(chain.origin).has, hole.revealed_by
    is_next = has is not None and has >= hole.after
    if place is None or chain.scattered:
        return is_next or is_stalled
    journal, cursor = receiver.topic.journal, receiver.state.cursor[place.partition]
    if is_stalled and journal.count(place.partition, cursor, place.offset) <= RECEIVER_BATCH:
        return True
    behind = journal.revisions_before(place.partition, cursor)
    return is_next and all(
        revision == behind.get(origin) or revision <= (receiver.footing(origin).has or NOTHING)
        for origin, revision in journal.revisions_before(place.partition, place.offset).items()
    )


def _resent_at(hole: Hole, runs: list[Run]) -> Place | None:
    if hole.revealed_by is None or hole.cause is Cause.CONFLICT:
        return None
    later = [run for run in runs if run.opener.offset > hole.revealed_by.offset]
    first = next((run for run in later if run.floor <= hole.after), None)
    return first.opener if first and furthest(hole.after, later) >= hole.through else None
