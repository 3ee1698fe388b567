"""Skims an envelope in Avro, at a quarter of the cost of reading it with fastavro.

Avro has no tags. A record is its fields in order, and each is one of:

- an integer: zigzag, in 7 bits a byte, where the high bit says that another byte follows;
- a string or bytes: such an integer as its length, and then that many bytes;
- a fixed number of bytes, or another record.

A nullable field begins with the index of its branch, and a null has no further bytes.

A loop steps over the row images. From `source` on, all strings are short, so that one regular
expression can match the rest, which is several times faster than the loop.
"""

import re
from collections.abc import Iterator
from itertools import count
from typing import Any

from msgspec import Struct

from exporter.formats.changes import Skim
from tlsync._json import MAX_TIME_MS
from tlsync.change import Skimmed
from tlsync.debezium.positions import binlog_position

MAX_FIELDS = 10_000  # PostgreSQL allows 1,600 columns, and an envelope has each twice.
MAX_PATH = 64  # Longer than any that is skimmed. In a recursive schema, paths would fill memory.

_INTEGER, _STRING, _RECORD = -1, -2, -3
_SIZES = {"int": _INTEGER, "long": _INTEGER, "enum": _INTEGER, "string": _STRING, "bytes": _STRING}
_SIZES |= {"record": _RECORD, "boolean": 1, "float": 4, "double": 8}
_SKIMMED = {  # In the order in which `skim` takes them.
    **dict.fromkeys(("source_name", "source_db", "source_schema", "source_table", "op"), _STRING),
    **dict.fromkeys(("source_snapshot", "source_sequence", "source_file"), _STRING),
    **dict.fromkeys(("source_pos", "source_ts_ms"), _INTEGER),
}
_NO_SNAPSHOT = (None, b"\x0afalse")  # A matched string begins with its length.
_PATTERNS = {
    _INTEGER: r"[\x80-\xff]{0,9}[\x00-\x7f]",
    _STRING: "|".join(rf"\x{2 * length:02x}.{{{length}}}" for length in range(64)),
}


class _Field(Struct, gc=False):
    path: str  # The names that lead to it, joined by underscores.
    size: int  # In bytes, or else _INTEGER, _STRING or _RECORD.
    branch: int | None  # If it is nullable, the byte that says that it is not null: 0 or 2.
    fields: "list[_Field]"


def skimmer(schema: Any, named: dict[str, Any]) -> Skim | None:
    """None if it is no envelope, or has a type that is not described above, such as an array.

    The skim raises IndexError or ValueError if a record does not fit the schema.
    """
    try:
        fields = _fields(schema, named, "", count())
        split = [each.path for each in fields].index("source")
        # The last group never matches. It stands for each field that the connector lacks.
        rest = re.compile(f"{_pattern(fields[split:])}((?!))?".encode(), re.DOTALL)
    except (KeyError, TypeError, ValueError, RecursionError, re.error):
        return None
    if not rest.groupindex.keys() >= {"op", "source_table", "source_ts_ms"}:
        return None
    images, match = fields[:split], rest.fullmatch
    groups = [rest.groupindex.get(path, rest.groups) for path in _SKIMMED]

    def skim(body: bytes) -> Skimmed | None:
        if not (found := match(body, _skip(body, 0, images))):
            return None
        values = found.group(*groups)
        snapshot, sequence, file, pos, time = values[5:]
        if snapshot not in _NO_SNAPSHOT or not time or not (sequence or (file and pos)):
            return None
        if sequence:
            _, commit, _, lsn, _ = sequence[1:].split(b'"')
            position = int(commit) << 64 | int(lsn)
        else:
            position = binlog_position(int(file.rpartition(b".")[2]), _natural(pos, 0)[0])
        source_ms = _natural(time, 0)[0]
        return (values[:5], position, source_ms) if 0 < source_ms <= MAX_TIME_MS else None

    return skim


def _fields(record: Any, named: Any, prefix: str, numbers: Iterator[int]) -> list[_Field]:
    fields = []
    for field in record["fields"]:
        if next(numbers) == MAX_FIELDS:
            raise ValueError("the schema has too many fields")
        path, own, branch = (prefix + field["name"])[:MAX_PATH], field["type"], None
        if isinstance(own, list):
            branch = 2 - 2 * own.index("null")
            (own,) = (each for each in own if each != "null")
        own = named.get(own, {"type": own}) if isinstance(own, str) else own
        size = own["size"] if own["type"] == "fixed" else _SIZES[own["type"]]
        inner = _fields(own, named, f"{path}_", numbers) if size == _RECORD else []
        fields.append(_Field(path, size, branch, inner))
    return fields


def _pattern(fields: list[_Field]) -> str:
    parts = []
    for field in fields:
        if _SKIMMED.get(field.path, field.size) != field.size:
            raise ValueError("a skimmed field has an unusual type")
        value = _PATTERNS.get(field.size, f".{{{field.size:d}}}")
        value = _pattern(field.fields) if field.size == _RECORD else value
        value = f"(?P<{field.path}>{value})" if field.path in _SKIMMED else f"(?:{value})"
        if field.branch is not None:
            value = rf"\x0{field.branch}{value}|\x0{2 - field.branch}"
        parts.append(f"(?>{value})")
    return "".join(parts)


def _skip(body: bytes, at: int, fields: list[_Field]) -> int:
    """Returns where the fields end."""
    for field in fields:
        if (branch := field.branch) is not None:
            byte = body[at]
            at += 1
            if byte != branch:
                if byte != 2 - branch:
                    raise ValueError("a field has no such branch")
                continue
        if (size := field.size) == _STRING:
            if (byte := body[at]) & 0x81:  # Longer than a byte, or negative.
                length, at = _natural(body, at)
                at += length
            else:
                at += 1 + byte // 2
        elif size == _INTEGER:
            while body[at] > 0x7F:
                at += 1
            at += 1
        elif size == _RECORD:
            at = _skip(body, at, field.fields)
        else:
            at += size
    return at


def _natural(body: bytes, at: int) -> tuple[int, int]:
    """A length, a time or a position, none of which is negative, and where it ends."""
    zigzag = 0
    for shift in (0, 7, 14, 21, 28, 35, 42, 49, 56):
        byte = body[at]
        at += 1
        zigzag |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    if byte >= 0x80 or zigzag % 2:
        raise ValueError("a number is negative or too large")
    return zigzag // 2, at
