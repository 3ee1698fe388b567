"""A receiver that checks order halts at an acknowledged gap, until its checkpoint is set."""

from collections.abc import Iterator
from typing import NamedTuple

from exporter.core.log.ranges import RevisionRange
from exporter.core.snapshot import LedgerSnapshot, ReceiverSnapshot
from exporter.status import wording
from tlsync import NOTHING


class AcknowledgedGap(NamedTuple):
    """One that the receiver has not been seen to pass."""

    advice: str
    is_checkpoint_known: bool  # If not, it may have been set: only the next commit shows that.
    is_reached: bool
    is_halted: bool  # The receiver is known to stand at it, and only a person can change that.


def position_of(receiver: ReceiverSnapshot, name: str) -> int:
    """The revision that it compares an origin's next link with."""
    origin = receiver.origins[name]
    known = [each for each in (origin.checkpoint, origin.applied_revision) if each is not None]
    # A checkpoint that can no longer be read may be older than its commits.
    return max(known if receiver.checkpoint_problem else known[:1], default=NOTHING)


def acknowledged_losses_ahead(
    ledger: LedgerSnapshot, receiver: ReceiverSnapshot
) -> Iterator[tuple[str, RevisionRange]]:
    """Those at which it will halt, with their origins."""
    if not (receiver.checks_order and ledger.settings.chained):
        return
    for name, origin in receiver.origins.items():
        for loss in origin.acknowledged:
            if position_of(receiver, name) < loss.through and not ledger.chains[name].legacy:
                yield name, loss


def next_acknowledged_gap(
    ledger: LedgerSnapshot, receiver: ReceiverSnapshot
) -> AcknowledgedGap | None:
    found = []
    for name, loss in acknowledged_losses_ahead(ledger, receiver):
        origin = receiver.origins[name]
        is_known = origin.checkpoint is not None and not receiver.checkpoint_problem
        is_reached = position_of(receiver, name) >= loss.after
        # With several origins, it may still be working on the records of the others.
        is_halted = is_known and is_reached and len(ledger.chains) == 1
        is_halted &= not receiver.reports.is_guarded
        advice = _advice(ledger, receiver, loss.through, is_known)
        found.append(AcknowledgedGap(advice, is_known, is_reached, is_halted))
    return max(found, key=lambda gap: gap.is_reached, default=None)


def _advice(
    ledger: LedgerSnapshot, receiver: ReceiverSnapshot, through: int, is_checkpoint_known: bool
) -> str:
    text = (
        f"It refuses to pass an acknowledged gap until its checkpoint is {through}."
        f" {wording.recovery_hint(ledger.settings.name, receiver.settings.name)}"
    )
    if receiver.reports.is_guarded:
        return f"A tlsync.Guard sets its own checkpoint once it is not stopped. {text}"
    if not is_checkpoint_known:
        return f"Only its next commits can show whether its checkpoint was set. {text}"
    return text
