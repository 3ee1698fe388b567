"""One evaluation of one receiver: update its progress, judge it, and update its gaps."""

from collections.abc import Callable

from exporter.core.gaps.book import GapBook
from exporter.core.gaps.judge import judge
from exporter.core.log.chain import Chain
from exporter.core.progress import holes
from exporter.core.progress.checkpoints import reconcile_checkpoint
from exporter.core.progress.cursor import advance_cursor, assume_unobserved_applied
from exporter.core.progress.evidence import unproven
from exporter.core.progress.queue import measure, record_waiting
from exporter.core.progress.receiver import Receiver
from exporter.core.progress.sender import follow_instances
from exporter.core.progress.unidentified import identify_losses, reopen_unidentified_parts
from exporter.model.events import Checkpoint
from exporter.model.gaps import BlindSpot, Cause, Finding, Gap, GapState, Hole, LostRange
from exporter.model.settings import REPORTED_FOR
from tlsync import NOTHING


def update_progress(receiver: Receiver, sender: Checkpoint | None, now: float) -> None:
    """Apply the commits and checkpoints that were read. The order of these steps matters."""
    progress = receiver.progress
    preserve_gaps(receiver, [gap for gap in receiver.open_gaps if _is_forgotten(receiver, gap)])
    follow_instances(receiver)
    # The first checkpoint is the baseline. Any later one must wait for `identify_losses`, because
    # it would move the applied revision past the link that identifies a loss.
    if progress.reconciled_checkpoint is None:
        reconcile_checkpoint(receiver, now)
    if not progress.baseline_commit and not receiver.awaits_first_checkpoint(now):
        identify_losses(receiver, sender, now)
    if receiver.awaits_link:
        receiver.is_cursor_waiting = True
        return
    reconcile_checkpoint(receiver, now)  # Before the cursor moves, so that it can disprove a hole.
    advance_cursor(receiver, now)
    reconcile_checkpoint(receiver, now)  # Again, if it had to wait for the cursor.


def settle_decided_holes(receiver: Receiver, now: float) -> None:
    """Drop what is decided. This needs no record, so it is safe with an outdated journal."""
    _drop_decided(receiver, now)
    reopen_unidentified_parts(receiver)
    record_waiting(receiver, now)


def settle_and_judge(receiver: Receiver, now: float) -> list[Finding]:
    """Judge twice if the first findings move a blind spot behind the receiver."""
    settle_decided_holes(receiver, now)
    findings = judge(receiver, now)
    chains, has_moved = receiver.topic.chains, False
    for finding in findings:
        if finding.origin is not None and not finding.pending:
            chain = chains[finding.origin]
            has_moved |= assume_unobserved_applied(receiver, chain, finding.hole, now)
    return judge(receiver, now) if has_moved else findings


def update_gaps(
    receiver: Receiver,
    book: GapBook,
    findings: list[Finding],
    new_id: Callable[[], str],
    now: float,
) -> None:
    were_open = list(book.open)
    book.reconcile(findings, receiver.disproved, new_id, now)
    receiver.disproved.clear()
    if any(gap.state is GapState.REPAIRED for gap in were_open):
        receiver.progress.unblocked_at = now
    if not book.open and not any(each.pending and not each.hole.is_link for each in findings):
        receiver.progress.forget_lost_ranges()


def record_replay(receiver: Receiver, book: GapBook, lost: list[LostRange], now: float) -> bool:
    """End the gaps that a replay has repaired, where no revisions let the judge see the copies."""
    progress = receiver.progress
    if receiver.stream.chained or progress.lost_ranges != lost:
        return False
    for reason in sorted({each.why_more_may_be_lost or "" for each in lost} - {""}):
        receiver.add_blind_spot(BlindSpot(reason, now))
    progress.copies_end = receiver.topic.read_to
    progress.unidentified_losses, progress.unblocked_at = [], now
    progress.forget_lost_ranges()
    for gap in [each for each in book.open if not each.is_of_missing_rows]:
        book.end(gap, GapState.REPAIRED, now)
    return True


def blind_spots(receiver: Receiver, findings: list[Finding], now: float) -> list[BlindSpot]:
    """The blind spots in its backlog, then those behind its cursor."""
    spots = [
        BlindSpot(hole.uncertainty, hole.noticed_at)
        if finding.origin is None
        else BlindSpot(hole.uncertainty, 0, finding.origin, hole.after, hole.through)
        for finding in findings
        if (hole := finding.hole).uncertainty and not finding.pending
    ]
    spots += receiver.progress.blind_spots
    spots += [
        BlindSpot("restarted", restart.first.seen_at, name, NOTHING, restart.reuses_through)
        for name, chain in receiver.topic.chains.items()
        if (restart := chain.restart) and not restart.is_checked
        if now - restart.first.seen_at < REPORTED_FOR
        or receiver.topic.latest_revision(name) < restart.reuses_through
    ]
    spots += [
        BlindSpot("disordered", chain.joined_at, name, NOTHING, chain.joined_through)
        for name, chain in receiver.topic.chains.items()
        if chain.multi_partition and now - chain.joined_at < REPORTED_FOR
    ]
    if receiver.topic.state.compacted and receiver.topic.chains and measure(receiver).depth:
        spots.append(BlindSpot("compacted", 0))
    return spots


def preserve_gaps(receiver: Receiver, gaps: list[Gap]) -> None:
    """Copy open gaps into its progress. Without their records they would look repaired."""
    for gap in gaps:
        if gap.origin is None or gap.after is None or gap.through is None:
            continue
        origin, hole = receiver.origin_progress(gap.origin), Hole(gap.cause, gap.after, gap.through)
        if origin.applied_revision is None:
            origin.applied_revision = gap.after
        chain = receiver.topic.chains[gap.origin]
        is_ahead = origin.applied_revision < gap.through or origin.generation < chain.generation
        if is_ahead and gap.cause is not Cause.CONFLICT:
            origin.add_outstanding(hole)
        else:
            holes.add(origin.passed, hole)


def _is_forgotten(receiver: Receiver, gap: Gap) -> bool:
    """Whether only a link shows the gap, and the chain has had to drop that link."""
    link, chain = gap.blocked_by, receiver.topic.chains.get(gap.origin or "")
    if link is None or chain is None or gap.after is None:
        return False
    origin = receiver.origin_progress(chain.origin)
    if any(gap.matches(chain.origin, hole) for hole in (*origin.outstanding, *origin.passed)):
        return False
    if chain.multi_partition:
        return gap.after < chain.joined_through
    return receiver.topic.has_forgotten(chain, link.partition, link.offset)


def _drop_decided(receiver: Receiver, now: float) -> None:
    """Drop disproved, filled and acknowledged holes, and blind spots that are decided or old."""
    progress = receiver.progress
    for name, origin in progress.origins.items():
        if (applied := origin.applied_revision) is None:
            continue
        for hole in list(origin.passed):
            is_verified = hole.may_be_applied and hole.through <= origin.verified_revision
            if is_verified and hole.was_carried_through(hole.through):
                origin.passed.remove(hole)
                receiver.disproved.append((name, hole))
        chain = receiver.topic.chains.get(name)
        if chain and origin.passed and receiver.topic.state.partitions > 1:
            _drop_late(receiver, chain, now)
        is_behind = chain is not None and origin.generation < chain.generation
        if chain and chain.restart and is_behind and receiver.checks_order:
            origin.give_up_lost(chain.restart)
        origin.passed = origin.unacknowledged(origin.passed)
        origin.outstanding = [hole for hole in origin.outstanding if hole.through > applied]
        checkpoint = receiver.revision_in(progress.checkpoint, name)
        lowest = applied if checkpoint is None else min(applied, checkpoint)
        if not is_behind or receiver.checks_order:
            origin.acknowledged = [each for each in origin.acknowledged if each.through >= lowest]
    progress.blind_spots = [
        spot
        for spot in progress.blind_spots
        if now - spot.since < REPORTED_FOR and not _is_decided(receiver, spot)
    ]


def _drop_late(receiver: Receiver, chain: Chain, now: float) -> None:
    """The changeset of a link that it has passed may come on another partition, seen or unseen."""
    origin = receiver.origin_progress(chain.origin)
    links = [hole for hole in origin.passed if hole.is_link]
    origin.passed = [hole for hole in origin.passed if hole not in links]
    for hole in links:
        if chain.may_hide(hole.after, hole.through) or hole.after < chain.joined_through:
            left = unproven(receiver, chain.origin, hole, receiver.topic.why_unobserved)
        else:
            left = holes.without([hole], chain.carried) if chain.multi_partition else [hole]
        receiver.go_past(chain.origin, left, now)


def _is_decided(receiver: Receiver, spot: BlindSpot) -> bool:
    if spot.origin is not None and spot.after is not None and spot.through is not None:
        is_gap = any(g.contains(spot.origin, spot.after, spot.through) for g in receiver.open_gaps)
        return is_gap or receiver.origin_progress(spot.origin).verified_revision >= spot.through
    if spot.reason == "reused":  # A checkpoint is the same for both uses of a revision.
        return False
    # A spot with no revisions needs a later checkpoint that has verified every origin's newest.
    chains = receiver.topic.chains.values()
    if not chains or receiver.progress.checkpoint_reconciled_at <= spot.since:
        return False
    return all(receiver.origin_progress(c.origin).verified_revision >= c.highest for c in chains)
