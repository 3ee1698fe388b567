"""Counts what messages add, update and delete.

The root's children stand side by side, so each ends where the next begins. Finding only their
start tags saves half of the matches and leaves no unclosed element to search for.
"""

import html
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final

from tlsync.toplogic.header import MAX_HEADER_SIZE
from tlsync.toplogic.markup import ATTRIBUTES, ROOT_CLOSING, ROOT_OPENING, read_attributes

MAX_TABLE_LENGTH: Final = 128
"""In characters. Names become metric labels, and common databases allow no longer ones."""

MAX_TABLES: Final = 10_000
"""Pairs of table and op in one result: more than a real schema has, in a few megabytes."""

_MAX_ESCAPED_TABLE_SIZE = MAX_TABLE_LENGTH * len(b"&#x10FFFF;")
_ROOT_OPENS_WITHIN = MAX_HEADER_SIZE + len(ROOT_OPENING)

# The usual form is matched only as far as its table, so that it repeats and can be looked up.
_CHILD = re.compile(rb'<(?:add|update|delete|branch)(?: type="[^"<]*+"|%b\s*+/?>)' % ATTRIBUTES)
_CHILD_NAME = re.compile(rb"<([a-z]++)(.*+)", re.DOTALL)


def count_operations(values: Iterable[bytes]) -> dict[tuple[str, str], tuple[int, int]]:
    """Map (table, op) to the count and the bytes of its elements, in values that `decode` takes.

    Names are cut to MAX_TABLE_LENGTH. The table is "" where none is named, and beyond MAX_TABLES.
    """
    tallies = _Tallies()
    before_first_child = _Tally()
    for value in values:
        # The last opening, because the header's numbers can spell one too.
        start = value.rfind(ROOT_OPENING, 0, _ROOT_OPENS_WITHIN)
        tally = before_first_child
        for child in _CHILD.finditer(value, start):
            end = child.start()
            tally.size += end - start
            tally, start = tallies[child[0]], end
            tally.count += 1
        tally.size += len(value) - len(ROOT_CLOSING) - start
    return {key: (tally.count, tally.size) for key, tally in tallies.by_operation.items()}


@dataclass(slots=True)
class _Tally:
    count: int = 0
    size: int = 0


class _Tallies(dict[bytes, _Tally]):
    """Tallies by start tag. Tags that spell the same table and op differently share one."""

    def __init__(self) -> None:
        self.by_operation: dict[tuple[str, str], _Tally] = {}

    def __missing__(self, tag: bytes) -> _Tally:
        _, name, attributes, _ = _CHILD_NAME.split(tag)
        tally = _Tally()
        if name != b"branch":
            key = _table(attributes), name.decode()
            if key not in self.by_operation and len(self.by_operation) >= MAX_TABLES:
                key = "", name.decode()
            tally = self.by_operation.setdefault(key, tally)
        if len(self) < MAX_TABLES:
            self[tag] = tally
        return tally


def _table(attributes: bytes) -> str:
    escaped = read_attributes(attributes).get(b"type", b"")[:_MAX_ESCAPED_TABLE_SIZE]
    return html.unescape(escaped.decode(errors="replace"))[:MAX_TABLE_LENGTH]
