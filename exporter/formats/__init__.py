"""Turns Kafka messages into the ledger's records. One file a format, and a line in `FORMATS`."""

from collections.abc import Callable

from exporter.config.schema import FormatName, Stream
from exporter.formats.base import Format
from exporter.formats.headers import Headers
from exporter.formats.raw import Raw
from exporter.formats.toplogic import TopLogic

__all__ = ["FORMATS", "Format"]

FORMATS: dict[FormatName, Callable[[Stream], Format]] = {
    "tlsync": lambda stream: TopLogic(stream.count_operations),
    "headers": lambda stream: Headers(stream.headers),
    "raw": lambda _: Raw(),
}
