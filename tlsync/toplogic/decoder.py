"""Reads a changeset from a message's header and root element."""

import re
from datetime import UTC, datetime, timedelta

from tlsync.changeset import MAX_REVISION, NOTHING, Changeset, Reason, Unreadable
from tlsync.toplogic.header import read_header
from tlsync.toplogic.markup import ATTRIBUTES, read_attributes

_OPENING = b"<changeset"
_CLOSING = b"</changeset>"
_ROOT = re.compile(rb"<changeset(%b)\s*+(?:>|/>\s*+\Z)" % ATTRIBUTES)
_REVISION = re.compile(rb"\d{1,19}")
_EPOCH = datetime.fromtimestamp(0, UTC)


def decode(value: bytes | None) -> Changeset:
    """Read a Kafka record's value, or raise Unreadable. The root's content is not checked."""
    if value is None:
        raise Unreadable(Reason.NULL, "the record has no value")
    system_id, previous, size = read_header(value)
    attributes = read_attributes(_root(value, size))
    if previous is not None and previous < NOTHING:
        raise Unreadable(Reason.MALFORMED, "the previous revision is below -1")
    revision = attributes.get(b"rev", b"")
    if not _REVISION.fullmatch(revision) or int(revision) > MAX_REVISION:
        raise Unreadable(Reason.MALFORMED, "rev is absent or no whole number from 0 to 2^63 - 1")
    return Changeset(
        str(system_id), int(revision), previous, _time_ms(attributes.get(b"date", b""))
    )


def _root(value: bytes, start: int) -> bytes:
    if not _OPENING.startswith(value[start : start + len(_OPENING)]):
        raise Unreadable(Reason.FOREIGN, "no changeset element follows the header")
    root = _ROOT.match(value, start)
    if not (value.rstrip().endswith(_CLOSING) or (root and root[0].rstrip().endswith(b"/>"))):
        raise Unreadable(Reason.TRUNCATED, "the record does not end with the changeset's end tag")
    if not root:
        raise Unreadable(Reason.MALFORMED, "the changeset's start tag is not well-formed")
    return root[1]


def _time_ms(date: bytes) -> int | None:
    try:
        return (datetime.fromisoformat(date.decode()) - _EPOCH) // timedelta(milliseconds=1)
    except (ValueError, TypeError):
        return None
