"""Where to move a group whose client may skip its queue: see core/progress/out_of_range.py."""

from exporter.core.snapshot import LedgerSnapshot, ReceiverSnapshot
from exporter.model.records import Offsets

RISK = (
    "It has no offset in the log. With auto.offset.reset=latest, which is Kafka's default,"
    " it would skip its queue."
)


def offsets_to_restore(ledger: LedgerSnapshot, receiver: ReceiverSnapshot) -> Offsets:
    """By partition, where the group's offset must be set for it to read its queue."""
    if not receiver.is_current:
        return {}
    # An empty partition is moved with the others, as records may come before the group starts.
    offsets = {partition: receiver.cursor[partition] for partition in sorted(receiver.out_of_range)}
    has_queue = any(offset < ledger.logs[partition].end for partition, offset in offsets.items())
    return offsets if has_queue else {}
