"""Rows that never reached the topic. They have no offset, so every receiver lacks them."""

from collections import Counter

from msgspec.structs import replace

from exporter.core.progress.receiver import Receiver
from exporter.model.events import RowsArrived, RowsMissing, RowsUnchecked
from exporter.model.gaps import BlindSpot
from exporter.model.losses import (
    MAX_NAMED_TRANSACTIONS,
    LostContents,
    MissingRows,
    SourcePoint,
    is_date,
)


def record_rows(receiver: Receiver, event: RowsMissing | RowsArrived | RowsUnchecked) -> None:
    progress = receiver.progress
    match event:
        case RowsMissing():
            progress.missing_rows = _with(progress.missing_rows, event.rows)
        case RowsArrived():
            arrived = event.transaction, event.table
            left = [m for m in progress.missing_rows if (m.transaction, m.table) != arrived]
            if len(left) < len(progress.missing_rows):
                progress.missing_rows, progress.copies_end = left, receiver.topic.read_to
        case RowsUnchecked():
            progress.blind_spots = [s for s in progress.blind_spots if s.reason != event.reason]
            receiver.add_blind_spot(BlindSpot(event.reason, event.at))


def contents_of(missing: list[MissingRows]) -> LostContents:
    counts = Counter[str]()
    for each in missing:
        counts[each.table] += each.count
    times = [each.source_ms for each in missing if each.source_ms and is_date(each.source_ms)]
    return LostContents(
        row_counts=dict(counts),
        earliest=SourcePoint(min(times)) if times else None,
        latest=SourcePoint(max(times)) if times else None,
        transactions=list(dict.fromkeys(each.transaction for each in missing if each.transaction)),
    )


def _with(missing: list[MissingRows], rows: MissingRows) -> list[MissingRows]:
    if len(missing) < MAX_NAMED_TRANSACTIONS:
        return [*missing, rows]
    others = [m for m in missing if (m.transaction, m.table) != (None, rows.table)]
    before = sum(m.count for m in missing if (m.transaction, m.table) == (None, rows.table))
    return [*others, replace(rows, transaction=None, count=before + rows.count)]
