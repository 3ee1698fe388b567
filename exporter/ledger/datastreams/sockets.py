"""What the workers of a data stream, and a person, do to its ledger."""

from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from exporter.ledger.control import Order, Refused
from exporter.ledger.datastreams.placing import group_of
from exporter.ledger.datastreams.socket_state import (
    PARTITION,
    Halt,
    Placing,
    Resume,
    SocketState,
    shown,
)
from exporter.ledger.events import Extent, Outage, Problem, Reading, TailPlan
from exporter.ledger.judging.receiver import BlindSpot
from exporter.ledger.stream import StreamLedger

Keyword = Literal["earliest", "now"]


class Start(Struct, frozen=True):
    """Where a connection begins. It is wanted for as long as the plan is the ledger's."""

    plan: TailPlan
    begin: str
    resume: Resume | None  # What the service may send again.
    orders: int
    at: float


class Description(Struct, frozen=True):
    status: str | None = None
    quality: str | None = None
    fingerprints: dict[str, int] | None = None
    problem: str | None = None


def prepare(ledger: StreamLedger, configured_begin: str, now: float) -> Start:
    state, tailing = _own_state(ledger), ledger.tailing
    if not ledger.topic.logs:
        state.placings.clear()
        state.hole = None
    tailing.lose_place(now)
    tailing.survey(Reading(now, now, _extents(ledger)))
    tailing.comparisons.clear()  # The order of arrival is never cut and written again.
    assert tailing.plan is not None, "a survey ends the loss of place"
    state.halt = None
    resume = None if state.mark is None else Resume(state.begin, state.records)
    return Start(tailing.plan, state.begin or configured_begin, resume, state.orders, now)


def note_alive(ledger: StreamLedger, start: Start, has_change: bool, now: float) -> None:
    """The socket is open, which is all the reading that there is."""
    state, settings = ledger.state.socket, ledger.settings.socket
    if settings is None or ledger.tailing.plan is not start.plan:
        return
    if start.begin == "now" and state.mark is None:  # Or the next connection would leave a hole.
        moment = datetime.fromtimestamp(start.at, UTC).isoformat(timespec="milliseconds")
        state.begin = moment.replace("+00:00", "Z")
    state.is_confirmed = has_change or start.resume is None
    state.quiet_since = state.quiet_since or now
    state.placings = {name: state.placings.get(name, Placing()) for name in ledger.receivers}
    groups = {}
    for name, placing in state.placings.items():
        is_polled = name in settings.polled
        placing.problem = placing.problem if is_polled else None
        if group := group_of(ledger.receivers[name], placing, is_polled, now):
            groups[name] = group
    ledger.apply(Reading(now, now, _extents(ledger), groups, compacted=False))


def note_down(ledger: StreamLedger, message: str, halt: Halt | None, now: float) -> None:
    ledger.state.socket.halt = halt
    ledger.apply(Outage(now, Problem(message, incurable=halt is not None)))


def note_position(ledger: StreamLedger, receiver: str, mark: int | Problem, now: float) -> None:
    placing = ledger.state.socket.placings.setdefault(receiver, Placing())
    if isinstance(mark, Problem):
        placing.problem = str(mark)
    else:
        placing.latest, placing.read_at, placing.problem = mark, now, None


def note_description(ledger: StreamLedger, new: Description, now: float) -> None:
    known = _own_state(ledger).described
    known.status, known.quality, known.problem = new.status, new.quality, new.problem
    if new.fingerprints is None:
        return
    if known.fingerprints not in (None, new.fingerprints):
        differing = (known.fingerprints or {}).items() ^ new.fingerprints.items()
        known.changed_keys, known.changed_at = sorted({key for key, _ in differing}), now
        known.changes += 1
    known.fingerprints = new.fingerprints


def reconnect(ledger: StreamLedger, order: Order, begin: Keyword | None) -> None:
    """From the saved position, or else giving that up. Only the sidecar's view has the hole."""
    state = ledger.state.socket
    if ledger.settings.socket is None:
        raise Refused("This is no data stream. The sidecar reconnects to Kafka by itself.")
    if begin and not order.reason:
        raise Refused("Giving up the saved position needs a reason.")
    detail = "from the saved position"
    if begin:
        detail = f"from {begin}" + (
            "" if state.mark is None else f", giving up {shown(state.mark)}"
        )
        state.begin, state.mark, state.records, state.quiet_since = begin, None, 0, None
        state.hole = ledger.topic.ends.get(PARTITION)
        for receiver in ledger.receivers.values():
            receiver.doubt(BlindSpot("unseen", order.at))
    state.orders += 1
    ledger.tailing.lose_place(order.at)
    ledger.record(order.act("reconnect", None, detail))


def _own_state(ledger: StreamLedger) -> SocketState:
    """A data stream is the same under a new address, but not under a new name."""
    settings, state = ledger.settings, ledger.state
    assert settings.socket is not None, "only a data stream has these workers"
    if state.socket.name != settings.socket.name:
        ledger.forget_journal()
        ledger.tailing.lose_place(0)
        state.socket = SocketState(settings.socket.name)
    state.identity.topic = settings.topic
    return state.socket


def _extents(ledger: StreamLedger) -> dict[int, Extent | None]:
    """Nothing is ever seen to be deleted, so no gap can be found."""
    return {PARTITION: Extent(0, 0, ledger.topic.ends.get(PARTITION, 0))}
