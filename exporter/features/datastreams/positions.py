"""Finds a receiver's position among the records that have arrived, which gives it an offset.

A position is opaque, so it can only be searched for. One is sought at a time, onward from the last
that was found, and no record is looked at twice for it. The receiver's socket may be ahead of the
sidecar's, so the record gets `grace` to arrive. Only then is it sought behind, and if it is not
there either, the receiver's state is unknown.
"""

from exporter.core.log.journal import JournalReader
from exporter.core.snapshot import ReceiverSnapshot
from exporter.features.datastreams.state import PositionSearch, hash_text
from exporter.model.events import ARRIVAL_ORDER, Problem, ReceiverPosition
from exporter.status.wording import duration

MAX_SEARCHED = 100_000  # Records at a time, which take the engine's thread tens of milliseconds.


def locate(
    receiver: ReceiverSnapshot,
    search: PositionSearch,
    journal: JournalReader,
    is_polled: bool,
    stale_after: float,
    now: float,
) -> ReceiverPosition:
    """`is_polled`: the sidecar reads the position, rather than the receiver reporting it."""
    grace = receiver.settings.grace
    if not is_polled:
        search.problem = None
        if reported := receiver.reports.position(since=now - stale_after):
            search.latest, search.read_at = reported
    _search(search, journal, grace, now)
    if reason := _why_unknown(search, is_polled, now - search.read_at, grace, stale_after):
        return ReceiverPosition(problem=Problem(reason))
    offset = None if search.problem else search.offset
    return ReceiverPosition(offset, is_moving=search.found != search.latest)


def _why_unknown(
    search: PositionSearch, is_polled: bool, age: float, grace: float, stale_after: float
) -> str | None:
    if search.problem and (age > grace or search.found is None):
        return f"Its position cannot be read: {search.problem}"
    if search.latest is None and is_polled:
        return "Its position has not been read yet."
    if search.latest is None:
        return "It has reported no position, and none is configured to be read."
    if age > stale_after:
        how = "read" if is_polled else "reported"
        return f"Its position has not been {how} for {duration(age)}."
    if search.has_failed or search.found is None:
        return (
            f"Its position {hash_text(search.latest)} has not been found among the records that the"
            " sidecar has seen. It may be from before those, ahead of them, or of another stream."
        )
    return None


def _search(search: PositionSearch, journal: JournalReader, grace: float, now: float) -> None:
    if search.latest == search.found:
        search.searching_for, search.has_failed = None, False
    if search.searching_for is not None:
        _continue(search, journal, grace, now)
    if search.searching_for is None and search.latest != search.found:
        search.searching_for, search.search_began_at = search.latest, now
        search.searched_ahead, search.searched_behind = search.offset, 0
        _continue(search, journal, grace, now)
    if search.found is not None:
        _skip_without_position(search, journal)


def _continue(search: PositionSearch, journal: JournalReader, grace: float, now: float) -> None:
    wanted, end = search.searching_for, journal.logs[ARRIVAL_ORDER].journal_end
    is_overdue = now - search.search_began_at >= grace
    offset, search.searched_ahead = _find(journal, wanted, search.searched_ahead, end)
    if offset is None and is_overdue:
        offset, search.searched_behind = _find(
            journal, wanted, search.searched_behind, search.offset
        )
    if offset is not None:
        search.found, search.offset = wanted, offset + 1
        search.searching_for, search.has_failed = None, False
    elif is_overdue:
        search.has_failed = True
        is_exhausted = search.searched_ahead >= end and search.searched_behind >= search.offset
        if is_exhausted and search.latest != wanted:
            search.searching_for = None


def _find(
    journal: JournalReader, wanted: int | None, low: int, high: int
) -> tuple[int | None, int]:
    """Return the offset of the hash if it was found, and how far the journal was searched."""
    low = max(low, journal.logs[ARRIVAL_ORDER].journal_start)
    high = max(low, min(high, low + MAX_SEARCHED))
    records = journal.records(ARRIVAL_ORDER, low, high)
    return next((each.offset for each in records if each.position_hash == wanted), None), high


def _skip_without_position(search: PositionSearch, journal: JournalReader) -> None:
    """Skip records with no new position. No receiver saves those, so they would look queued."""
    end = journal.logs[ARRIVAL_ORDER].journal_end
    for record in journal.records(ARRIVAL_ORDER, search.offset, end):
        has_no_new_position = record.repeated or record.position_hash in (None, search.found)
        if record.offset != search.offset or not has_no_new_position:
            return
        search.offset += 1
