"""Any topic: its records are counted and not read."""

from collections.abc import Sequence

from exporter.formats.base import Format, Message
from exporter.ledger.events import Record, Tally


class Raw(Format):
    def read(self, messages: Sequence[Message]) -> tuple[list[Record], Tally]:
        return [Record(each.offset(), each.timestamp()[1], len(each)) for each in messages], {}
