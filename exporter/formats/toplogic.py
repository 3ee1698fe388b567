"""TopLogic's TL-Sync, versions 1 and 2."""

from collections.abc import Sequence

from exporter.formats.base import Format, Message, record_of, unread
from exporter.ledger.events import Tally
from exporter.ledger.records import Records
from tlsync import Unreadable
from tlsync.toplogic import count_operations, decode, decode_columns


class TopLogic(Format):
    chained = True
    checks_order = True
    longest_back_off = 660.0  # Ten minutes between retries, and a minute to join its group again.
    isolation = "read_uncommitted"

    def __init__(self, counts_operations: bool) -> None:
        self._counts_operations = counts_operations

    def read(self, messages: Sequence[Message]) -> tuple[Records, Tally]:
        values = [each.value() for each in messages]
        try:
            links = decode_columns(values)
            records = unread(messages)
            records.origins, records.revisions, records.previous, records.commit_times_ms = links
        except Unreadable:
            records = Records.of(record_of(m, lambda each: decode(each.value())) for m in messages)
            values = [v for v, fault in zip(values, records.faults, strict=True) if not fault]
        return records, count_operations(values) if self._counts_operations else {}
