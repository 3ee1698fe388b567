"""Helpers of the JSON decoders. They replace msgspec's errors, which may quote the record."""

from codecs import BOM_UTF8
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Annotated, TypeVar
from zlib import crc32

import msgspec
from msgspec import Meta, Raw

from tlsync.change import Change, Op, fingerprint, table_name
from tlsync.changeset import Reason, Unreadable

_T = TypeVar("_T")
_Key = TypeVar("_Key", bound=Hashable)

CACHE_SIZE = 4096  # Above the number of table and operation pairs that metrics can label.
MAX_TIME_MS = 2**48  # In the year 10889.

ABSENT = Raw(b"null")
DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
SKIM_ERRORS = (*DECODE_ERRORS, TypeError, ValueError, AttributeError)
TOMBSTONE = Change(Op.TOMBSTONE)

Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Milliseconds = Annotated[int, Meta(ge=-MAX_TIME_MS, le=MAX_TIME_MS)]
CommitTime = Annotated[int, Meta(gt=0, le=MAX_TIME_MS)]
Text = Annotated[str, Meta(max_length=1024)]  # Bounded, because these strings are cache keys.

_decode_row = msgspec.json.Decoder(dict[str, Raw]).decode


def decode_or_raise(decode: Callable[[bytes], _T], value: bytes | Raw) -> _T:
    """The slow path: decode, ignoring a byte order mark, or raise Unreadable with the reason."""
    text = bytes(value).removeprefix(BOM_UTF8)
    try:
        return decode(text)
    except DECODE_ERRORS as error:
        is_truncated = "truncated" in str(error)
    if not text.lstrip().startswith(b"{"):
        raise Unreadable(Reason.FOREIGN, "the record is not a JSON object")
    if is_truncated:
        raise Unreadable(Reason.TRUNCATED, "the record ends within its JSON")
    raise Unreadable(Reason.MALFORMED, "the record is not valid JSON, or a field has a wrong type")


def cached_by_hash(function: Callable[[_Key], _T]) -> Callable[[_Key], _T]:
    """Cache results by the argument's hash, as the argument may be too large to keep."""
    results: dict[int, _T] = {}

    def cached(argument: _Key) -> _T:
        try:
            return results[hash(argument)]
        except KeyError:
            if len(results) >= CACHE_SIZE:
                results.clear()
        result = results[hash(argument)] = function(argument)
        return result

    return cached


@lru_cache(CACHE_SIZE)
def table_and_seed(op: str, source: str, *parts: str | None) -> tuple[str, int]:
    """Return the table's name, and the CRC seed for digests of this operation on it."""
    table = table_name(*parts)
    return table, crc32(f"{op} {source} {table}".encode())


def to_int(digits: str | None) -> int | None:
    """Parse up to 40 digits, which hold 128 bits. Return None for anything else."""
    return int(digits) if digits and len(digits) <= 40 and digits.isdecimal() else None


def columns_of_row(image: Raw) -> int | None:
    try:
        return _cached_fingerprint(tuple(_decode_row(image)))
    except DECODE_ERRORS:
        return None


@cached_by_hash
def _cached_fingerprint(names: tuple[str, ...]) -> int:
    return fingerprint(names)
