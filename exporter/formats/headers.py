"""Any payload, with its chain in Kafka headers."""

from collections.abc import Sequence

from exporter.config.schema import HeadersConfig
from exporter.formats.base import Format, Message, headers_of, record_of
from exporter.ledger.events import Tally
from exporter.ledger.records import Records
from tlsync import Changeset, HeadersFormat


class Headers(Format):
    chained = True

    def __init__(self, names: HeadersConfig) -> None:
        self._format = HeadersFormat(**names.model_dump())

    def read(self, messages: Sequence[Message]) -> tuple[Records, Tally]:
        return Records.of(record_of(message, self._decode) for message in messages), {}

    def _decode(self, message: Message) -> Changeset:
        return self._format.decode(headers_of(message), message.partition())
