"""What the decoders of JSON share. No error quotes the record, as msgspec's own may."""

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

CACHE_SIZE = 4096  # More tables and operations than can be labels.
LATEST_MS = 2**48  # In the year 10889.

ABSENT = Raw(b"null")
FAULTS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
UNUSUAL = (*FAULTS, TypeError, ValueError, AttributeError)  # Whatever stops a skim.
TOMBSTONE = Change(Op.TOMBSTONE)

Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Milliseconds = Annotated[int, Meta(ge=-LATEST_MS, le=LATEST_MS)]
CommitTime = Annotated[int, Meta(gt=0, le=LATEST_MS)]
Text = Annotated[str, Meta(max_length=1024)]  # These are kept in caches.

_row = msgspec.json.Decoder(dict[str, Raw]).decode


def decode_unusual(decode: Callable[[bytes], _T], value: bytes | Raw) -> _T:
    """After a first try has failed: read past a byte order mark, or say what is wrong."""
    text = bytes(value).removeprefix(BOM_UTF8)
    try:
        return decode(text)
    except FAULTS as error:
        is_cut = "truncated" in str(error)
    if not text.lstrip().startswith(b"{"):
        raise Unreadable(Reason.FOREIGN, "the record is not a JSON object")
    if is_cut:
        raise Unreadable(Reason.TRUNCATED, "the record ends within its JSON")
    raise Unreadable(Reason.MALFORMED, "the record is not valid JSON, or a field has a wrong type")


def cached_by_hash(function: Callable[[_Key], _T]) -> Callable[[_Key], _T]:
    """For an argument that may be as large as a record, and so must not be kept."""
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
def subject(op: str, source: str, *parts: str | None) -> tuple[str, int]:
    """A table's name, and the seed for the digests of one operation on it."""
    table = table_name(*parts)
    return table, crc32(f"{op} {source} {table}".encode())


def number(digits: str | None) -> int | None:
    """A position that is written in decimal. 40 digits hold 128 bits."""
    return int(digits) if digits and len(digits) <= 40 and digits.isdecimal() else None


def columns_of_row(image: Raw) -> int | None:
    try:
        return _names(tuple(_row(image)))
    except FAULTS:
        return None


@cached_by_hash
def _names(names: tuple[str, ...]) -> int:
    return fingerprint(names)
