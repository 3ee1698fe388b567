"""Turns Kafka messages into the ledger's records. Each format is a file and a line in `FORMATS`."""

from collections.abc import Sequence

from exporter.formats.base import DecodedBatch, Format, Message
from exporter.formats.canal import CanalFormat
from exporter.formats.dataworks import DataWorksFormat
from exporter.formats.debezium import DebeziumFormat
from exporter.formats.goldengate import GoldenGateFormat
from exporter.formats.headers import KafkaHeadersFormat
from exporter.formats.raw import RawFormat
from exporter.formats.schema_registry import AVRO, names_a_schema
from exporter.formats.toplogic import TopLogicFormat
from exporter.model.records import Records
from tlsync import Reason

__all__ = ["FORMATS", "DecodedBatch", "Format", "Message", "detect_format"]

# In the order of detection. Headers come first, because they can prove a loss with any payload.
FORMATS: dict[str, type[Format]] = {
    "headers": KafkaHeadersFormat,
    "tlsync": TopLogicFormat,
    "debezium": DebeziumFormat,
    "dataworks": DataWorksFormat,
    "goldengate": GoldenGateFormat,
    "canal": CanalFormat,
    "raw": RawFormat,
}


def detect_format(messages: Sequence[Message], records: Records) -> str | None:
    """Name the format of the last unreadable message, unless a readable change follows it.

    `records` are what the configured format made of `messages`.
    """
    for index in reversed(range(len(messages))):
        message, record = messages[index], records[index]
        if record.is_unreadable and message.value() is not None:
            is_unread_avro = record.fault != Reason.UNKNOWN_SCHEMA and names_a_schema(
                message.value()
            )
            names = (name for name, cls in FORMATS.items() if cls.detects(message))
            return next(names, AVRO if is_unread_avro else None)
        if record.is_change and not record.fault:
            break
    return None
