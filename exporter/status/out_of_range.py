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
    if ledger.settings.source != KAFKA or not receiver.is_current:
        return {}
    # An empty partition is moved with the others, as records may come before the group starts.
    offsets = {partition: receiver.cursor[partition] for partition in sorted(receiver.out_of_range)}
    has_queue = any(offset < ledger.logs[partition].end for partition, offset in offsets.items())
    return offsets if has_queue else {}
