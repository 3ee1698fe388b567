"""The answer of /health."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from exporter.ledger.picture.views import ReceiverView, Snapshot, State, StreamView

Status = Literal["pass", "warn", "fail"]

STUCK_AFTER = 30  # Seconds without a snapshot, of which there is one a second.

_WORST_FIRST: tuple[Status, ...] = ("fail", "warn", "pass")
STATUS_OF: dict[State, Status] = {
    State.STOPPED: "fail",
    State.GAP: "fail",
    State.ABSENT: "fail",
    State.STALLED: "fail",
    State.WAITING: "warn",
    State.UNKNOWN: "warn",
    State.LAGGING: "warn",
    State.OK: "pass",
}


class Check(Struct, omit_defaults=True):
    status: Status
    output: str
    state: State | None = None


class Health(Struct):
    status: Status
    output: str
    checks: dict[str, list[Check]]


def health(snapshot: Snapshot, now: float, is_narrowed: bool = False) -> Health:
    """What is quiet counts only when it is asked for by name."""
    # Receivers come first, so that a gap is what a person reads first.
    checks = {
        f"{stream.name}/{receiver.name}": _receiver_checks(receiver)
        for stream in snapshot.streams
        for receiver in stream.receivers
        if not receiver.quiet or receiver.stop or is_narrowed
    }
    checks |= {
        f"{stream.name}:source": _stream_checks(stream)
        for stream in snapshot.streams
        if not stream.quiet or is_narrowed
    }
    checks["sidecar"] = list(_own_checks(snapshot, now))
    named = [(name, check) for name, own in checks.items() for check in own]
    status = min((check.status for _, check in named), key=_WORST_FIRST.index)
    if status == "pass":
        return Health(status, "No gap is open, and no receiver is stuck.", checks)
    worst = [(name, check) for name, check in named if check.status == status]
    name, check = min(worst, key=lambda each: each[1].state not in (State.GAP, State.STOPPED))
    others = len({check.output for _, check in named if check.status != "pass"}) - 1
    more = f" ({others} more under checks.)" if others else ""
    return Health(status, f"{name.removesuffix(':source')}: {check.output}{more}", checks)


def _receiver_checks(receiver: ReceiverView) -> list[Check]:
    own = Check(STATUS_OF[receiver.state], receiver.detail, receiver.state)
    return [own, *(Check("warn", warning) for warning in receiver.warnings)]


def _stream_checks(stream: StreamView) -> list[Check]:
    checks = [Check("fail", stream.failure)] if stream.failure else []
    checks += [Check("warn", warning) for warning in stream.warnings]
    return checks or [Check("pass", f"Reading {stream.topic}.")]


def _own_checks(snapshot: Snapshot, now: float) -> Iterator[Check]:
    if snapshot.storage_problem:
        consequence = "Until then, what the sidecar learns is lost when it restarts."
        yield Check("fail", f"{snapshot.storage_problem} {consequence}")
    else:
        yield Check("pass", "Its state is saved.")
    if any(snapshot.discovery_problems) and not snapshot.streams:
        yield Check("fail", f"Nothing is watched. {' '.join(snapshot.warnings)}")
    yield from (Check("warn", warning) for warning in snapshot.warnings)
    if snapshot.fault:
        yield Check("fail", snapshot.fault)
    if now - snapshot.at > STUCK_AFTER:
        yield Check("fail", "Its ledger has stopped, so all of this is stale. Restart it.")
