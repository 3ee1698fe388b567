"""Any topic: its records are counted and not decoded."""

from collections.abc import Sequence

from exporter.formats.base import DecodedBatch, Format, Message, undecoded_records


class RawFormat(Format):
    decodes_records = False

    def read(self, messages: Sequence[Message]) -> DecodedBatch:
        return DecodedBatch(undecoded_records(messages), {}, [])
