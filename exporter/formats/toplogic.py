"""TopLogic's TL-Sync, versions 1 and 2."""

from collections.abc import Sequence

from exporter.config import StreamConfig
from exporter.formats.base import (
    Contents,
    Format,
    Message,
    can_decode,
    decode_record,
    undecoded_records,
)
from exporter.model.records import Records
from tlsync import NOTHING, Changeset, Unreadable
from tlsync.toplogic import count_operations, decode, decode_columns

_GLOBAL = """"node" = '__global__'"""


class TopLogicFormat(Format):
    chained = True
    checks_order = True
    max_retry_delay = 660.0  # Ten minutes between retries, and a minute to join its group again.
    isolation = "read_uncommitted"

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
    single_partition_reason = "TL-Sync sends with no key"

    def __init__(self, stream: StreamConfig) -> None:
        self._counts_operations = stream.count_operations

    def read(self, messages: Sequence[Message]) -> Contents:
        values = [each.value() for each in messages]
        try:
            links = decode_columns(values)
            records = undecoded_records(messages)
            records.origins, records.revisions, records.previous, records.commit_times_ms = links
        except Unreadable:
            # Decode one by one, so that only the bad messages get a fault.
            records = Records.of(decode_record(each, _decode) for each in messages)
            values = [v for v, fault in zip(values, records.faults, strict=True) if not fault]
        return Contents(records, count_operations(values) if self._counts_operations else {}, [])

    @staticmethod
    def detects(message: Message) -> bool:
        return can_decode(decode, message.value())

    @staticmethod
    def resend_sql(from_nothing: bool) -> list[str]:
        conditions = ["LIKE 'TLSync.lastSentRevisionAtDate%'"]
        if from_nothing:
            # Otherwise the first resent changeset links to the sender's last message, and a
            # receiver that has nothing refuses it.
            conditions.append("= 'TLSync.lastSendMessageRevision'")
        return [
            f'DELETE FROM "TL_PROPERTIES" WHERE {_GLOBAL} AND "propKey" {condition};'
            for condition in conditions
        ]

    @staticmethod
    def skip_gap_sql(origin: str, after: int, through: int) -> str | None:
        """The statement changes nothing until the receiver is at the gap, so it skips no more."""
        key = f"'TLSync.source{int(origin)}.lastProcessedRev'"
        if after == NOTHING:
            return (
                'INSERT INTO "TL_PROPERTIES" ("node", "propKey", "propValue")'
                f" VALUES ('__global__', {key}, '{through}');"
            )
        return (
            f"""UPDATE "TL_PROPERTIES" SET "propValue" = '{through}' WHERE {_GLOBAL}"""
            f""" AND "propKey" = {key} AND "propValue" = '{after}';"""
        )


def _decode(message: Message) -> Changeset | None:
    return decode(message.value())
