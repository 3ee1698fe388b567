"""Where in the log a receiver's lost records stood, so that the vault can find them."""

from msgspec.structs import replace

from exporter.core.progress.holes import MAX_HOLES
from exporter.core.progress.receiver import Receiver
from exporter.model.gaps import LostRange, RecordId


def record_lost_range(
    receiver: Receiver, partition: int, low: int, high: int, why_more_may_be_lost: str | None
) -> None:
    """Call it while the journal still has the records."""
    journal, log = receiver.topic.journal, receiver.topic.logs[partition]
    if low >= high:
        return
    lost = LostRange(partition, None, None, why_more_may_be_lost)
    if not log.unseen_between(low, high):
        last = journal.record_before(partition, high)
        if last is None or last.offset < low:
            return  # They were all markers of transactions.
        cursor = max(receiver.progress.cursor[partition], log.journal_start)
        first = journal.record_from(partition, min(cursor, low)) or last
        first_id, last_id = (RecordId(each.offset, each.time_ms) for each in (first, last))
        lost = replace(lost, first=first_id, last=last_id)
    _add(receiver.progress.lost_ranges, lost)


def _add(ranges: list[LostRange], lost: LostRange) -> None:
    """Retention takes a piece at a time. Between two of those, the vault must hold all anyway."""
    own = [index for index, each in enumerate(ranges) if each.partition == lost.partition]
    earlier = ranges[own[-1]] if own else None
    if earlier is None or (earlier.why_more_may_be_lost and len(own) < MAX_HOLES):
        ranges.append(lost)
    elif earlier.why_more_may_be_lost or not (earlier.first and lost.first):
        ranges[own[-1]] = replace(lost, first=None, last=None)
    else:
        ranges[own[-1]] = replace(lost, first=earlier.first)
