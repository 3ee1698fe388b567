"""Holds a receiver's own checkpoint against its way and its offsets."""

from exporter.ledger.events import ANY_ORIGIN, Checkpoint, Reported
from exporter.ledger.judging.holes import MOST_NAMED, Cause, Hole
from exporter.ledger.judging.receiver import BlindSpot, Receiver
from exporter.ledger.judging.way import holes_ahead, way_ahead
from exporter.ledger.log.chain import Chain
from tlsync import NOTHING


def note_checkpoint(receiver: Receiver, checkpoint: Checkpoint) -> None:
    state = receiver.state
    state.checkpoint_problem = checkpoint.problem
    if checkpoint.problem:
        return
    if state.checkpoint and state.checkpoint.revisions != checkpoint.revisions:
        state.waiting.clear()
        state.moved_at = checkpoint.ended
        if any(_rose(state.checkpoint, *item) for item in checkpoint.revisions.items()):
            state.stops.note_progress(checkpoint.began, receiver.settings.grace)
    state.checkpoint = checkpoint
    state.staged = state.staged or checkpoint


def note_report(receiver: Receiver, reported: Reported) -> None:
    """A checkpoint that the sidecar reads for itself outranks one that is reported."""
    state, at = receiver.state, reported.at
    state.reports.note(reported.report, at)
    fresh_since = at - receiver.stream.stale_after
    if state.stops.latch and all(report.stopped for report in state.reports.since(fresh_since)):
        state.stops.obeyed_at = state.stops.obeyed_at or at
    else:
        state.stops.obeyed_at = None
    if reported.report.checkpoint and receiver.stream.chained:
        revisions = state.reports.checkpoint(fresh_since)
        if not receiver.settings.has_checkpoint:
            note_checkpoint(
                receiver, Checkpoint(reported.receiver, at, at, revisions, partial=True)
            )


def follow_checkpoint(receiver: Receiver, now: float) -> None:
    """A checkpoint beyond a hole waits for commits and records read after it, which may explain
    it. It stays staged meanwhile, or ever newer ones could keep it waiting for good."""
    _expire_reported(receiver, now)
    state, topic, checkpoint = receiver.state, receiver.topic, receiver.state.staged
    if checkpoint is None or state.history or not topic.logs:
        return
    is_settled = min(topic.settled_at, state.commits_at) >= checkpoint.ended
    is_settled &= not receiver.undecided
    is_baseline = state.checked is None and not state.gaps.open
    is_done = True
    for origin in checkpoint.revisions.keys() - topic.chains.keys() - {ANY_ORIGIN}:
        if is_settled or is_baseline:
            receiver.footing(origin).has = checkpoint.revisions[origin]
        is_done &= receiver.footing(origin).has == checkpoint.revisions[origin]
    for origin, chain in topic.chains.items():
        footing, revision = receiver.footing(origin), receiver.checkpointed(checkpoint, origin)
        if revision is None:
            continue
        if footing.has is None and not receiver.settings.checks_order:
            # It may have read over a broken link that still lies on its way.
            footing.has = min([revision, *(run.baseline for run in way_ahead(receiver, chain)[:1])])
        if footing.has is None or (is_baseline and receiver.settings.checks_order):
            footing.has = revision if footing.has is None else max(revision, footing.has)
        elif revision > footing.has and not _advance(receiver, chain, revision, is_settled, now):
            is_done = False
            continue
        _check_lag(receiver, chain, revision, checkpoint.began, now)
        if receiver.settings.checks_order and not chain.legacy:
            footing.proven = revision
    if is_done:
        state.checked = checkpoint
        state.staged = None if checkpoint is state.checkpoint else state.checkpoint


def _expire_reported(receiver: Receiver, now: float) -> None:
    state = receiver.state
    is_old = state.checkpoint and now - state.checkpoint.ended > receiver.stream.stale_after
    if is_old and not receiver.settings.has_checkpoint and not state.staged:
        state.checkpoint = state.checkpoint_problem = None


def _advance(receiver: Receiver, chain: Chain, revision: int, is_settled: bool, now: float) -> bool:
    footing = receiver.footing(chain.origin)
    behind = [
        hole
        for hole in holes_ahead(receiver, chain, way_ahead(receiver, chain))
        if hole.after < revision and (hole.owed or hole.cause is not Cause.CONFLICT)
    ]
    is_settled &= all(hole.since <= receiver.topic.settled_at for hole in behind)
    if (behind or revision > chain.highest) and not is_settled:
        return False
    is_confined = chain.partition is not None and not chain.scattered
    is_in_order = is_confined or receiver.topic.state.partitions == 1
    for hole in behind:
        # A checkpoint among the vanished changesets shows that they were read before they went.
        is_new = hole.owed and receiver.state.checked_at < hole.since
        is_among = revision <= hole.through and not hole.breaks_below(revision)
        is_among &= receiver.settings.checks_order or is_in_order
        if is_among and (hole.provable or is_new or hole.doubt):
            receiver.excused.append((chain.origin, hole))
            if not receiver.settings.checks_order or chain.legacy:  # Unless they went in two steps.
                receiver.doubt(BlindSpot("raced", now, chain.origin, hole.after, revision))
        else:
            receiver.go_past(chain.origin, [hole], now)
    footing.has = revision
    return True


def _check_lag(receiver: Receiver, chain: Chain, revision: int, began: float, now: float) -> None:
    """A checkpoint may trail the offsets for a while, as on a replica. After that, it is right."""
    footing = receiver.footing(chain.origin)
    assert footing.has is not None
    if footing.lacking and revision >= footing.lacking[0]:
        footing.lacking = None
    if revision >= footing.has:
        footing.lacking = None
        return
    footing.lacking = footing.lacking or (footing.has, now)
    if began < footing.lacking[1] + receiver.settings.grace:
        return

    for hole in footing.passed:
        if hole.after >= revision:
            footing.owe(hole)
    footing.passed = [hole for hole in footing.passed if hole.after < revision]
    missing = _carried_nearby(receiver, chain.origin, revision, footing.has)
    footing.owe(Hole(Cause.SKIPPED, revision, footing.has, 0, missing, not chain.legacy))
    footing.has, footing.lacking = revision, None
    footing.proven = min(footing.proven, revision)


def _carried_nearby(receiver: Receiver, origin: str, after: int, through: int) -> tuple[int, ...]:
    """Ahead of its offsets too, since its checkpoint may have been there."""
    reach = 100 * MOST_NAMED
    revisions = {
        changeset.revision
        for partition, end in receiver.state.furthest.items()
        for record in receiver.topic.journal.records(partition, end - reach, end + reach)
        if (changeset := record.changeset) and changeset.origin == origin
        if after < changeset.revision <= through
    }
    return tuple(sorted(revisions)[:MOST_NAMED])


def _rose(before: Checkpoint, origin: str, revision: int) -> bool:
    return revision > before.revisions.get(origin, NOTHING)
