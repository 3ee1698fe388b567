"""Where to move a group whose client may skip its queue: see core/progress/out_of_range.py."""

from exporter.core.snapshot import LedgerSnapshot, ReceiverSnapshot
from exporter.model.records import Offsets
from exporter.status.wording import listed


def offsets_to_restore(ledger: LedgerSnapshot, receiver: ReceiverSnapshot) -> Offsets:
    """By partition, where the group's offset must be set for it to read its queue."""
    # An empty partition is moved with the others, as records may come before the group starts.
    offsets = receiver.out_of_range if receiver.is_current else {}
    has_queue = any(offset < ledger.logs[partition].end for partition, offset in offsets.items())
    return offsets if has_queue else {}


def describe_risk(offsets: Offsets) -> str:
    return (
        f"It has no valid offset on partition {listed([str(each) for each in offsets])}."
        " With auto.offset.reset=latest, which is Kafka's default, it would skip its queue."
    )
