"""The messages that a DataWorks synchronization task writes to Kafka."""

from zlib import crc32

import msgspec
from msgspec import Raw, Struct

from tlsync._json import (
    ABSENT,
    DECODE_ERRORS,
    SKIM_ERRORS,
    TOMBSTONE,
    CommitTime,
    Milliseconds,
    Text,
    cached_by_hash,
    decode_or_raise,
    table_and_seed,
    to_int,
)
from tlsync.change import Change, Op, Skimmed, fingerprint
from tlsync.changeset import Reason, Unreadable

__all__ = ["decode", "skim"]

_ROW_OPS = {
    "INSERT": Op.INSERT,
    "UPDATE_BEFOR": Op.UPDATE_BEFORE,
    "UPDATE_BEFORE": Op.UPDATE_BEFORE,
    "UPDATE_AFTER": Op.UPDATE,
    "DELETE": Op.DELETE,
}
_STATEMENT_OPS = {"TRUNCATE": Op.TRUNCATE} | dict.fromkeys(
    ("CREATE", "ALTER", "RENAME", "ERASE", "DROP", "CINDEX", "DINDEX"), Op.DDL
)
_TRANSACTION_OPS = {"TRANSACTION_BEGIN", "TRANSACTION_END", "GTID", "XACOMMIT", "XAROLLBACK"}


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


class _FastSchema(Struct, gc=False):
    source: _Source


class _FastTimes(Struct, rename="camel", gc=False):
    event_time: CommitTime


class _FastPayload(Struct, rename="camel", gc=False):
    sequence_id: str
    timestamp: _FastTimes
    op: str


class _FastMessage(Struct, gc=False):
    schema: _FastSchema
    payload: _FastPayload


_decode_fast = msgspec.json.Decoder(_FastMessage).decode
_decode = msgspec.json.Decoder(_Message).decode
_NO_SCHEMA, _NO_SOURCE = _Schema(), _Source()


def decode(value: bytes | None) -> Change:
    """Decode a Kafka record's value, or raise Unreadable."""
    if value is None:
        return TOMBSTONE
    try:
        message = _decode(value)
    except DECODE_ERRORS:
        message = decode_or_raise(_decode, value)
    payload, schema = message.payload, message.schema or _NO_SCHEMA
    # Reject a one-letter op: it is Debezium's, whose records also have payload.op.
    if payload is None or (op_name := payload.op) is None or len(op_name) < 2:
        raise Unreadable(Reason.FOREIGN, "the record has no payload.op of DataWorks")
    time = payload.timestamp.event_time if payload.timestamp else None
    source_ms = time if time and time > 0 else None
    source = schema.source or _NO_SOURCE
    if op := _ROW_OPS.get(op_name):
        content, columns = payload.after, _columns(bytes(schema.data_column))
    elif op_name == "MHEARTBEAT":
        return Change(Op.HEARTBEAT, source_ms=source_ms)
    elif op_name in _TRANSACTION_OPS or not (op_name in _STATEMENT_OPS or source.table_name):
        return Change(Op.TRANSACTION if op_name in _TRANSACTION_OPS else Op.METADATA)
    else:
        op, content, columns = _STATEMENT_OPS.get(op_name, Op.OTHER), payload.ddl, None
    table, seed = table_and_seed(op_name, "", source.db_name, source.schema_name, source.table_name)
    position = to_int(payload.sequence_id)
    if position is None:
        return Change(op, table, "", source_ms, columns=columns)
    digest = hash((position, crc32(content, crc32(payload.before, seed))))
    return Change(op, table, "", source_ms, position, digest, columns)


def skim(value: bytes) -> Skimmed | None:
    """Decode only the fields of Skimmed, quickly. Return None if the record needs `decode`."""
    try:
        message = _decode_fast(value)
        payload = message.payload
        kind = message.schema.source, payload.op
        return kind, int(payload.sequence_id), payload.timestamp.event_time
    except SKIM_ERRORS:
        return None


@cached_by_hash
def _columns(listed: bytes) -> int | None:
    try:
        columns = msgspec.json.decode(listed, type=list[_Column])
    except DECODE_ERRORS:
        return None
    return fingerprint(columns) if columns else None
