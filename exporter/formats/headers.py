"""Any payload, with its origin, revision and previous revision in Kafka headers."""

from collections.abc import Callable, Sequence
from functools import partial

from exporter.config import StreamConfig
from exporter.formats.base import (
    DecodedBatch,
    Format,
    Message,
    can_decode,
    decode_record,
    headers_of,
)
from exporter.model.records import Record, Records
from tlsync import Changeset, HeadersFormat
from tlsync.changeset import begins_chain, digest
from tlsync.headers import REPLACES, replaced_revisions

_DEFAULT_NAMES = HeadersFormat()


class KafkaHeadersFormat(Format):
    chained = has_sender_library = True

    def __init__(self, stream: StreamConfig) -> None:
        self._names = HeadersFormat(**stream.headers.model_dump())

    def read(self, messages: Sequence[Message]) -> DecodedBatch:
        replaced: list[tuple[str, int]] = []
        decode = partial(self._decode, replaced)
        return DecodedBatch(
            Records.of(_record(each, decode) for each in messages), {}, [], replaced
        )

    @staticmethod
    def detects(message: Message) -> bool:
        return can_decode(lambda m: _DEFAULT_NAMES.decode(headers_of(m), m.partition()), message)

    def _decode(self, replaced: list[tuple[str, int]], message: Message) -> Changeset:
        headers = headers_of(message)
        changeset = self._names.decode(headers, message.partition())
        for name, value in headers:
            if name == REPLACES:
                revisions = replaced_revisions(value, changeset.revision)
                replaced += [(changeset.origin, revision) for revision in revisions]
        return changeset


def _record(message: Message, decode: Callable[[Message], Changeset]) -> Record:
    record = decode_record(message, decode)
    # Only its value tells the first changeset of a restarted counter from a copy.
    if record.changeset and begins_chain(record.changeset):
        record.position_hash = digest(message.value())
    return record
