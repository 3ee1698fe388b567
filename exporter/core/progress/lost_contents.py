"""Names what a receiver's lost records held, so that a person knows what to load again."""

from collections import Counter

from exporter.core.progress.receiver import Receiver
from exporter.model.losses import LostContents, OffsetRange, SourcePoint, is_date
from exporter.model.records import Records, is_unreadable


def record_lost_contents(receiver: Receiver, partition: int, low: int, high: int) -> None:
    """Call it while the journal still has the records."""
    progress, topic = receiver.progress, receiver.topic
    if low >= high:
        return
    unread = topic.logs[partition].unseen_between(low, high)
    lost = LostContents([OffsetRange(partition, low, high - 1)], unread)
    for records in topic.journal.columns(partition, low, high):
        lost += _contents(records)
    progress.lost_contents = (progress.lost_contents or LostContents()) + lost


def _contents(records: Records) -> LostContents:
    counts, points, unread = Counter[str](), [], 0
    for index, is_change in enumerate(records.are_changes):
        time_ms = records.commit_times_ms[index] or records.source_times_ms[index]
        if is_change and time_ms and is_date(time_ms):
            points.append((time_ms, index))
        for table, rows in (records.row_counts[index] or {}).items():
            counts[table] += rows
        unread += is_unreadable(records.faults[index])
    earliest, latest = (
        SourcePoint(point[0], records.source_positions[point[1]]) if point else None
        for point in (min(points, default=None), max(points, default=None))
    )
    return LostContents([], unread, counts, earliest, latest)
