"""The change events of DataWorks' real-time synchronization, in JSON."""

from exporter.formats.base import Message, can_decode
from exporter.formats.changes import ChangeFormat
from tlsync import dataworks


class DataWorksFormat(ChangeFormat):
    decoder = dataworks

    @staticmethod
    def detects(message: Message) -> bool:
        return can_decode(dataworks.decode, message.value())
