"""What people and alerts may do to a ledger. Every act is recorded with who, when and why."""

from enum import StrEnum

from msgspec import Struct

from exporter.ledger.judging.findings import GapState
from exporter.ledger.judging.gaps import Gap
from exporter.ledger.judging.receiver import Receiver
from exporter.ledger.judging.stops import Act
from exporter.ledger.picture import wording
from exporter.ledger.picture.views import Move
from exporter.ledger.stream import StreamLedger

PLACEHOLDER = "WHY"  # In printed commands, for the person to replace.


class Refused(Exception):
    """The ledger is unchanged, and the message says why."""


class Order(Struct, frozen=True):
    who: str
    reason: str
    at: float

    def act(self, action: str, receiver: Receiver | None, detail: str = "") -> Act:
        reason = ": ".join(filter(None, (detail, self.reason))) or "no reason given"
        return Act(action, self.who, self.at, reason, receiver.settings.name if receiver else None)


class AlertOutcome(StrEnum):
    STOPPED = "stopped"
    ALREADY_STOPPED = "already_stopped"
    HELD = "held"
    OVERRIDDEN = "overridden"
    QUIET = "quiet"
    NO_GAP = "no_gap"
    UNKNOWN_RECEIVER = "unknown_receiver"


def stop(ledger: StreamLedger, name: str, order: Order) -> bool:
    """Whether it was running. A hold keeps off only the stops that no person asked for."""
    receiver = ledger.receivers[name]
    if receiver.state.stops.latch:
        return False
    ledger.latch(receiver, order.act("stop", receiver))
    return True


def stop_for_alert(ledger: StreamLedger, name: str, who: str, now: float) -> AlertOutcome:
    """Only this ledger's own gap stops, so a late, repeated or misrouted alert is harmless."""
    state = ledger.receivers[name].state
    if state.stops.latch:
        return AlertOutcome.ALREADY_STOPPED
    if not state.gaps.open:
        return AlertOutcome.NO_GAP
    if ledger.receivers[name].settings.quiet:
        return AlertOutcome.QUIET
    if now < ledger.state.held_until:
        return AlertOutcome.HELD
    is_stopped = ledger.stop_for_gap(ledger.receivers[name], who, now)
    return AlertOutcome.STOPPED if is_stopped else AlertOutcome.OVERRIDDEN


def resume(ledger: StreamLedger, name: str, order: Order, force: bool) -> bool:
    """Whether it changed anything."""
    receiver = ledger.receivers[name]
    state = receiver.state
    stopping = [gap for gap in state.gaps.open if not gap.overridden]
    if force and not order.reason:
        raise Refused("Forcing needs a reason.")
    if state.gaps.open and not force and (stopping or state.stops.latch):
        raise Refused(
            f"Gap {state.gaps.open[0].id} is still open. Repair it (tlsync recover), accept the"
            " loss (tlsync ack), or resume with --force and a --reason."
        )
    if not (stopping or state.stops.latch):
        return False
    for gap in stopping:
        gap.overridden = True
    state.stops.resume()
    state.waiting.clear()  # It is not to blame for the time that it was stopped.
    state.cleared_at = order.at
    forced = f"forced past gap {_ids(state.gaps.open)}" if state.gaps.open else ""
    ledger.record(order.act("resume", receiver, forced))
    return True


def acknowledge(ledger: StreamLedger, name: str, order: Order, gap_id: str | None) -> list[Gap]:
    """Accept the loss of one gap, or of all that are open. It lifts no stop."""
    receiver = ledger.receivers[name]
    gaps = [gap for gap in receiver.state.gaps.open if gap_id in (None, gap.id)]
    if order.reason in ("", PLACEHOLDER):
        raise Refused("Acknowledging a loss needs a reason, in your own words.")
    if not gaps:
        others = _ids(receiver.state.gaps.open) or "none"
        raise Refused(f"There is no open gap{f' {gap_id}' if gap_id else ''}. Open: {others}.")
    for gap in gaps:
        _accept(receiver, gap, order.at)
        receiver.state.gaps.end(gap, GapState.ACKNOWLEDGED, order.at)
    receiver.state.waiting.clear()
    ledger.record(order.act("ack", receiver, f"gap {_ids(gaps)}"))
    return gaps


def hold(ledger: StreamLedger, order: Order, seconds: float) -> None:
    """It replaces any earlier hold, so none at all ends one."""
    ledger.state.held_until = order.at + seconds
    detail = f"until {wording.moment(order.at + seconds)}" if seconds else "ended"
    ledger.record(order.act("hold", None, detail))


def announce_moves(ledger: StreamLedger, name: str, order: Order, moves: list[Move]) -> None:
    """These commits will be a person's, and no sign that the receiver has read on."""
    receiver = ledger.receivers[name]
    receiver.state.moving_to = {move.partition: move.to_offset for move in moves}
    detail = ", ".join(f"partition {m.partition} to offset {m.to_offset}" for m in moves)
    ledger.record(order.act("recover", receiver, detail))


def _accept(receiver: Receiver, gap: Gap, now: float) -> None:
    if gap.origin is not None and gap.after is not None and gap.through is not None:
        receiver.footing(gap.origin).accept(gap.after, gap.through, now)
        return
    for taken in receiver.state.takens:
        taken.accepted |= not taken.doubt


def _ids(gaps: list[Gap]) -> str:
    return ", ".join(gap.id for gap in gaps[:10]) + (" and more" if gaps[10:] else "")
