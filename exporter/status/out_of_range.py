"""A loss can leave a group's offset outside the log. Its client then follows auto.offset.reset.

Kafka's default is `latest`, which skips all that is queued: the surviving records and the copies.
A receiver that checks order would halt at the next link, so only the others are at risk.
"""

from exporter.core.snapshot import LedgerSnapshot, ReceiverSnapshot
from exporter.model.records import Offsets
from exporter.model.settings import KAFKA

RISK = (
    "Its offset is no longer in the log. With auto.offset.reset=latest, which is Kafka's default,"
    " it would skip its queue."
)


def offsets_to_restore(ledger: LedgerSnapshot, receiver: ReceiverSnapshot) -> Offsets:
    """By partition, where the group's offset must be set for it to read its queue."""
    if ledger.settings.source != KAFKA or receiver.checks_every_link or not receiver.is_current:
        return {}
    if not _has_yet_to_read_on(receiver):  # A healthy commit may lie before a deleted marker.
        return {}
    has_lost_commits = receiver.has_committed and not receiver.commits
    return {
        partition: receiver.cursor[partition]
        for partition, log in sorted(ledger.logs.items())
        if has_lost_commits or receiver.commits.get(partition, log.start) < log.start
        if receiver.cursor.get(partition, log.end) < log.end
    }


def _has_yet_to_read_on(receiver: ReceiverSnapshot) -> bool:
    ended_at = max((gap.ended_at or 0 for gap in receiver.ended_gaps[-1:]), default=0)
    is_blocked = bool(receiver.gaps or receiver.stops.active)
    return is_blocked or receiver.unblocked_at > 0 or ended_at > receiver.moved_at
