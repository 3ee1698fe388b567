"""Counts what messages add, update and delete.

The root element's children are adjacent, so each ends where the next begins. Finding only their
start tags saves half of the matches and leaves no unclosed element to search for.
"""

import html
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final

from tlsync.toplogic.decoder import ATTRIBUTES, ROOT_CLOSING, ROOT_OPENING, read_attributes
from tlsync.toplogic.header import MAX_HEADER_SIZE

MAX_TABLE_LENGTH: Final = 128
"""In characters. Names become metric labels, and common databases allow no longer ones."""

MAX_TABLES: Final = 10_000
"""The limit on (table, op) pairs in one result: above any real schema, and a few megabytes."""

_MAX_ESCAPED_TABLE_SIZE = MAX_TABLE_LENGTH * len(b"&#x10FFFF;")
_MAX_ROOT_OPENING_END = MAX_HEADER_SIZE + len(ROOT_OPENING)

# A tag that begins with `type` is matched only that far, so the match repeats and is a cache key.
_CHILD = re.compile(rb'<(?:add|update|delete|branch)(?: type="[^"<]*+"|%b\s*+/?>)' % ATTRIBUTES)
_CHILD_NAME = re.compile(rb"<([a-z]++)(.*+)", re.DOTALL)


def count_operations(values: Iterable[bytes]) -> dict[tuple[str, str], tuple[int, int]]:
    """Map (table, op) to the count and the bytes of its elements, for values that decode.

    Names are truncated to MAX_TABLE_LENGTH. The table is "" if unnamed, or beyond MAX_TABLES.
    """
    totals = _TotalsByTag()
    before_first_child = _Total()
    for value in values:
        # Search backwards, because the header's binary numbers can spell "<changeset" too.
        start = value.rfind(ROOT_OPENING, 0, _MAX_ROOT_OPENING_END)
        total = before_first_child
        for child in _CHILD.finditer(value, start):
            end = child.start()
            total.size += end - start
            total, start = totals[child[0]], end
            total.count += 1
        total.size += len(value) - len(ROOT_CLOSING) - start
    return {key: (total.count, total.size) for key, total in totals.by_operation.items()}


@dataclass(slots=True)
class _Total:
    count: int = 0
    size: int = 0


class _TotalsByTag(dict[bytes, _Total]):
    """Totals by start tag. Tags that spell the same table and op differently share one."""

    def __init__(self) -> None:
        self.by_operation: dict[tuple[str, str], _Total] = {}

    def __missing__(self, tag: bytes) -> _Total:
        _, name, attributes, _ = _CHILD_NAME.split(tag)
        total = _Total()
        if name != b"branch":
            key = _table(attributes), name.decode()
            if key not in self.by_operation and len(self.by_operation) >= MAX_TABLES:
                key = "", name.decode()
            total = self.by_operation.setdefault(key, total)
        if len(self) < MAX_TABLES:
            self[tag] = total
        return total


def _table(attributes: bytes) -> str:
    escaped = read_attributes(attributes).get(b"type", b"")[:_MAX_ESCAPED_TABLE_SIZE]
    return html.unescape(escaped.decode(errors="replace"))[:MAX_TABLE_LENGTH]
