"""Checks a receiver's own checkpoint against its backlog and its committed offsets."""

from msgspec.structs import replace

from exporter.core.log.chain import Chain, Run
from exporter.core.progress.backlog import backlog
from exporter.core.progress.holes import MAX_LISTED
from exporter.core.progress.receiver import Receiver
from exporter.core.progress.replay import holes_ahead, reachable_revision, take_new_uses
from exporter.model.events import ANY_ORIGIN, Checkpoint, ReportReceived
from exporter.model.gaps import BlindSpot, Cause, Hole
from tlsync import NOTHING

SEARCH_RADIUS = 100 * MAX_LISTED  # Offsets around its commit in which skipped revisions are sought.


def record_checkpoint(receiver: Receiver, checkpoint: Checkpoint) -> bool:
    """Return whether any of its revisions has risen."""
    progress, before = receiver.progress, receiver.progress.checkpoint
    progress.checkpoint_problem = checkpoint.problem
    if checkpoint.problem:
        return False
    progress.checkpoint = checkpoint
    progress.pending_checkpoint = progress.pending_checkpoint or checkpoint
    if before is None or before.revisions == checkpoint.revisions:
        return False
    progress.waiting_since.clear()
    progress.moved_at = checkpoint.ended
    has_risen = any(n > before.revisions.get(o, NOTHING) for o, n in checkpoint.revisions.items())
    if has_risen:
        is_by_person = _is_set_past_gap(receiver, before, checkpoint)
        progress.unblocked_at = checkpoint.ended if is_by_person else 0
    return has_risen


def _is_set_past_gap(receiver: Receiver, old: Checkpoint, new: Checkpoint) -> bool:
    """Whether it has moved to the last revision of an acknowledged gap, which no record brings."""
    return any(
        receiver.revision_in(old, name) != loss.through == receiver.revision_in(new, name)
        for name, origin in receiver.progress.origins.items()
        for loss in origin.acknowledged
    )


def record_report(receiver: Receiver, event: ReportReceived) -> Checkpoint | None:
    """Return the checkpoint that the reports amount to, unless the sidecar reads one itself."""
    reports = receiver.progress.reports
    report = event.report
    if report.checkpoint:  # A guard keeps the origins of every deployment.
        is_retired = receiver.topic.is_retired
        known = {o: each for o, each in report.checkpoint.items() if not is_retired(o)}
        report = replace(report, checkpoint=known)
    reports.add(report, event.at)
    if not event.report.checkpoint or not receiver.stream.chained:
        return None
    if receiver.settings.has_checkpoint:
        return None
    revisions = reports.checkpoint(since=event.at - receiver.stream.stale_after)
    return Checkpoint(event.receiver, event.at, event.at, revisions, partial=True)


def reconcile_checkpoint(receiver: Receiver, now: float) -> None:
    """Move each origin's applied revision to the pending checkpoint.

    A checkpoint beyond a hole waits for commits and records read after it, which may explain it.
    Newer ones do not replace it meanwhile, or a busy receiver's would never be applied.
    """
    _expire_reported(receiver, now)
    progress, topic = receiver.progress, receiver.topic
    checkpoint = progress.pending_checkpoint
    if checkpoint is None or progress.baseline_commit or not topic.logs:
        return
    is_topic_read_since = min(topic.caught_up_at, progress.commits_read_at) >= checkpoint.ended
    is_confirmed = is_topic_read_since and not receiver.is_cursor_waiting
    is_first_checkpoint = progress.reconciled_checkpoint is None and not receiver.open_gaps
    is_done = True
    for name in checkpoint.revisions.keys() - topic.chains.keys() - {ANY_ORIGIN}:
        if topic.is_retired(name):
            continue
        if is_first_checkpoint or (is_confirmed and topic.complete_at >= checkpoint.ended):
            receiver.origin_progress(name).applied_revision = checkpoint.revisions[name]
        is_done &= receiver.origin_progress(name).applied_revision == checkpoint.revisions[name]
    checks_order = receiver.checks_order
    for name, chain in topic.chains.items():
        origin, revision = receiver.origin_progress(name), receiver.revision_in(checkpoint, name)
        if revision is None:
            continue
        applied = origin.applied_revision
        if applied is None and not checks_order:
            # Start before its backlog: it may have read over a broken link in there.
            runs = backlog(receiver, chain)
            applied = min(revision, runs[0].assumed_applied) if runs else revision
            origin.applied_revision = applied
        if applied is None or (is_first_checkpoint and checks_order):
            origin.applied_revision = revision if applied is None else max(revision, applied)
        elif revision > applied and not _advance(receiver, chain, revision, is_confirmed, now):
            is_done = False
            continue
        _rewind_to_trailing_checkpoint(receiver, chain, revision, checkpoint.began, now)
        if checks_order and not chain.legacy:
            origin.verified_revision = revision
    if is_done:
        progress.reconciled_checkpoint = checkpoint
        is_latest = checkpoint is progress.checkpoint
        progress.pending_checkpoint = None if is_latest else progress.checkpoint


def _expire_reported(receiver: Receiver, now: float) -> None:
    progress, latest = receiver.progress, receiver.progress.checkpoint
    is_old = latest and now - latest.ended > receiver.stream.stale_after
    if is_old and not receiver.settings.has_checkpoint and not progress.pending_checkpoint:
        progress.checkpoint = progress.checkpoint_problem = None


def _advance(
    receiver: Receiver, chain: Chain, revision: int, is_confirmed: bool, now: float
) -> bool:
    """Raise the applied revision, disproving or passing each hole below. False: it must wait."""
    topic, checks_order = receiver.topic, receiver.checks_order
    origin, runs = receiver.origin_progress(chain.origin), backlog(receiver, chain)
    below = [
        hole
        for hole in holes_ahead(receiver, chain, runs)
        if hole.after < revision and (hole.outstanding or hole.cause is not Cause.CONFLICT)
    ]
    is_confirmed &= not any(topic.caught_up_at < hole.noticed_at <= now for hole in below)
    if revision > chain.highest and (checkpoint := receiver.progress.pending_checkpoint):
        # It may read uncommitted, and have come past a hole that a transaction still hides.
        is_confirmed &= topic.complete_at >= checkpoint.ended
    if (below or revision > chain.highest) and not is_confirmed:
        return False
    has_one_partition = chain.partition is not None and not chain.multi_partition
    applies_in_order = checks_order or has_one_partition or topic.state.partitions == 1
    for hole in below:
        # A checkpoint inside a lost range shows that the receiver read up to there before the loss.
        is_inside = revision <= hole.through and hole.was_carried_through(revision)
        is_inside &= not _may_have_read_on(receiver, chain, hole, revision)
        is_first_since_loss = (
            hole.outstanding and receiver.progress.checkpoint_reconciled_at < hole.noticed_at
        )
        could_be_read = bool(hole.may_be_applied or is_first_since_loss or hole.uncertainty)
        could_be_read |= _lies_behind_cursor(receiver, chain, hole, revision)
        if is_inside and applies_in_order and could_be_read:
            receiver.disproved.append((chain.origin, hole))
            if not checks_order or chain.legacy:  # It would not have noticed an earlier deletion.
                receiver.add_blind_spot(BlindSpot("raced", now, chain.origin, hole.after, revision))
        else:
            receiver.go_past(chain.origin, [hole], now)
    read_at = receiver.progress.checkpoint_reconciled_at
    just_lost = [hole for hole in origin.outstanding if hole.noticed_at >= read_at]
    after = min((low for hole in just_lost for low, _ in hole.never_carried), default=revision)
    if after < revision and not (below or checks_order):
        # It may have read over a broken link just before a purge, rather than the copies after it.
        receiver.add_blind_spot(BlindSpot("raced", now, chain.origin, after, revision))
    if not just_lost:  # It may have applied the first use of revisions that were just lost.
        taken = take_new_uses(receiver, chain, runs, revision)
        if any(_may_have_old_use(receiver, chain, run) for run in taken):
            receiver.add_blind_spot(BlindSpot("reused", now))
    origin.applied_revision = revision
    return True


def _lies_behind_cursor(receiver: Receiver, chain: Chain, hole: Hole, revision: int) -> bool:
    """Whether it was moved over the hole's first changesets, and may have gone back for them."""
    if not (receiver.checks_order and hole.is_link and revision < hole.through):
        return False
    behind = receiver.topic.runs(chain, {}, receiver.progress.cursor)
    return reachable_revision(hole.after, behind) >= revision


def _may_have_read_on(receiver: Receiver, chain: Chain, hole: Hole, revision: int) -> bool:
    """Whether a link has widened a loss by later records, which the receiver went on with."""
    recorded = receiver.origin_progress(chain.origin).outstanding
    read_at = receiver.progress.checkpoint_reconciled_at
    if receiver.checks_order or not hole.outstanding or read_at < hole.noticed_at:
        return False
    if any(each.after < revision <= each.through for each in recorded):
        return False
    has_had_grace = read_at >= hole.noticed_at + receiver.settings.grace
    return has_had_grace or receiver.topic.has_unobserved_since(hole.noticed_at)


def _may_have_old_use(receiver: Receiver, chain: Chain, run: Run) -> bool:
    """Whether a run reuses lost revisions, which a checkpoint that trailed may not have shown."""
    read_at = receiver.progress.checkpoint_reconciled_at
    return any(
        hole.overlaps(run.base, run.highest) and read_at < hole.noticed_at + receiver.settings.grace
        for hole in receiver.origin_progress(chain.origin).outstanding
    )


def _rewind_to_trailing_checkpoint(
    receiver: Receiver, chain: Chain, revision: int, read_at: float, now: float
) -> None:
    """Find changesets that the group's offset has skipped.

    A checkpoint may trail the offsets for the grace period, as on a replica. After that, the
    checkpoint is right, and the revisions between the two are outstanding.
    """
    origin = receiver.origin_progress(chain.origin)
    applied = origin.applied_revision
    assert applied is not None
    if revision >= applied or (origin.checkpoint_lag and revision >= origin.checkpoint_lag[0]):
        origin.checkpoint_lag = None
    if revision >= applied:
        return
    origin.checkpoint_lag = origin.checkpoint_lag or (applied, now)
    if read_at < receiver.end_of_wait(origin.checkpoint_lag[1], receiver.settings.grace):
        return

    # It had gone past these. If it reads them again, they may hold a conflict's new changesets.
    origin.acknowledged = [
        each
        for each in origin.acknowledged
        if not (revision <= each.after and each.through <= applied and chain.has_conflict)
    ]
    for hole in origin.passed:
        if hole.after >= revision:
            origin.add_outstanding(hole)
    origin.passed = [hole for hole in origin.passed if hole.after < revision]
    missing = _revisions_near_commit(receiver, chain.origin, revision, applied)
    skipped = Hole(Cause.SKIPPED, revision, applied, 0, missing, may_be_applied=not chain.legacy)
    origin.add_outstanding(skipped)
    origin.applied_revision, origin.checkpoint_lag = revision, None
    origin.verified_revision = min(origin.verified_revision, revision)


def _revisions_near_commit(
    receiver: Receiver, origin: str, after: int, through: int
) -> tuple[int, ...]:
    """Search ahead of the commit too, since an earlier checkpoint may have been there."""
    journal = receiver.topic.journal
    revisions = {
        changeset.revision
        for partition, commit in receiver.progress.max_committed.items()
        for record in journal.records(partition, commit - SEARCH_RADIUS, commit + SEARCH_RADIUS)
        if (changeset := record.changeset) and changeset.origin == origin
        if after < changeset.revision <= through
    }
    return tuple(sorted(revisions)[:MAX_LISTED])
