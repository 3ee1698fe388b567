"""Events that spread the envelope's fields over attributes: CloudEvents, and flattened rows."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw

from tlsync._json import ABSENT, DECODE_ERRORS, decode_or_raise
from tlsync.changeset import Reason, Unreadable
from tlsync.debezium.envelope import Envelope, Source

Fields = Mapping[str, Raw]
Headers = Iterable[tuple[str, bytes | None]]

UPSERT = "upsert"  # In place of an `op` that the event does not give.

_SOURCE_FIELDS = Source.__struct_fields__
# A bare `ts_ms` is the connector's clock, and not the source's.
_ADDED_FIELDS = {name: name for name in (*_SOURCE_FIELDS, "op", "deleted") if name != "ts_ms"} | {
    f"source_{name}": name for name in _SOURCE_FIELDS
}
_EXTENSIONS = {f"iodebezium{name.replace('_', '')}": name for name in (*_SOURCE_FIELDS, "op")} | {
    "iodebeziumtxid": "id",
    "iodebeziumtxdatacollectionorder": "data_collection_order",
}
_CONTEXT_HEADERS = {  # Debezium adds these to every record, since 3.2.
    "__debezium.context.connectorName": "connector",
    "__debezium.context.connectorLogicalName": "name",
}

_decode_envelope = msgspec.json.Decoder(Envelope).decode


def from_cloud_event(fields: Fields) -> Envelope:
    """Debezium's converter leaves only the row images under `data`. Others put all there."""
    data = fields.get("data", ABSENT)
    is_json = bytes(data).startswith(b"{")  # Avro comes as base64.
    outer = decode_or_raise(_decode_envelope, data) if is_json else Envelope(after=data)
    images = outer.payload or outer
    if images.source:
        return outer
    found = {name: _value(fields[key]) for key, name in _EXTENSIONS.items() if key in fields}
    if not found and not bytes(fields.get("type", ABSENT)).startswith(b'"io.debezium.'):
        raise Unreadable(Reason.FOREIGN, "the CloudEvent is not Debezium's")
    event = _envelope(found, is_deleted=bytes(images.after) == b"null")
    event.before, event.after, event.schema = images.before, images.after, outer.schema
    return event


def from_flattened(row: Fields | None, headers: Headers, prefix: str) -> Envelope | None:
    """What ExtractNewRecordState has added to a row or its headers. None if there is nothing.

    A `row` of None is a null value, which may stand for a deletion.
    """
    found: dict[str, Any] = {}
    for key, value in headers:
        name = _added_name(key, prefix) or (_CONTEXT_HEADERS.get(key) if row else None)
        if name and value is not None:
            found[name] = _header_text(value)
    columns = dict(row or {})
    for key in [key for key in columns if key.startswith(prefix)]:
        added = columns.pop(key)  # Some differ in a copy, so none may count for the digest.
        if (name := _added_name(key, prefix)) and bytes(added) != b"null":
            found[name] = _value(added)
    if not found:
        return None
    event = _envelope(found, is_deleted=row is None or found.get("deleted") in ("true", True))
    event.after = Raw(msgspec.json.encode(columns)) if row else ABSENT
    return event


def _added_name(key: str, prefix: str) -> str | None:
    return _ADDED_FIELDS.get(key[len(prefix) :]) if key.startswith(prefix) else None


def _header_text(value: bytes) -> str:
    """Connect's default converter writes text as it is, and its JSON converter quotes it."""
    with suppress(*DECODE_ERRORS):
        return msgspec.json.decode(value, type=str)
    return value.decode(errors="replace")


def _value(raw: Raw) -> Any:
    try:
        return msgspec.json.decode(raw)
    except DECODE_ERRORS:
        raise Unreadable(Reason.MALFORMED, "an attribute is not valid JSON") from None


def _envelope(found: dict[str, Any], is_deleted: bool) -> Envelope:
    given = {name: value for name, value in found.items() if value is not None}
    fields = {
        "op": given.get("op") or ("d" if is_deleted else UPSERT),
        "source": given,
        "transaction": given if "id" in given else None,
    }
    try:
        return msgspec.convert(fields, Envelope, strict=False)  # Numbers may come as text.
    except msgspec.ValidationError:
        raise Unreadable(Reason.MALFORMED, "an attribute has a wrong type") from None
