"""The `headers` format: the chain travels in Kafka headers, so the payload can be anything."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from tlsync.changeset import MAX_REVISION, NOTHING, Changeset, Reason, Unreadable

__all__ = ["MAX_ORIGIN_LENGTH", "REPLACES", "HeadersFormat", "replaced_revisions"]

REPLACES: Final = "tlsync-replaces"
"""Lists the revisions under which an origin has failed to deliver this very record."""
MAX_REPLACED: Final = 100

MAX_ORIGIN_LENGTH: Final = 255
"""In characters. Origins become metric labels and saved state; any host name fits."""

# Stricter than int(), which takes "1_0" and other scripts' digits. 64 bits have 19 digits, and
# some producers pad them to 20.
_NUMBER = re.compile(r"\s*+(-?\d{1,20})\s*+", re.ASCII)
_DIGITS_ALWAYS_IN_RANGE = len(str(MAX_REVISION)) - 1
_MAX_TIME_MS = 253_402_300_799_999


@dataclass(frozen=True, slots=True)
class HeadersFormat:
    """The names of the headers, whose values are UTF-8 text."""

    origin: str = "tlsync-origin"
    revision: str = "tlsync-revision"
    previous: str = "tlsync-previous"
    consecutive: bool = False
    """Whether a record with no previous header follows its revision minus one."""
    time: str = "tlsync-time"
    """The optional commit time, in epoch milliseconds. A copy must keep its original's."""

    def decode(
        self, headers: Sequence[tuple[str, bytes | str | None]] | None, partition: int
    ) -> Changeset:
        """Decode a record's headers, or raise Unreadable. The last of repeated headers counts."""
        values = dict(headers or ())
        if self.revision not in values:
            raise _bad_header(self.revision, "is absent")
        revision = _number(self.revision, values[self.revision], minimum=0)

        previous: int | None
        if self.previous in values:
            previous = _number(self.previous, values[self.previous], minimum=NOTHING)
        else:
            previous = revision - 1 if self.consecutive else None

        if self.origin in values:
            origin = _origin(self.origin, values[self.origin])
        else:
            origin = f"partition-{partition}"

        time = _time(self.time, values[self.time]) if self.time in values else None
        return Changeset(origin, revision, previous, time)

    def encode(self, changeset: Changeset) -> list[tuple[str, bytes]]:
        """Return the headers to send with a changeset."""
        values = {
            self.origin: changeset.origin,
            self.revision: changeset.revision,
            self.previous: changeset.previous,
            self.time: changeset.commit_time_ms,
        }
        return [(name, str(value).encode()) for name, value in values.items() if value is not None]


def replaced_revisions(value: bytes | str | None, revision: int) -> list[int]:
    """Decode the header REPLACES of the record with this revision, or raise Unreadable."""
    listed = _text(REPLACES, value).split(",", MAX_REPLACED)
    if len(listed) > MAX_REPLACED:
        raise _bad_header(REPLACES, f"lists more than {MAX_REPLACED} revisions")
    replaced = [_number(REPLACES, each, minimum=0) for each in listed]
    if max(replaced) >= revision:
        raise _bad_header(REPLACES, "lists a revision that is not before the record's own")
    return replaced


def _origin(name: str, value: bytes | str | None) -> str:
    origin = _text(name, value)
    # To Prometheus, an empty label is no label.
    if not 0 < len(origin) <= MAX_ORIGIN_LENGTH:
        raise _bad_header(name, f"is not 1 to {MAX_ORIGIN_LENGTH} characters long")
    return origin


def _number(name: str, value: bytes | str | None, minimum: int) -> int:
    # Fast path: a few plain digits need neither the pattern nor the range check, which are slow.
    if isinstance(value, bytes) and len(value) <= _DIGITS_ALWAYS_IN_RANGE and value.isdigit():
        return int(value)
    match = _NUMBER.fullmatch(_text(name, value))
    if not match or not minimum <= (number := int(match[1])) <= MAX_REVISION:
        raise _bad_header(name, f"is not a whole number from {minimum} to 2^63 - 1")
    return number


def _time(name: str, value: bytes | str | None) -> int:
    if (time := _number(name, value, minimum=0)) > _MAX_TIME_MS:
        raise _bad_header(name, "lies after the year 9999, so it is not in milliseconds")
    return time


def _text(name: str, value: bytes | str | None) -> str:
    if value is None:
        raise _bad_header(name, "is null")
    try:
        return value if isinstance(value, str) else value.decode()
    except UnicodeDecodeError:
        raise _bad_header(name, "is not UTF-8") from None


def _bad_header(name: str, problem: str) -> Unreadable:
    return Unreadable(Reason.BAD_HEADERS, f"the header {name} {problem}")
