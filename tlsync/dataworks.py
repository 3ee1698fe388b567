"""The messages that a DataWorks synchronization task writes to Kafka."""

from zlib import crc32

import msgspec
from msgspec import Raw, Struct

from tlsync._json import (
    ABSENT,
    FAULTS,
    TOMBSTONE,
    UNUSUAL,
    CommitTime,
    Milliseconds,
    Text,
    cached_by_hash,
    decode_unusual,
    number,
    subject,
)
from tlsync.change import Change, Op, Skimmed, fingerprint
from tlsync.changeset import Reason, Unreadable

__all__ = ["decode", "skim"]

_ROWS = {
    "INSERT": Op.INSERT,
    "UPDATE_BEFOR": Op.UPDATE_BEFORE,
    "UPDATE_BEFORE": Op.UPDATE_BEFORE,
    "UPDATE_AFTER": Op.UPDATE,
    "DELETE": Op.DELETE,
}
_STATEMENTS = {"TRUNCATE": Op.TRUNCATE} | dict.fromkeys(
    ("CREATE", "ALTER", "RENAME", "ERASE", "DROP", "CINDEX", "DINDEX"), Op.DDL
)
_MARKS = {"TRANSACTION_BEGIN", "TRANSACTION_END", "GTID", "XACOMMIT", "XAROLLBACK"}


class _Source(Struct, frozen=True, rename="camel", gc=False):
    db_name: Text | None = None
    schema_name: Text | None = None
    table_name: Text | None = None


class _Schema(Struct, rename="camel", gc=False):
    data_column: Raw = ABSENT
    source: _Source | None = None


class _Times(Struct, rename="camel", gc=False):
    event_time: Milliseconds | None = None


class _Payload(Struct, rename="camel", gc=False):
    op: Text | None = None
    sequence_id: str | None = None
    timestamp: _Times | None = None
    before: Raw = ABSENT
    after: Raw = ABSENT
    ddl: Raw = ABSENT


class _Message(Struct, gc=False):
    schema: _Schema | None = None
    payload: _Payload | None = None


class _Column(Struct):
    name: str
    type: str | None = None


class _UsualSchema(Struct, gc=False):
    source: _Source


class _UsualTimes(Struct, rename="camel", gc=False):
    event_time: CommitTime


class _UsualPayload(Struct, rename="camel", gc=False):
    sequence_id: str
    timestamp: _UsualTimes
    op: str


class _Usual(Struct, gc=False):
    schema: _UsualSchema
    payload: _UsualPayload


_decode_usual = msgspec.json.Decoder(_Usual).decode
_decode = msgspec.json.Decoder(_Message).decode
_NO_SCHEMA, _NO_SOURCE = _Schema(), _Source()


def decode(value: bytes | None) -> Change:
    """Read a Kafka record's value, or raise Unreadable."""
    if value is None:
        return TOMBSTONE
    try:
        message = _decode(value)
    except FAULTS:
        message = decode_unusual(_decode, value)
    payload, schema = message.payload, message.schema or _NO_SCHEMA
    # Debezium has a payload with an op too, of one letter.
    if payload is None or (word := payload.op) is None or len(word) < 2:
        raise Unreadable(Reason.FOREIGN, "the record has no payload.op of DataWorks")
    time = payload.timestamp.event_time if payload.timestamp else None
    source_ms = time if time and time > 0 else None
    source = schema.source or _NO_SOURCE
    if op := _ROWS.get(word):
        content, columns = payload.after, _columns(bytes(schema.data_column))
    elif word == "MHEARTBEAT":
        return Change(Op.HEARTBEAT, source_ms=source_ms)
    elif word in _MARKS or not (word in _STATEMENTS or source.table_name):
        return Change(Op.TRANSACTION if word in _MARKS else Op.METADATA)
    else:
        op, content, columns = _STATEMENTS.get(word, Op.OTHER), payload.ddl, None
    table, seed = subject(word, "", source.db_name, source.schema_name, source.table_name)
    position = number(payload.sequence_id)
    if position is None:
        return Change(op, table, "", source_ms, columns=columns)
    digest = hash((position, crc32(content, crc32(payload.before, seed))))
    return Change(op, table, "", source_ms, position, digest, columns)


def skim(value: bytes) -> Skimmed | None:
    """See Skimmed. None for all that only `decode` can read or refuse."""
    try:
        message = _decode_usual(value)
        payload = message.payload
        kind = message.schema.source, payload.op
        return kind, int(payload.sequence_id), payload.timestamp.event_time
    except UNUSUAL:
        return None


@cached_by_hash
def _columns(listed: bytes) -> int | None:
    try:
        columns = msgspec.json.decode(listed, type=list[_Column])
    except FAULTS:
        return None
    return fingerprint(columns) if columns else None
