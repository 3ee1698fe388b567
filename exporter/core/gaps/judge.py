"""Going on from where it is, over what the topic still holds, would a receiver miss something?

For each origin, a receiver has an *applied revision*, a *backlog* of runs from its cursor to the
end of the log, *outstanding* holes that left the backlog before it had applied them, and *passed*
holes that it went on without. Four rules keep and judge them:

1. A hole is *pending* until every source that could refute it has been read after it was noticed:
   the other partitions, what a transaction hides there, and the checkpoint (progress/evidence.py).
2. Deletion, truncation and reset move revisions from the backlog to the outstanding holes
   (progress/losses.py), and so does a sender's checkpoint that the topic never reaches
   (progress/sender.py). Records that the tail did not observe are a range with an open end, which
   the origin's next link closes (progress/unidentified.py).
3. Commits and checkpoints move the applied revision, as far as they are evidence that the receiver
   has read (progress/evidence.py, cursor.py and checkpoints.py).
4. The judge replays the backlog from the applied revision (progress/replay.py). Wherever a link
   points at a revision that has not been reached by then, there is a hole. So is whatever is still
   outstanding at the end, and whatever was passed. Copies are simply part of the backlog, so a hole
   that they fill in the right order is no longer found.

Each hole becomes a `Finding`, of one of three kinds:

| The hole                                              | Is            | And                    |
|-------------------------------------------------------|---------------|------------------------|
| could still be refuted by a source that is not read   | `pending`     | opens and ends nothing |
| may lie in records that the sidecar did not observe   | a blind spot  | warns                  |
| is neither                                            | a gap         | may stop the receiver  |

Lost records whose revisions are not known are findings too, with no origin. So are rows that their
transaction counts and the topic lacks (progress/missing_rows.py). The judge keeps no record of its
findings: book.py matches them with the gaps that are open.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from exporter.core.log.chain import Chain, Run
from exporter.core.progress.backlog import backlog, find_resent
from exporter.core.progress.evidence import is_confirmed
from exporter.core.progress.holes import join, within_limit, without
from exporter.core.progress.missing_rows import contents_of
from exporter.core.progress.queue import RECEIVER_BATCH, measure, stalled_partitions
from exporter.core.progress.receiver import Receiver
from exporter.core.progress.replay import holes_ahead, reachable_revision
from exporter.model.gaps import Cause, Finding, GapState, Hole, Location
from tlsync import NOTHING


def judge(receiver: Receiver, now: float) -> list[Finding]:
    is_stalled = bool(stalled_partitions(receiver))
    findings = [
        finding
        for chain in receiver.topic.chains.values()
        for finding in _judge_origin(receiver, chain, now, is_stalled)
    ]
    for loss in receiver.progress.unidentified_losses:
        if loss.acknowledged:
            continue
        hole = Hole(
            loss.cause,
            NOTHING,
            NOTHING,
            loss.noticed_at,
            uncertainty=loss.uncertainty,
            commit_seen_at=loss.commit_seen_at,
        )
        state = GapState.PASSED if loss.passed else GapState.REACHED
        # Only a link could refute it, and a stream with no chain has no links to wait for.
        may_be_refuted = receiver.stream.chained and not loss.uncertainty
        pending = may_be_refuted and not is_confirmed(receiver, None, hole, now)
        findings.append(Finding(None, hole, state, pending, records=loss.records))
    lost = receiver.progress.lost_contents
    findings = [replace(each, lost=lost) if each.hole.is_removed else each for each in findings]
    if receiver.progress.missing_rows:
        findings.append(_judge_missing_rows(receiver))
    return findings


def _judge_missing_rows(receiver: Receiver) -> Finding:
    """They have no offset, so only the time tells whether the receiver has gone past them."""
    missing, oldest_at = receiver.progress.missing_rows, measure(receiver).oldest_at
    is_ahead = oldest_at is not None and oldest_at * 1000 <= min(each.sent_ms for each in missing)
    state, lost = GapState.AHEAD if is_ahead else GapState.PASSED, contents_of(missing)
    hole, rows = Hole(Cause.MISSING, NOTHING, NOTHING), sum(lost.row_counts.values())
    return Finding(None, hole, state, pending=False, records=rows, lost=lost)


def _judge_origin(
    receiver: Receiver, chain: Chain, now: float, is_stalled: bool
) -> Iterator[Finding]:
    origin = chain.origin
    checkpoint = receiver.revision_in(receiver.progress.checkpoint, origin)
    for hole in _passed(receiver, chain):
        is_restored = checkpoint is not None and checkpoint <= hole.after
        is_restored &= not hole.precedes_restart
        state = GapState.REACHED if is_restored else GapState.PASSED
        pending = not is_confirmed(receiver, origin, hole, now)
        takes_copies = receiver.settings.idempotent and hole.can_be_copied
        yield Finding(origin, hole, state, pending, skips_copies=not (is_restored or takes_copies))

    runs = backlog(receiver, chain)
    proven: list[Hole] = []
    unconfirmed: list[Hole] = []
    for hole in holes_ahead(receiver, chain, runs):
        if not is_confirmed(receiver, origin, hole, now):
            unconfirmed.append(hole)
        elif hole.uncertainty:
            yield Finding(origin, hole, GapState.AHEAD, pending=False)
        elif proven and _are_one_loss(proven[-1], hole):
            proven[-1] = join(proven[-1], hole)
        else:
            proven.append(hole)
    for hole in within_limit(unconfirmed):
        yield Finding(origin, hole, GapState.AHEAD, pending=True)
    for hole in within_limit(proven):
        is_reached = _is_reached(receiver, chain, hole, is_stalled)
        state = GapState.REACHED if is_reached else GapState.AHEAD
        is_restored = checkpoint is not None and checkpoint <= hole.after
        skips_copies = hole.cause is Cause.CONFLICT and not is_restored
        yield Finding(
            origin, hole, state, False, _first_copy(hole, runs), skips_copies=skips_copies
        )


def _passed(receiver: Receiver, chain: Chain) -> list[Hole]:
    """Partitions have no common order, so copies on any of them make up for what was deleted."""
    passed = receiver.origin_progress(chain.origin).passed
    lost = [hole for hole in passed if hole.is_removed]
    if not lost or not chain.multi_partition or receiver.checks_order:
        return passed
    return [h for h in passed if h not in lost] + without(lost, find_resent(receiver, chain))


def _are_one_loss(first: Hole, second: Hole) -> bool:
    return first.outstanding and second.outstanding and first.noticed_at == second.noticed_at


def _is_reached(receiver: Receiver, chain: Chain, hole: Hole, is_stalled: bool) -> bool:
    """Whether nothing that the receiver needs lies before the hole, or it is stalled close by."""
    own, location = receiver.origin_progress(chain.origin), hole.revealed_by
    is_next = own.applied_revision is not None and own.applied_revision >= hole.after
    is_next &= not receiver.is_before_restart(chain)
    if location is None or chain.multi_partition:
        return is_next or is_stalled
    journal, partition = receiver.topic.journal, location.partition
    cursor = receiver.progress.cursor[partition]
    if is_stalled and journal.count(partition, cursor, location.offset) <= RECEIVER_BATCH:
        return True
    # Behind the journal's first offset, only the applied revisions show what it still needs.
    is_in_journal = cursor >= journal.logs[partition].journal_start
    at_cursor = journal.revisions_before(partition, cursor) if is_in_journal else {}
    return is_next and all(
        revision == at_cursor.get(origin)
        or revision <= (receiver.origin_progress(origin).applied_revision or NOTHING)
        for origin, revision in journal.revisions_before(partition, location.offset).items()
        if is_in_journal or origin != chain.origin
    )


def _first_copy(hole: Hole, runs: list[Run]) -> Location | None:
    """The first copy, if copies behind the changeset that revealed the hole fill all of it."""
    if hole.revealed_by is None or hole.cause is Cause.CONFLICT:
        return None
    later = [run for run in runs if run.first.offset > hole.revealed_by.offset]
    copies = next((run for run in later if run.base <= hole.after), None)
    is_filled = copies and reachable_revision(hole.after, later) >= hole.through
    return copies.first if copies and is_filled else None
