"""Any topic: its records are counted and not read."""

from collections.abc import Sequence

from exporter.formats.base import Format, Message, unread
from exporter.ledger.events import Tally
from exporter.ledger.records import Records


class Raw(Format):
    def read(self, messages: Sequence[Message]) -> tuple[Records, Tally]:
        return unread(messages), {}
