"""Turns an event in any of its JSON forms into a Change."""

from collections.abc import Callable
from typing import Any
from zlib import crc32

import msgspec
from msgspec import Raw, Struct

from tlsync._json import (
    ABSENT,
    DECODE_ERRORS,
    SKIM_ERRORS,
    TOMBSTONE,
    CommitTime,
    Count,
    cached_by_hash,
    columns_of_row,
    decode_or_raise,
    table_and_seed,
)
from tlsync.change import Change, Load, Op, Skimmed, TransactionRow, fingerprint, table_name
from tlsync.changeset import Reason, Unreadable
from tlsync.debezium.attributes import UPSERT, Headers, from_cloud_event, from_flattened
from tlsync.debezium.envelope import Envelope, Source
from tlsync.debezium.positions import binlog_position, connector_of, position_and_digest
from tlsync.debezium.transactions import transaction_id

_STREAMED_OPS = {
    "c": Op.INSERT,
    "u": Op.UPDATE,
    "d": Op.DELETE,
    "t": Op.TRUNCATE,
    UPSERT: Op.UPSERT,
}
# An incremental snapshot runs beside the stream and marks no end, so its rows have no state.
_LOADS = {"last": Load.ALL_DONE, "last_in_data_collection": Load.DONE, "incremental": None}
_FIRST_ROWS = ("first", "first_in_data_collection")
_NO_SNAPSHOT = (None, False, "false", "")
_NAME_THEIR_DATABASE = ("sqlserver", "oracle")
_DONE = Load.DONE  # Bound once, as an enum lookup for each record costs as much as a call.
_NO_SOURCE = Source()


class _Field(Struct):
    field: str | None = None
    type: str | None = None
    name: str | None = None
    fields: "list[_Field]" = []


class _FastSource(Struct, gc=False):
    name: str
    ts_ms: CommitTime
    db: str
    table: str
    sequence: str | None = None
    schema: str | None = None
    lsn: Count = 0
    file: str = ""
    pos: Count = 0
    snapshot: str | bool | None = None


class _FastMessage(Struct, gc=False):
    source: _FastSource | None = None
    op: str = ""
    payload: "_FastMessage | None" = None


_decode_fast: Callable[[bytes], Any] = msgspec.json.Decoder(_FastMessage).decode
_decode = msgspec.json.Decoder(Envelope).decode
_decode_object = msgspec.json.Decoder(dict[str, Raw]).decode


def decode(value: bytes | None, headers: Headers | None = None, prefix: str = "__") -> Change:
    """Decode a Kafka record's value, or raise Unreadable.

    A row that ExtractNewRecordState has flattened is read by the fields and `headers` that it has
    added, whose names begin with `prefix`.
    """
    if value is None:
        return _decode_null(headers or (), prefix)
    try:
        outer = _decode(value)
    except DECODE_ERRORS:
        return _decode_other(value, headers or (), prefix)
    event = outer.payload or outer
    if event.source is None or event.source.connector is None:
        return _decode_other(value, headers or (), prefix)
    return _change(outer)


def skim(value: bytes) -> Skimmed | None:
    """Decode only the fields of Skimmed. Return None if `decode` is needed, as for Oracle."""
    try:
        event = _decode_fast(value)
        event = event.payload or event
        source = event.source
        if source.snapshot not in _NO_SNAPSHOT:
            return None
        if source.lsn:
            position = int(source.sequence[2:].partition('"')[0]) << 64 | source.lsn
        else:
            position = binlog_position(int(source.file.rpartition(".")[2]), source.pos)
    except SKIM_ERRORS:
        return None
    return (source.name, source.schema or source.db, source.table, event.op), position, source.ts_ms


def _decode_null(headers: Headers, prefix: str) -> Change:
    """The headers of a true tombstone give at most its `op`."""
    event = from_flattened(None, headers, prefix)
    return _change(event, is_flattened=True) if event and event.source != _NO_SOURCE else TOMBSTONE


def _decode_other(value: bytes, headers: Headers, prefix: str) -> Change:
    fields = decode_or_raise(_decode_object, value)
    if fields.keys() == {"schema", "payload"}:
        if bytes(fields["payload"]) == b"null":
            return _decode_null(headers, prefix)
        fields = decode_or_raise(_decode_object, fields["payload"])
    names = fields.keys()
    if names == {"ts_ms"}:
        return Change(Op.HEARTBEAT)  # ts_ms is the connector's clock, not the source's.
    if names >= {"status", "id", "event_count"}:
        return Change(Op.TRANSACTION)
    if names >= {"specversion", "data"}:
        return _change(from_cloud_event(fields))
    is_envelope = "op" in names and not names.isdisjoint(("before", "after"))
    if not is_envelope and (row := from_flattened(fields, headers, prefix)):
        return _change(row, is_flattened=True)
    outer = decode_or_raise(_decode, value)
    event = outer.payload or outer
    # DataWorks' records have `op`, `before` and `after` too.
    if (is_envelope and len(event.op or "") == 1) or (event.source and event.source.connector):
        return _change(outer)
    raise Unreadable(Reason.FOREIGN, "the record has no envelope, and no fields that it added")


def _change(outer: Envelope, is_flattened: bool = False) -> Change:
    event = outer.payload or outer
    source, op_code, transaction = event.source or _NO_SOURCE, event.op or "", event.transaction
    # Old connectors, and the transform ReadToInsertEvent, send snapshot rows as inserts.
    if op_code in ("c", UPSERT) and source.snapshot not in _NO_SNAPSHOT and not transaction:
        op_code = "r"
    origin, connector = source.name, source.connector or connector_of(source)
    name = source.table or source.collection
    table, seed = table_and_seed(op_code, origin, source.schema or source.db, name)
    columns = None if outer.schema is ABSENT else _declared_columns(bytes(outer.schema))
    if columns is None and op_code != "d":
        columns = columns_of_row(event.after)
    source_ms = source.commit_ts_ms or source.ts_ms or None
    has_catalog = connector in _NAME_THEIR_DATABASE and source.db and source.schema
    catalog = table_name(source.db) if has_catalog else ""

    if op := _STREAMED_OPS.get(op_code):
        content = crc32(event.after, crc32(event.before, seed))
    elif op_code == "r":
        has_marks = source.connector or source.snapshot is not None
        load = _LOADS.get(str(source.snapshot), Load.RUNNING) if has_marks else None
        return Change(
            Op.SNAPSHOT,
            table,
            origin,
            columns=columns,
            load=load,
            snapshot_ms=source_ms,
            connector=connector,
            catalog=catalog,
            is_flattened=is_flattened,
            begins_load=source.snapshot in _FIRST_ROWS,
        )
    elif event.ddl is not ABSENT and source.snapshot in _NO_SNAPSHOT:
        op, content, columns = Op.DDL, crc32(event.ddl, seed), None
    elif event.ddl is not ABSENT or op_code == "m":  # A snapshot begins by describing its tables.
        return Change(Op.METADATA)
    else:
        raise Unreadable(Reason.MALFORMED, "op is none of c, u, d, r, t and m")
    position, digest = position_and_digest(connector, event, source, content)
    row = None
    if transaction and transaction.id and transaction.data_collection_order:
        row = TransactionRow(transaction_id(transaction.id), transaction.data_collection_order)
    return Change(
        op,
        table,
        origin,
        source_ms,
        position,
        digest,
        columns,
        _DONE,
        connector=connector,
        catalog=catalog,
        transaction=row,
        is_flattened=is_flattened,
    )


@cached_by_hash
def _declared_columns(schema: bytes) -> int | None:
    try:
        envelope = msgspec.json.decode(schema, type=_Field)
    except DECODE_ERRORS:
        return None
    rows = (each.fields for each in envelope.fields if each.field == "after" and each.fields)
    return next(map(fingerprint, rows), None)
