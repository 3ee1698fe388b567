"""Turns Kafka messages into the ledger's records. One file a format, and a line in `FORMATS`."""

from collections.abc import Callable

from exporter.config import StreamConfig
from exporter.config.values import FormatName
from exporter.formats.base import Format
from exporter.formats.changes import goldengate_decoder
from exporter.formats.headers import Headers
from exporter.formats.raw import Raw
from exporter.formats.runs import Changes
from exporter.formats.toplogic import TopLogic
from tlsync import dataworks, debezium

__all__ = ["FORMATS", "Format"]

FORMATS: dict[FormatName, Callable[[StreamConfig], Format]] = {
    "tlsync": lambda stream: TopLogic(stream.count_operations),
    "headers": lambda stream: Headers(stream.headers),
    "goldengate": lambda stream: Changes(goldengate_decoder(stream.goldengate)),
    "dataworks": lambda _: Changes(dataworks),
    "debezium": lambda _: Changes(debezium),
    "raw": lambda _: Raw(),
}
