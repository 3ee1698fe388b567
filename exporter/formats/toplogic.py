"""TopLogic's TL-Sync, versions 1 and 2."""

from collections.abc import Sequence

from exporter.config import StreamConfig
from exporter.formats.base import (
    DecodedBatch,
    Format,
    Message,
    SenderSql,
    can_decode,
    decode_record,
    undecoded_records,
)
from exporter.formats.dialects import Dialect
from exporter.formats.toplogic_sql import PROCESSED, Statements
from exporter.model.records import Records
from tlsync import NOTHING, Changeset, Unreadable
from tlsync.toplogic import count_operations, decode, decode_columns


class TopLogicFormat(Format):
    chained = True
    checks_order = True
    max_retry_delay = 660.0  # Ten minutes between retries, and a minute to join its group again.
    late_after = 0.0  # It sends one message at a time.

    linked_name = "version 2"
    upgrade_advice = (
        "The first version 2 message after legacy ones is at {where}."
        " Upgrade the receiver, or have the sender send version 1."
    )
    legacy_advice = (
        "Upgrade every receiver, and then every sender. In a sender's configuration, the"
        ' ChangeSetSerializer must have message-version="2.0.0", or none.'
    )
    mixed_versions_warning = "The others are version 2, which an old receiver cannot read."
    skip_gap_warning = (
        " Beware: TopLogic then drops every later change to the objects that were lost, with only a"
        " line in its log."
    )
    has_one_key = True

    def __init__(self, stream: StreamConfig) -> None:
        self._counts_operations = stream.count_operations

    def read(self, messages: Sequence[Message]) -> DecodedBatch:
        values = [each.value() for each in messages]
        try:
            links = decode_columns(values)
            records = undecoded_records(messages)
            records.origins, records.revisions, records.previous, records.commit_times_ms = links
        except Unreadable:
            # Decode one by one, so that only the bad messages get a fault.
            records = Records.of(decode_record(each, _decode) for each in messages)
            values = [v for v, fault in zip(values, records.faults, strict=True) if not fault]
        return DecodedBatch(
            records, count_operations(values) if self._counts_operations else {}, []
        )

    @staticmethod
    def detects(message: Message) -> bool:
        return can_decode(decode, message.value())

    @staticmethod
    def sender_sql(dialect: Dialect) -> SenderSql:
        return Statements(dialect)

    @staticmethod
    def skip_gap_sql(dialect: Dialect, origin: str, after: int, through: int) -> str | None:
        """The statement changes nothing until the receiver is at the gap, so it skips no more."""
        statements, key = Statements(dialect), PROCESSED.format(int(origin))
        if after == NOTHING:
            return f"{statements.insert(key, through)};"
        return f"{statements.update(key, after, through)};"


def _decode(message: Message) -> Changeset | None:
    return decode(message.value())
