"""Brings one receiver's record up to date with all that has been read."""

from collections.abc import Callable

from exporter.ledger.events import Checkpoint
from exporter.ledger.judging.checkpoints import follow_checkpoint
from exporter.ledger.judging.commits import follow_commits, trust_next_link
from exporter.ledger.judging.findings import Finding, GapState
from exporter.ledger.judging.judge import judge
from exporter.ledger.judging.queue import is_stalled, note_waiting
from exporter.ledger.judging.receiver import BlindSpot, Receiver
from exporter.ledger.judging.takens import explain_takens, revive_takens
from exporter.ledger.settings import RECENT


def review(
    receiver: Receiver,
    sender: Checkpoint | None,
    new_id: Callable[[], str],
    now: float,
    is_current: bool,
) -> list[Finding]:
    """`is_current` is false while the journal may describe a log that no longer exists."""
    state = receiver.state
    if is_current:
        if state.checked is None:  # The first sets the baseline; later ones would hide a link.
            follow_checkpoint(receiver, now)
        if not state.history and not receiver.awaits_checkpoint(0, now):
            explain_takens(receiver, sender, now)
        follow_checkpoint(receiver, now)
        follow_commits(receiver, now)
        follow_checkpoint(receiver, now)
    else:
        receiver.undecided = True
    _let_go(receiver, now)
    revive_takens(receiver)
    note_waiting(receiver, now)

    findings = judge(receiver, now, is_stalled(receiver))
    trusted = [
        trust_next_link(receiver, receiver.topic.chains[finding.origin], finding.hole, now)
        for finding in findings
        if finding.origin is not None and not finding.pending
    ]
    if any(trusted):
        findings = judge(receiver, now, is_stalled(receiver))
    if is_current:
        before = list(state.gaps.open)
        state.gaps.reconcile(findings, receiver.excused, new_id, now)
        receiver.excused.clear()
        if any(gap.state is GapState.REPAIRED for gap in before):
            state.cleared_at = now
    return findings


def blind_spots(receiver: Receiver, findings: list[Finding]) -> list[BlindSpot]:
    """Those still on its way, then those behind it."""
    ahead = [
        BlindSpot(hole.doubt, hole.since)
        if finding.origin is None
        else BlindSpot(hole.doubt, 0, finding.origin, hole.after, hole.through)
        for finding in findings
        if (hole := finding.hole).doubt and not finding.pending
    ]
    return [*ahead, *receiver.state.blind_spots]


def _let_go(receiver: Receiver, now: float) -> None:
    """Drop what the receiver has proved that it has, what was accepted, and what is old."""
    state = receiver.state
    for origin, footing in state.footings.items():
        if footing.has is None:
            continue
        for hole in list(footing.passed):
            if (
                hole.provable
                and hole.through <= footing.proven
                and not hole.breaks_below(hole.through)
            ):
                footing.passed.remove(hole)
                receiver.excused.append((origin, hole))
        footing.passed = footing.unaccepted(footing.passed)
        footing.owed = [hole for hole in footing.owed if hole.through > footing.has]
        checkpoint = receiver.checkpointed(state.checkpoint, origin)
        beyond = footing.has if checkpoint is None else min(footing.has, checkpoint)
        footing.accepted = [span for span in footing.accepted if span.high >= beyond]
    state.blind_spots = [
        spot
        for spot in state.blind_spots
        if now - spot.since < RECENT and not _is_decided(receiver, spot)
    ]


def _is_decided(receiver: Receiver, spot: BlindSpot) -> bool:
    state = receiver.state
    if spot.origin is not None and spot.after is not None and spot.through is not None:
        is_gap = any(gap.includes(spot.origin, spot.after, spot.through) for gap in state.gaps.open)
        return is_gap or receiver.footing(spot.origin).proven >= spot.through
    # Its checkpoint has reached the newest changesets, and it checks each link on the way.
    chains = receiver.topic.chains.values()
    is_read = bool(chains) and state.checked_at > spot.since
    return is_read and all(receiver.footing(c.origin).proven >= c.highest for c in chains)
