"""Any payload, with its origin, revision and previous revision in Kafka headers."""

from collections.abc import Sequence

from exporter.config import StreamConfig
from exporter.formats.base import Contents, Format, Message, can_decode, decode_record, headers_of
from exporter.model.records import Records
from tlsync import Changeset, HeadersFormat

_DEFAULT_NAMES = HeadersFormat()


class KafkaHeadersFormat(Format):
    chained = True

    def __init__(self, stream: StreamConfig) -> None:
        self._names = HeadersFormat(**stream.headers.model_dump())

    def read(self, messages: Sequence[Message]) -> Contents:
        return Contents(Records.of(decode_record(each, self._decode) for each in messages), {}, [])

    @staticmethod
    def detects(message: Message) -> bool:
        return can_decode(lambda m: _DEFAULT_NAMES.decode(headers_of(m), m.partition()), message)

    def _decode(self, message: Message) -> Changeset:
        return self._names.decode(headers_of(message), message.partition())
