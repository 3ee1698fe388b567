"""Counts what messages add, update and delete."""

import html
import re
from collections.abc import Iterable
from typing import Final

from tlsync.toplogic.header import read_header
from tlsync.toplogic.markup import ATTRIBUTES, read_attributes

MAX_TABLE_LENGTH: Final = 128
"""In characters. Names become metric labels, and no common database allows longer ones."""

_START = re.compile(rb"<(add|update|delete)(%b)\s*+(/?)>" % ATTRIBUTES)


def count_operations(values: Iterable[bytes]) -> dict[tuple[str, str], tuple[int, int]]:
    """Map (table, op) to the number and bytes of its elements, in messages that `decode` took."""
    totals: dict[tuple[str, str], tuple[int, int]] = {}
    for value in values:
        end = read_header(value).size
        while tag := _START.search(value, end):
            end = (
                tag.end() if tag[3] else value.find(b"</%b>" % tag[1], tag.end()) + len(tag[1]) + 3
            )
            if end < tag.end():
                break
            table = read_attributes(tag[2]).get(b"type", b"").decode(errors="replace")
            key = html.unescape(table[:1280])[:MAX_TABLE_LENGTH], tag[1].decode()
            count, size = totals.get(key, (0, 0))
            totals[key] = count + 1, size + end - tag.start()
    return totals
