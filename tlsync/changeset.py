"""The changeset, and the error that every decoder raises."""

from enum import StrEnum
from hashlib import blake2b
from typing import Final

import msgspec

__all__ = ["MAX_REVISION", "NOTHING", "Changeset", "Reason", "Unreadable"]

NOTHING: Final = -1
"""The previous revision of the first changeset that an origin sends."""

MAX_REVISION: Final = 2**63 - 1
"""Senders and databases keep revisions in signed 64 bits."""


class Changeset(msgspec.Struct, frozen=True, gc=False, array_like=True):
    """A changeset's place in its origin's chain, without its payload."""

    origin: str
    revision: int
    previous: int | None = None
    """The revision that the origin sent before: NOTHING if there is none, None if not stated."""
    commit_time_ms: int | None = None
    """When the origin committed it, by the origin's clock, since the epoch."""


def begins_chain(changeset: Changeset) -> bool:
    """Whether it names no earlier revision. A consecutive count from 1 begins with previous 0."""
    return changeset.previous in (NOTHING, 0)


def digest(value: bytes | None) -> int:
    """Hash a record's value to signed 64 bits. Digests are stored, so this must never change."""
    return int.from_bytes(blake2b(value or b"", digest_size=8).digest(), signed=True)


class Reason(StrEnum):
    """Why a record cannot be read. The set is small and fixed, so it can label a metric."""

    NULL = "null"
    TRUNCATED = "truncated"
    FOREIGN = "foreign"
    UNKNOWN_VERSION = "unknown_version"
    MALFORMED = "malformed"
    BAD_HEADERS = "bad_headers"
    UNKNOWN_SCHEMA = "unknown_schema"


class Unreadable(ValueError):
    """A record holds no changeset. The message never quotes the record, so it is safe to log."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return self.message
