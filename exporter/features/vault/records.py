"""Whole records, and their place in all that a partition has ever carried."""

import re
from collections.abc import Container, Sequence
from typing import NamedTuple

from msgspec import Struct

from exporter.formats.base import Message, headers_of
from tlsync import Unreadable

COPY_HEADER = "tlsync-copy-of"

_COPY_OF = re.compile(rb"offset=([0-9]{1,19}) timestamp=-?[0-9]+ generation=([0-9]{1,19})")


class VaultError(Exception):
    """The message is a sentence that is shown to people, so it must hold no payload."""


class VaultUnreachable(VaultError):
    """Its database cannot be reached, which says nothing of what it holds."""


class VaultPosition(NamedTuple):
    """Offsets are used again after a truncation or a reset, each of which begins a generation."""

    generation: int
    offset: int


class KafkaRecord(Struct, array_like=True, gc=False):
    offset: int
    time_ms: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]] | None  # None: the client cannot read their names.
    leader_epoch: int | None = None

    def __repr__(self) -> str:
        return f"KafkaRecord(offset={self.offset})"  # Keeps the payload out of any log.

    @property
    def size(self) -> int:
        size = len(self.key or b"") + len(self.value or b"")
        for name, value in self.headers or ():
            size += len(name) + len(value or b"")
        return size

    def original(self, generations: Container[int]) -> VaultPosition | None:
        """Where it first stood, if it is a copy from the vault that has these generations."""
        name, value = self.headers[-1] if self.headers else ("", None)
        found = _COPY_OF.fullmatch(value or b"") if name == COPY_HEADER else None
        return (
            VaultPosition(int(found[2]), int(found[1]))
            if found and int(found[2]) in generations
            else None
        )

    def as_copy(self, generation: int) -> "KafkaRecord":
        if self.headers is None:
            return self
        origin = f"offset={self.offset} timestamp={self.time_ms} generation={generation}"
        headers = [*self.headers, (COPY_HEADER, origin.encode())]
        return KafkaRecord(self.offset, self.time_ms, self.key, self.value, headers)


def records_of(messages: Sequence[Message]) -> list[KafkaRecord]:
    return [
        KafkaRecord(m.offset(), m.timestamp()[1], m.key(), m.value(), _headers(m), m.leader_epoch())
        for m in messages
    ]


def _headers(message: Message) -> list[tuple[str, bytes | None]] | None:
    try:
        return headers_of(message)
    except Unreadable:
        return None


class RecordMessage:
    """A record with the methods of the client's message, which is what a format decodes."""

    def __init__(self, partition: int, record: KafkaRecord) -> None:
        self._partition, self._record = partition, record

    def __len__(self) -> int:
        return len(self._record.value or b"")

    def partition(self) -> int:
        return self._partition

    def offset(self) -> int:
        return self._record.offset

    def timestamp(self) -> tuple[int, int]:
        return 1, self._record.time_ms

    def value(self) -> bytes | None:
        return self._record.value

    def headers(self) -> list[tuple[str, bytes | None]] | None:
        return self._record.headers
