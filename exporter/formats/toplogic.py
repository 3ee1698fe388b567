"""TopLogic's TL-Sync, versions 1 and 2."""

from collections.abc import Sequence

from exporter.formats.base import Format, Message, record_of
from exporter.ledger.events import Record, Tally
from tlsync import Unreadable
from tlsync.toplogic import count_operations, decode, decode_all


class TopLogic(Format):
    chained = True
    checks_order = True
    longest_back_off = 660.0  # Ten minutes between retries, and a minute to join its group again.
    isolation = "read_uncommitted"

    def __init__(self, counts_operations: bool) -> None:
        self._counts_operations = counts_operations

    def read(self, messages: Sequence[Message]) -> tuple[list[Record], Tally]:
        values = [each.value() for each in messages]
        try:
            records = [
                Record(each.offset(), each.timestamp()[1], len(each), changeset)
                for each, changeset in zip(messages, decode_all(values), strict=True)
            ]
        except Unreadable:
            records = [
                record_of(each, lambda message: decode(message.value())) for each in messages
            ]
            values = [v for v, record in zip(values, records, strict=True) if record.changeset]
        return records, count_operations(values) if self._counts_operations else {}
