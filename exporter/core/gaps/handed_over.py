"""A loss that a former leader saw after its last save.

Mostly the next leader finds it too. But where a log was recreated or truncated, the records that
came after that save leave no trace, and in a stream without links nothing later reveals them.
"""

from exporter.core.gaps.book import GapBook
from exporter.core.progress.receiver import Receiver, UnidentifiedLoss
from exporter.model.events import LossHandedOver
from exporter.model.gaps import Finding, LostRange


def record_if_missed(
    receiver: Receiver, book: GapBook, findings: list[Finding], loss: LossHandedOver
) -> bool:
    """Returns False while this ledger may yet find the loss itself, with more detail."""
    progress = receiver.progress
    if progress.commits_read_at <= loss.at or any(each.pending for each in findings):
        return False
    if not any(gap.opened_at > loss.since for gap in (*book.open, *book.ended)):
        cursor = dict(progress.cursor)
        progress.unidentified_losses.append(
            UnidentifiedLoss(loss.cause, loss.at, cursor, loss.records, uncertainty=None)
        )
        progress.lost_ranges = [*progress.lost_ranges, LostRange(min(cursor), None, None)]
    return True
