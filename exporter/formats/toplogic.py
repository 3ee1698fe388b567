"""TopLogic's TL-Sync, versions 1 and 2."""

from collections.abc import Sequence

from exporter.formats.base import Format, Message, record_of
from exporter.ledger.events import Record, Tally
from tlsync import Unreadable
from tlsync.toplogic import count_operations, decode


class TopLogic(Format):
    chained = True
    checks_order = True
    longest_back_off = 660.0  # Ten minutes between retries, and a minute to join its group again.
    isolation = "read_uncommitted"

    def __init__(self, counts_operations: bool) -> None:
        self._counts_operations = counts_operations

    def read(self, messages: Sequence[Message]) -> tuple[list[Record], Tally]:
        try:  # The product's hot loop, which a call for each message would slow by a tenth.
            records = [
                Record(each.offset(), each.timestamp()[1], len(each), decode(each.value()))
                for each in messages
            ]
        except Unreadable:
            records = [
                record_of(each, lambda message: decode(message.value())) for each in messages
            ]
        if not self._counts_operations:
            return records, {}
        pairs = zip(messages, records, strict=True)
        return records, count_operations(
            [each.value() for each, record in pairs if record.changeset]
        )
