"""Debezium's JSON events, with or without their schemas.

Those of PostgreSQL, MySQL and Oracle have an order. Any other connector's are only counted.
"""

import re
from collections.abc import Callable
from typing import Any
from zlib import crc32

import msgspec
from msgspec import Raw, Struct

from tlsync._json import (
    ABSENT,
    FAULTS,
    TOMBSTONE,
    UNUSUAL,
    CommitTime,
    Count,
    Milliseconds,
    Text,
    cached_by_hash,
    columns_of_row,
    decode_unusual,
    number,
    subject,
)
from tlsync.change import Change, Load, Op, Skimmed, fingerprint
from tlsync.changeset import Reason, Unreadable

__all__ = ["decode", "skim"]

_STREAMED = {"c": Op.INSERT, "u": Op.UPDATE, "d": Op.DELETE, "t": Op.TRUNCATE}
# An incremental snapshot runs beside the stream and marks no end, so it is no first load.
_LOADS = {"last": Load.ALL_DONE, "last_in_data_collection": Load.DONE, "incremental": None}
_DONE = Load.DONE  # Looking up a member costs as much as a call.

# The commit before the event's own, and its place in the log.
_match_sequence = re.compile(r'\[ ?(?:null|"(\d{1,20})"), ?"(\d{1,20})" ?\]').match


class _Source(Struct, gc=False):
    connector: Text | None = None
    name: Text = ""
    ts_ms: Milliseconds | None = None
    snapshot: Text | bool | None = None
    db: Text | None = None
    sequence: str | None = None
    schema: Text | None = None
    table: Text | None = None
    file: str | None = None
    pos: Count | str | None = None
    row: Count | None = None
    scn: str | int | None = None
    commit_scn: str | int | None = None
    commit_ts_ms: Milliseconds | None = None
    rs_id: str | None = None
    ssn: int | None = None


class _Event(Struct, gc=False):
    before: Raw = ABSENT
    after: Raw = ABSENT
    source: _Source | None = None
    op: Text | None = None
    ddl: Raw = ABSENT
    schema: Raw = ABSENT
    payload: "_Event | None" = None


class _Field(Struct):
    field: str | None = None
    type: str | None = None
    name: str | None = None
    fields: "list[_Field]" = []


class _UsualSource(Struct, gc=False):
    name: str
    ts_ms: CommitTime
    db: str
    table: str
    sequence: str | None = None
    schema: str | None = None
    lsn: Count = 0
    file: str = ""
    pos: Count = 0
    row: Count = 0


class _Usual(Struct, gc=False):
    source: _UsualSource | None = None
    op: str = ""
    payload: "_Usual | None" = None


_decode_usual: Callable[[bytes], Any] = msgspec.json.Decoder(_Usual).decode
_decode = msgspec.json.Decoder(_Event).decode
_decode_names = msgspec.json.Decoder(dict[str, Any]).decode


def decode(value: bytes | None) -> Change:
    """Read a Kafka record's value, or raise Unreadable."""
    if value is None:
        return TOMBSTONE
    try:
        outer = _decode(value)
    except FAULTS:
        outer = decode_unusual(_decode, value)
    event = outer.payload or outer
    source, letter = event.source, event.op or ""
    if source is None or source.connector is None:
        return _sourceless(value)
    origin = source.name
    table, seed = subject(letter, origin, source.schema or source.db, source.table)
    columns = None if outer.schema is ABSENT else _declared_columns(bytes(outer.schema))
    if columns is None and letter != "d":
        columns = columns_of_row(event.after)
    source_ms = source.commit_ts_ms or source.ts_ms or None

    if op := _STREAMED.get(letter):
        content = crc32(event.after, crc32(event.before, seed))
    elif letter == "r":
        load = _LOADS.get(str(source.snapshot), Load.RUNNING)
        return Change(Op.SNAPSHOT, table, origin, columns=columns, load=load, snapshot_ms=source_ms)
    elif event.ddl is not ABSENT and source.snapshot in (None, False, "false"):
        op, content, columns = Op.DDL, crc32(event.ddl, seed), None
    elif event.ddl is not ABSENT or letter == "m":  # A snapshot begins by describing its tables.
        return Change(Op.METADATA)
    else:
        raise Unreadable(Reason.MALFORMED, "op is none of c, u, d, r, t and m")
    position, digest = _place(source, content)
    return Change(op, table, origin, source_ms, position, digest, columns, _DONE)


def skim(value: bytes) -> Skimmed | None:
    """See Skimmed. None for all that only `decode` can read or refuse, as Oracle's events."""
    try:
        event = _decode_usual(value)
        event = event.payload or event
        source = event.source
        if source.lsn:
            position = int(source.sequence[2:].partition('"')[0]) << 64 | source.lsn
        else:
            position = _binlog_position(int(source.file.rpartition(".")[2]), source.pos, source.row)
    except UNUSUAL:
        return None
    return (source.name, source.schema or source.db, source.table, event.op), position, source.ts_ms


def _binlog_position(file: int, pos: int, row: int) -> int:
    return (file << 40 | pos) << 20 | row  # Files of a terabyte, and a million rows an event.


def _place(source: _Source, content: int) -> tuple[int, int] | tuple[None, None]:
    """Its position and digest. Transactions come in commit order, so `lsn` and `scn` may fall."""
    if source.connector == "postgresql":
        if sequence := _match_sequence(source.sequence or ""):
            # A restart may forget the commit before, so that is no part of the digest.
            lsn = int(sequence[2])
            return int(sequence[1] or 0) << 64 | lsn, hash((lsn, content))
    elif source.connector == "oracle":
        if (commit := number(str(source.commit_scn))) is not None:
            within = f"{source.scn} {source.rs_id} {source.ssn}".encode(errors="replace")
            return commit, hash((commit, crc32(within), content))
    elif isinstance(source.pos, int) and (file := number(str(source.file).rpartition(".")[2])):
        position = _binlog_position(file, source.pos, source.row or 0)
        return position, hash((file, source.pos, source.row or 0, content))
    return None, None


def _sourceless(value: bytes) -> Change:
    fields = decode_unusual(_decode_names, value)
    names = (fields.get("payload") or fields).keys()
    if names == {"ts_ms"}:
        return Change(Op.HEARTBEAT)  # Its time is the connector's, and says nothing of the source.
    if names >= {"status", "id", "event_count"}:
        return Change(Op.TRANSACTION)
    if fields.keys() == {"schema", "payload"} and fields["payload"] is None:
        return TOMBSTONE
    raise Unreadable(Reason.FOREIGN, "the record has no envelope with source.connector")


@cached_by_hash
def _declared_columns(schema: bytes) -> int | None:
    try:
        envelope = msgspec.json.decode(schema, type=_Field)
    except FAULTS:
        return None
    rows = (each.fields for each in envelope.fields if each.field == "after" and each.fields)
    return next(map(fingerprint, rows), None)
