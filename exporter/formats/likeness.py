"""Names the format of records that the configured one cannot read."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from exporter.formats.base import Message, headers_of
from exporter.ledger.records import Records
from tlsync import HeadersFormat, Unreadable, dataworks, debezium, goldengate, toplogic

_goldengate, _headers = goldengate.Decoder(), HeadersFormat()

# Headers come first: with any payload, they alone can prove a loss.
_READERS: dict[str, Callable[[Message], object]] = {
    "headers": lambda message: _headers.decode(headers_of(message), message.partition()),
    "tlsync": lambda message: toplogic.decode(message.value()),
    "debezium": lambda message: debezium.decode(message.value()),
    "dataworks": lambda message: dataworks.decode(message.value()),
    "goldengate": lambda message: _goldengate.decode(message.value()),
}


def looks_like(messages: Sequence[Message], records: Records) -> str | None:
    """Judges by the last record that has something in it, if that is unreadable."""
    for index in reversed(range(len(messages))):
        message, record = messages[index], records[index]
        if record.is_opaque and message.value() is not None:
            return _format_of(message)
        if record.is_change and not record.fault:
            break
    return None


def _format_of(message: Message) -> str | None:
    for name, read in _READERS.items():
        with suppress(Unreadable):
            read(message)
            return name
    return None
