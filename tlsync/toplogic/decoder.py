"""Decodes a changeset from a message's header and root element.

Every record of a stream passes through here, so a fast path matches the exact form that TL-Sync
writes with one pattern. Any other form takes the slow path, which also says what is wrong with it.
"""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from operator import attrgetter
from typing import Any

from tlsync.changeset import MAX_REVISION, NOTHING, Changeset, Reason, Unreadable
from tlsync.toplogic.header import read_header

ROOT_OPENING = b"<changeset"
ROOT_CLOSING = b"</changeset>"

# Real tags have up to four attributes. The limit keeps a hostile tag from filling memory.
_MAX_ATTRIBUTES = 64

_NAME = rb"[\w:.-]++"
_EQUALS = rb"\s*+=\s*+"
_QUOTED = rb"""(?:"[^"<]*+"|'[^'<]*+')"""
_ATTRIBUTE = re.compile(rb"\s++(%b)%b(%b)" % (_NAME, _EQUALS, _QUOTED))

ATTRIBUTES = rb"(?:\s++%b%b%b){0,%d}" % (_NAME, _EQUALS, _QUOTED, _MAX_ATTRIBUTES)
"""A pattern for a start tag's attributes. It matches in time linear in their size."""

# Only numbers that need no range check match: 18 digits of revision, and no sign bit in previous.
_FAST_XML = (
    rb'<changeset rev="([0-9]{1,18}+)"(?: author="[^"]*+"|)'
    rb' date="([-0-9T:]{19}+)\.([0-9][0-9][0-9])Z"'
    rb".*+(?<=</changeset>)"  # Jumps to the end without reading the body.
)
_match_fast_v2 = re.compile(rb"(?s)TL-Sync;2\.0\.0;(.{8}+)([\0-\x7f].{7}+)" + _FAST_XML).match
_match_fast_v1 = re.compile(rb"(?s)(?!TL-Sync)(.{8}+)()" + _FAST_XML).match

_ROOT_NAME = re.compile(rb"<changeset(?![\w:.-])")
_ROOT = re.compile(rb"<changeset(?P<attributes>%b)\s*+(?:>|(?P<empty>/>)\s*+\Z)" % ATTRIBUTES)
_REVISION = re.compile(rb"\d{1,19}")  # As many digits as 64 bits have.

_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)

# For speed: a dict lookup is cheaper than int(), and the method is bound only once.
_MILLISECONDS = {b"%03d" % number: number for number in range(1000)}
_from_bytes = int.from_bytes

_CACHE_SIZE = 1024  # Far more than a stream has origins, and only a few hundred kilobytes.


def decode(value: bytes | None) -> Changeset:
    """Decode a Kafka record's value, or raise Unreadable.

    The message must be complete and state its revision. The XML inside the root is not checked.
    """
    if value is None:
        raise Unreadable(Reason.NULL, "the record has no value")
    match = _match_fast_v2(value) or _match_fast_v1(value)
    if match is None:
        return _decode_slow(value)
    system_id, previous, revision, second, millisecond = match.groups()
    second_ms = _second_ms(second)
    return Changeset(
        _origin(system_id),
        int(revision),
        _from_bytes(previous) if previous else None,
        None if second_ms is None else second_ms + _MILLISECONDS[millisecond],
    )


def decode_columns(values: Sequence[bytes | None]) -> tuple[list[Any], ...]:
    """Decode a batch into one list for each field of Changeset, or raise Unreadable.

    This is a fifth faster than `decode` if every value takes the fast path of version 2.
    """
    names, seconds = _Cache(_origin), _Cache(_second_ms)
    matches: Any = map(_match_fast_v2, values)  # type: ignore[arg-type]
    origins, revisions, previous, times = [], [], [], []
    try:
        for system, link, revision, second, millisecond in map(re.Match.groups, matches):
            origins.append(names[system])
            revisions.append(int(revision))
            previous.append(_from_bytes(link))
            times.append(seconds[second] + _MILLISECONDS[millisecond])
    except TypeError:  # A value, a match or a time is None, so decode one by one.
        changesets = list(map(decode, values))
        return tuple(list(map(attrgetter(f), changesets)) for f in Changeset.__struct_fields__)
    return origins, revisions, previous, times


class _Cache(dict[bytes, Any]):
    def __init__(self, compute: Callable[[bytes], Any]) -> None:
        self._compute = compute

    def __missing__(self, key: bytes) -> Any:
        self[key] = self._compute(key)
        return self[key]


@lru_cache(_CACHE_SIZE)
def _origin(system_id: bytes) -> str:
    return str(int.from_bytes(system_id, signed=True))


@lru_cache(_CACHE_SIZE)
def _second_ms(second: bytes) -> int | None:
    return _time_ms(second + b"Z")


def _decode_slow(value: bytes) -> Changeset:
    system_id, previous, header_size = read_header(value)
    attributes = _root_attributes(value, header_size)
    if previous is not None and previous < NOTHING:
        raise Unreadable(Reason.MALFORMED, "the previous revision is below -1")
    revision = attributes.get(b"rev", b"")
    if not _REVISION.fullmatch(revision) or int(revision) > MAX_REVISION:
        raise Unreadable(Reason.MALFORMED, "rev is not a whole number from 0 to 2^63 - 1")
    commit_time_ms = _time_ms(attributes.get(b"date", b""))
    return Changeset(str(system_id), int(revision), previous, commit_time_ms)


def _root_attributes(value: bytes, start: int) -> dict[bytes, bytes]:
    ends_within_name = ROOT_OPENING.startswith(memoryview(value)[start:])
    if not (ends_within_name or _ROOT_NAME.match(value, start)):
        raise Unreadable(Reason.FOREIGN, "no changeset element follows the header")
    root = _ROOT.match(value, start)
    if not ((root and root["empty"]) or value.rstrip().endswith(ROOT_CLOSING)):
        raise Unreadable(Reason.TRUNCATED, "the record does not end with the changeset's end tag")
    if not root:
        raise Unreadable(Reason.MALFORMED, "the changeset's start tag is not well-formed")
    return read_attributes(root["attributes"])


def read_attributes(attributes: bytes) -> dict[bytes, bytes]:
    """Split what ATTRIBUTES matched into names and values, which are still escaped."""
    return {name: quoted[1:-1] for name, quoted in _ATTRIBUTE.findall(attributes)}


def _time_ms(date: bytes) -> int | None:
    try:
        time = datetime.fromisoformat(date.decode())
    except ValueError:
        return None
    # A guessed zone could make a harmless duplicate look like a later commit.
    return (time - _EPOCH) // _MILLISECOND if time.tzinfo else None
