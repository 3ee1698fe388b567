"""Reduces a node's log to a class and a few identifiers. No text of the log is ever kept."""

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

_OVERLAP = 256  # Bytes kept from the last chunk, so that no match is split between two.
_POSITION = "数据当前点位时间"


class ClueKind(StrEnum):
    BASE_MISSING = "base_partition_missing"
    FLOW_CONTROL = "flow_control"
    SQL_FAILED = "sql_failed"
    SUBTASK_RUNNING = "subtask_running"
    STREAM_BEHIND = "stream_behind"
    UNRECOGNISED = "unrecognised"
    # These come from the state of a node, not from a log.
    LOAD_UNFINISHED = "load_unfinished"
    NO_RESOURCES = "no_resources"
    PAUSED = "paused"


class Clue(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What a log shows. Its patterns admit no token and no row data, whoever posts it."""

    kind: ClueKind
    code: Annotated[str, Meta(pattern=r"^ODPS-[0-9]{1,10}\Z")] | None = None
    instance: Annotated[str, Meta(pattern=r"^[0-9][0-9a-z]{0,63}\Z")] | None = None
    position_ms: Annotated[int, Meta(ge=0, lt=10**13)] | None = None


def _position(encoding: str) -> bytes:
    label, colon = (re.escape(text.encode(encoding).lower()) for text in (_POSITION, "\uff1a"))
    return label + rb" {0,8}(?::|" + colon + rb")\s{0,8}([0-9]{13})"


_PATTERNS = [  # In lower case. Each begins with fixed text, which is what makes a search fast.
    (name, re.compile(pattern))
    for name, pattern in (
        ("base", rb"base table partition not exists"),
        ("flow", rb"request rejected by flow control"),
        ("failed", rb"run job failed, ?instance ?: {0,8}([0-9][0-9a-z]{0,63})?"),
        ("code", rb"odps-([0-9]{1,10})"),
        ("waiting", rb"wait instance:? ([0-9][0-9a-z]{0,63}) to finish"),
        ("position", _position("utf-8")),
        ("position", _position("gbk")),
    )
]


def classify(chunks: Iterable[bytes]) -> Clue:
    """Takes a log in UTF-8 or GBK, in pieces of any size. Each pattern's last match counts."""
    seen: dict[str, str] = {}
    text = b""
    for chunk in chunks:
        text = text[-_OVERLAP:] + chunk.lower()
        for name, pattern in _PATTERNS:
            if found := pattern.findall(text):
                seen[name] = found[-1].decode()
    code = f"ODPS-{seen['code']}" if "code" in seen else None
    # The first two are failed subtasks too, but have remedies of their own.
    if "base" in seen:
        return Clue(ClueKind.BASE_MISSING)
    if "flow" in seen:
        return Clue(ClueKind.FLOW_CONTROL)
    if "failed" in seen or code:
        return Clue(ClueKind.SQL_FAILED, code, seen.get("failed") or seen.get("waiting"))
    if "waiting" in seen:
        return Clue(ClueKind.SUBTASK_RUNNING, instance=seen["waiting"])
    if "position" in seen:
        return Clue(ClueKind.STREAM_BEHIND, position_ms=int(seen["position"]))
    return Clue(ClueKind.UNRECOGNISED)
