"""Finds a receiver's opaque position in the order of arrival, where it serves as its commit.

One mark is sought at a time, onward from the last that was found, and no record is looked at twice
for it. The receiver's socket may be ahead of ours, so a mark is given `grace` to arrive. Only then
is it sought behind, and if it is not there either, the receiver is unknown.
"""

from exporter.ledger.datastreams.socket_state import PARTITION, Placing, shown
from exporter.ledger.events import Group, Problem
from exporter.ledger.judging.receiver import Receiver
from exporter.ledger.log.journal import Journal
from exporter.ledger.picture.wording import duration

MOST_SEARCHED = 100_000  # Records in one go, which the ledger's thread spends tens of ms on.


def group_of(receiver: Receiver, placing: Placing, is_polled: bool, now: float) -> Group | None:
    """What Kafka would say of its group. None while there is no news."""
    state, grace = receiver.state, receiver.settings.grace
    if not is_polled and (reported := state.reports.position(now - receiver.stream.stale_after)):
        placing.latest, placing.read_at = reported
    _search(placing, receiver.topic.journal, grace, now)
    if reason := _why_unknown(receiver, placing, is_polled, now):
        state.commits_at = 0  # Its last commit is no ground for a queue or a stall.
        return Group(problem=Problem(reason))
    if placing.placed != placing.latest:
        state.waiting.clear()  # It has moved, though we cannot yet tell where to.
    return None if placing.problem else Group({PARTITION: placing.offset})


def _why_unknown(receiver: Receiver, placing: Placing, is_polled: bool, now: float) -> str | None:
    age = now - placing.read_at
    if placing.problem and (age > receiver.settings.grace or placing.placed is None):
        return f"Its position cannot be read: {placing.problem}"
    if placing.latest is None and is_polled:
        return "Its position has not been read yet."
    if placing.latest is None:
        return "It has reported no position, and none is configured to be read."
    if age > receiver.stream.stale_after:
        return (
            f"Its position has not been {'read' if is_polled else 'reported'} for {duration(age)}."
        )
    if placing.is_lost or placing.placed is None:
        return (
            f"Its position {shown(placing.latest)} has not been found among the records that the"
            " sidecar has seen. It may be from before those, ahead of them, or of another stream."
        )
    return None


def _search(placing: Placing, journal: Journal, grace: float, now: float) -> None:
    if placing.latest == placing.placed:
        placing.sought, placing.is_lost = None, False
    if placing.sought is not None:
        _go_on(placing, journal, grace, now)
    if placing.sought is None and placing.latest != placing.placed:
        placing.sought, placing.sought_at = placing.latest, now
        placing.ahead, placing.behind = placing.offset, 0
        _go_on(placing, journal, grace, now)
    if placing.placed is not None:
        _pass_needless(placing, journal)


def _go_on(placing: Placing, journal: Journal, grace: float, now: float) -> None:
    end, is_overdue = journal.logs[PARTITION].next, now - placing.sought_at >= grace
    found, placing.ahead = _find(journal, placing.sought, placing.ahead, end)
    if found is None and is_overdue:
        found, placing.behind = _find(journal, placing.sought, placing.behind, placing.offset)
    if found is not None:
        placing.placed, placing.offset = placing.sought, found + 1
        placing.sought, placing.is_lost = None, False
    elif is_overdue:
        placing.is_lost = True
        is_exhausted = placing.ahead >= end and placing.behind >= placing.offset
        if is_exhausted and placing.latest != placing.sought:
            placing.sought = None


def _find(journal: Journal, mark: int | None, low: int, high: int) -> tuple[int | None, int]:
    """The mark's offset if it was found, and how far it has been sought."""
    low = max(low, journal.logs[PARTITION].first)
    high = max(low, min(high, low + MOST_SEARCHED))
    return next(
        (r.offset for r in journal.records(PARTITION, low, high) if r.mark == mark), None
    ), high


def _pass_needless(placing: Placing, journal: Journal) -> None:
    """No checkpoint will ever move over these, so they must not look like waiting work."""
    for record in journal.records(PARTITION, placing.offset, journal.logs[PARTITION].next):
        is_needless = record.repeated or record.mark in (None, placing.placed)
        if record.offset != placing.offset or not is_needless:
            return
        placing.offset += 1
