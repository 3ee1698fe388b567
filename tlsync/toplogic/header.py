"""The binary header before a message's XML."""

import re
import struct
from typing import NamedTuple

from tlsync.changeset import Reason, Unreadable

_MAGIC = b"TL-Sync"
VERSION_2 = b"TL-Sync;2.0.0;"
NUMBER = struct.Struct(">q")

# Each part of a version has at most nine digits, which always fit a Java int.
_VERSION = re.compile(rb"TL-Sync;((\d{1,9})\.\d{1,9}\.\d{1,9});")
_TRUNCATED_VERSION = re.compile(rb"TL-Sync(?:;[\d.]*+)?")

MAX_HEADER_SIZE = len(b"TL-Sync;999999999.999999999.999999999;") + 2 * NUMBER.size


class Header(NamedTuple):
    system_id: int
    previous: int | None
    size: int


def version(value: bytes) -> str:
    """Return the stated version, supported or not, else "1.0.0". Raise Unreadable if malformed."""
    return _stated_version(value)[1].decode() if value.startswith(_MAGIC) else "1.0.0"


def read_header(value: bytes) -> Header:
    if not value.startswith(_MAGIC):
        return Header(_number_at(value, 0), None, NUMBER.size)
    stated = _stated_version(value)
    if stated[2] != b"2":
        raise Unreadable(Reason.UNKNOWN_VERSION, "the header states a major version other than 2")
    start = stated.end()
    return Header(
        system_id=_number_at(value, start),
        previous=_number_at(value, start + NUMBER.size),
        size=start + 2 * NUMBER.size,
    )


def _stated_version(value: bytes) -> re.Match[bytes]:
    if stated := _VERSION.match(value):
        return stated
    if _TRUNCATED_VERSION.fullmatch(value):
        raise Unreadable(Reason.TRUNCATED, "the record ends within its version")
    raise Unreadable(Reason.UNKNOWN_VERSION, "the header's version is not three numbers")


def _number_at(value: bytes, start: int) -> int:
    if len(value) < start + NUMBER.size:
        raise Unreadable(Reason.TRUNCATED, "the record ends within its header")
    number: int = NUMBER.unpack_from(value, start)[0]
    return number
