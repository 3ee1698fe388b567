"""A stand-in for confluent-kafka's `Message`, with the methods that the formats call."""

from msgspec import Struct

from tests.support.changes import START_MS


class Message(Struct):
    payload: bytes | None
    header_list: list | None = None
    at_offset: int = 0
    in_partition: int = 0
    time_ms: int = START_MS

    def value(self):
        return self.payload

    def headers(self):
        return self.header_list

    def offset(self):
        return self.at_offset

    def partition(self):
        return self.in_partition

    def timestamp(self):
        return 1, self.time_ms

    def __len__(self):
        return len(self.payload or b"")
