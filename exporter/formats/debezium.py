"""Debezium's change events, in JSON."""

from exporter.formats.base import Message, can_decode
from exporter.formats.changes import ChangeFormat
from tlsync import debezium


class DebeziumFormat(ChangeFormat):
    decoder = debezium

    @staticmethod
    def detects(message: Message) -> bool:
        return can_decode(debezium.decode, message.value())
