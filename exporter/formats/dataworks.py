"""The change events of DataWorks' real-time synchronization, in JSON."""

from exporter.formats.base import Message, Reload, can_decode
from exporter.formats.changes import ChangeFormat
from tlsync import dataworks


class DataWorksFormat(ChangeFormat):
    decode, skim = staticmethod(dataworks.decode), staticmethod(dataworks.skim)
    reload = Reload(
        "Reset the task's start offset to before that source time, or remove the tables from the"
        " task and add them again."
    )

    @staticmethod
    def detects(message: Message) -> bool:
        return can_decode(dataworks.decode, message.value())
