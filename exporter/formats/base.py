from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from operator import methodcaller
from typing import Any

from exporter.ledger.changes.order import Run
from exporter.ledger.events import Tally
from exporter.ledger.records import Record, Records
from tlsync import Changeset, Reason, Unreadable
from tlsync.change import Change

# confluent_kafka.Message, whose stubs make every field optional for the sake of error events.
Message = Any
Contents = tuple[Records, Tally, list[Change | Run | None]]

# For a name that is not UTF-8, the client returns a broken list and leaves its error pending.
# A plain call stops checking for that once Python has optimised it. This one always checks.
_headers = methodcaller("headers")


class Format(ABC):
    chained = False  # Its changesets name the one before.
    checks_order = False  # Its receivers refuse a broken link, unless configured otherwise.
    longest_back_off = 0.0
    isolation = "read_committed"
    at_once = 1_000  # Messages. With fewer, the ledger's cost for each batch shows.

    @abstractmethod
    def read(self, messages: Sequence[Message]) -> tuple[Records, Tally]:
        """One record a message, and the operations in them. Never raises for bad data."""

    def contents(self, messages: Sequence[Message]) -> Contents:
        """The same, and the database change in each message where the format has such."""
        return *self.read(messages), []


def unread(messages: Sequence[Message]) -> Records:
    return Records.unread(
        [each.offset() for each in messages],
        [each.timestamp()[1] for each in messages],
        list(map(len, messages)),
    )


def record_of(message: Message, decode: Callable[[Message], Changeset | None]) -> Record:
    record = Record(message.offset(), message.timestamp()[1], len(message))
    try:
        record.changeset = decode(message)
    except Unreadable as error:
        record.fault = error.reason.value
    return record


def headers_of(message: Message) -> list[tuple[str, bytes | None]]:
    try:
        return _headers(message) or []
    except (UnicodeDecodeError, SystemError):
        raise Unreadable(Reason.BAD_HEADERS, "a header's name is not UTF-8") from None
