"""What a format must provide, and the helpers that formats share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from operator import methodcaller
from typing import Any, NamedTuple, Protocol

from msgspec import Struct

from exporter.config import StreamConfig
from exporter.formats.dialects import Dialect
from exporter.model.events import Problem
from exporter.model.records import ChangeRun, OperationCounts, Record, Records
from tlsync import Changeset, Reason, Unreadable
from tlsync.change import Change

# confluent_kafka.Message, whose stubs make every field optional for the sake of error events.
Message = Any

# For a header name that is not UTF-8, the client returns a broken list with an error pending.
# A plain method call stops checking for that once Python optimises it; methodcaller always checks.
_headers = methodcaller("headers")


class DecodedBatch(NamedTuple):
    records: Records  # One for each message.
    operations: OperationCounts
    changes: list[Change | ChangeRun | None]  # By record. Empty if the format has none.
    replaced: Sequence[tuple[str, int]] = ()  # As in a Batch.


class SenderSql(Protocol):
    """The statements that control a sender through its database."""

    def pause(self) -> list[str]: ...

    def check_idle(self) -> str:
        """A query whose values are all equal once the paused sender has finished its round."""

    def resend(self, after: int) -> list[str]:
        """Run while it is paused and idle. It then sends all that follows this revision."""

    def unpause(self) -> list[str]: ...


class Reload(Struct, frozen=True):
    """How to load tables again, where no copy of what they lost can be had."""

    advice: str = "Take it from its source."

    def commands(self, id: str, tables: Sequence[str]) -> list[str]:
        return []


class CannotDecodeYet(Exception):
    """What the format needs for these messages cannot be had now. They must be read again."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem


class Format(ABC):
    """A decoder for one stream. The class attributes tell other packages what it can do."""

    chained = False  # Each changeset names the previous one.
    checks_order = False  # Receivers refuse a broken link, unless configured otherwise.
    decodes_records = True  # If false, there is no source time, and a sidecar does not tail.
    max_retry_delay = 0.0  # Seconds that a receiver may take to retry a refused changeset.
    late_after = 30.0  # Seconds for which a changeset may be overtaken on another partition.
    batch_size = 1_000  # Messages. With fewer, the ledger's cost for each batch is noticeable.

    linked_name = "linked"  # What users call a changeset that names the previous one.
    # For a receiver that stalls at the first linked changeset after legacy ones. Takes {where}.
    upgrade_advice: str | None = None
    # For a sender of legacy changesets, and what to add if it also sends linked ones.
    legacy_advice = "Have the sender name the previous revision in each record."
    mixed_versions_warning: str | None = None
    skip_gap_warning = ""  # What follows once a receiver is moved over a gap. Begins with a space.
    has_sender_library = False  # tlsync.Sender writes it, and may report what it has sent.
    has_one_key = False  # Senders give every record the same key, and cannot choose another.
    counts_transactions = False  # Its source can say how many rows each transaction has.
    may_block = False  # In `read`.
    reload = Reload()

    def __init__(self, stream: StreamConfig) -> None:  # noqa: B027
        """Take this format's settings, if it has any, from the stream's configuration."""

    @abstractmethod
    def read(self, messages: Sequence[Message]) -> DecodedBatch:
        """Decode messages of one partition. Bad data becomes a record's fault.

        It may block to ask for a schema, and raise CannotDecodeYet.
        """

    @staticmethod
    def detects(message: Message) -> bool:
        """Whether the message is in this format, with its default settings."""
        return False

    @staticmethod
    def sender_sql(dialect: Dialect) -> SenderSql | None:
        """None where the format does not say how its senders keep their state."""
        return None

    @staticmethod
    def skip_gap_sql(dialect: Dialect, origin: str, after: int, through: int) -> str | None:
        """The statement that moves a receiver's checkpoint over a gap, if the format has one."""
        return None


def can_decode(decode: Callable[[Any], object], data: object) -> bool:
    try:
        decode(data)
    except Unreadable:
        return False
    return True


def undecoded_records(messages: Sequence[Message]) -> Records:
    """Records with only the offset, timestamp and size of each message."""
    return Records.undecoded(
        [each.offset() for each in messages],
        [each.timestamp()[1] for each in messages],
        list(map(len, messages)),
    )


def decode_record(message: Message, decode: Callable[[Message], Changeset | None]) -> Record:
    record = Record(message.offset(), message.timestamp()[1], len(message))
    try:
        record.changeset = decode(message)
    except Unreadable as error:
        record.fault = error.reason.value
    return record


def headers_of(message: Message) -> list[tuple[str, bytes | None]]:
    """Raises Unreadable."""
    try:
        return _headers(message) or []
    except (UnicodeDecodeError, SystemError):
        raise Unreadable(Reason.BAD_HEADERS, "a header's name is not UTF-8") from None
