"""GoldenGate's JSON: the records of Data Streams, and the messages of its Kafka handler."""

from codecs import BOM_UTF8
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from hashlib import blake2b
from typing import Any
from zlib import crc32

import msgspec
from msgspec import Raw

from tlsync._json import (
    ABSENT,
    CACHE_SIZE,
    DECODE_ERRORS,
    SKIM_ERRORS,
    TOMBSTONE,
    Text,
    columns_of_row,
    decode_or_raise,
    table_and_seed,
    to_int,
)
from tlsync.change import Change, Op, Skimmed, fingerprint, table_name
from tlsync.changeset import Reason, Unreadable

__all__ = ["Decoder", "Fields", "mark", "split"]

_OPS = {
    **{op.name[0]: op for op in (Op.INSERT, Op.UPDATE, Op.DELETE, Op.TRUNCATE)},
    **{op.name: op for op in (Op.INSERT, Op.UPDATE, Op.DELETE, Op.TRUNCATE, Op.UPSERT, Op.DDL)},
}
_METADATA = {"STREAM_METADATA", "OBJECT_METADATA"}
_JSON_SCHEMA_KEYS = {"$schema", "$id", "properties", "definitions"}
_MILLISECONDS = {f".{number:03}": number for number in range(1000)}

_EPOCH, _MILLISECOND, _NO_OFFSET = datetime(1970, 1, 1), timedelta(milliseconds=1), timedelta()


class _FastMessage(msgspec.Struct, gc=False):
    table: str
    op_type: str
    op_ts: datetime
    pos: str


_decode_fast = msgspec.json.Decoder(_FastMessage).decode
_decode_records = msgspec.json.Decoder(list[Raw]).decode
_decode_object = msgspec.json.Decoder(dict[str, Raw]).decode


@dataclass(frozen=True, slots=True)
class Fields:
    """The names of a record's fields, which the user of a data stream can change."""

    qual_table: str = "qual_table"
    op_type: str = "op_type"
    op_ts: str = "op_ts"
    pos: str = "pos"
    before: str = "before"
    after: str = "after"
    columns: str = "columns"


class Decoder:
    """Decodes one stream's records. Raises ValueError if two of `fields` have the same name.

    `zone` is the time zone of an `op_ts` that has no offset. `whole_inserts` means that the Kafka
    handler's inserts hold every column, even the null ones.
    """

    def __init__(
        self, fields: Fields | None = None, zone: tzinfo = UTC, whole_inserts: bool = True
    ) -> None:
        self._zone, self._whole_inserts = zone, whole_inserts
        self._decode = msgspec.json.Decoder(_record_type(fields or Fields())).decode
        self._second_ms = lru_cache(CACHE_SIZE // 4)(self._parse_time)

    def decode(self, value: bytes | Raw | None) -> Change:
        """Decode a Kafka record's value or a record from `split`, or raise Unreadable."""
        if value is None:
            return TOMBSTONE
        try:
            record = self._decode(value)
        except DECODE_ERRORS:
            record = decode_or_raise(self._decode, value)
        if record.specversion is not ABSENT:
            value = record.data
            record = decode_or_raise(self._decode, value)
        op_name, pos = record.op_type, record.pos
        op = _OPS.get(op_name)
        if op is None:
            if op_name is None or op_name in _METADATA:
                return _metadata(record, value)
            op = Op.OTHER
        table, seed = table_and_seed(op_name, "", record.qual_table or record.table)
        if not (pos or record.op_ts):
            raise Unreadable(Reason.FOREIGN, "the record has neither pos nor op_ts")
        source_ms = self._time_ms(record.op_ts)
        content = crc32(record.after, crc32(record.before, seed))
        if record.qual_table or record.table is None:  # Data Streams may give both.
            digest = hash((mark(pos), content)) if pos else None
            return Change(op, table, "", source_ms, None, digest, pos=pos or None)
        position = to_int(pos)
        digest = None if position is None else hash((position, content))
        has_all_columns = op_name == "I" and self._whole_inserts
        columns = columns_of_row(record.after) if has_all_columns else None
        return Change(op, table, "", source_ms, position, digest, columns)

    def skim(self, value: bytes) -> Skimmed | None:
        """Decode only the fields of Skimmed. Return None if the record needs `decode`."""
        try:
            message = _decode_fast(value)
            time = message.op_ts
            since = time - _EPOCH - (self._zone.utcoffset(time) or _NO_OFFSET)
            return (message.table, message.op_type), int(message.pos), since // _MILLISECOND
        except SKIM_ERRORS:
            return None

    def _time_ms(self, time: str | float | None) -> int | None:
        if not isinstance(time, str):
            return _epoch_ms(time) if time else None
        # Many events share a second, so parse the time without its fraction, and cache that.
        if (fraction := _MILLISECONDS.get(time[19:23])) is None:
            return self._second_ms(time)
        second = self._second_ms(time[:19] + time[23:].lstrip("0123456789"))
        return None if second is None else second + fraction

    def _parse_time(self, text: str) -> int | None:
        if ":" not in text:
            return _epoch_ms(to_int(text) or 0)
        try:
            time = datetime.fromisoformat(text.strip())
            return _epoch_ms((time if time.tzinfo else time.replace(tzinfo=self._zone)).timestamp())
        except (ValueError, OverflowError):
            return None


def split(message: bytes | str) -> list[Raw]:
    """Split a Data Streams message into its undecoded records, or raise Unreadable."""
    text = (message.encode() if isinstance(message, str) else message).removeprefix(BOM_UTF8)
    try:
        return _decode_records(text)
    except DECODE_ERRORS:
        raise Unreadable(Reason.MALFORMED, "the message is not a whole JSON array") from None


def mark(pos: str) -> int:
    """Hash a position to signed 64 bits, to store and show instead of the sensitive original."""
    return int.from_bytes(blake2b(pos.encode(), digest_size=8).digest(), signed=True)


def _record_type(fields: Fields) -> type[Any]:
    names = asdict(fields)
    if len(set(names.values())) < len(names):
        raise ValueError("two fields have the same name")
    # If the user renamed a field to one of these names, move the built-in field out of its way.
    for fixed in ("table", "specversion", "data"):
        names[fixed] = f" {fixed}" if fixed in names.values() else fixed
    texts = [(name, Text | None, None) for name in ("table", "op_type", "qual_table")]
    raws = [(name, Raw, ABSENT) for name in ("before", "after", "columns", "specversion", "data")]
    own: list[Any] = [*texts, ("op_ts", Text | float | None, None), ("pos", str | None, None)]
    return msgspec.defstruct("Record", own + raws, rename=names, gc=False)


def _metadata(record: Any, value: bytes | Raw) -> Change:
    if record.op_type is None and _JSON_SCHEMA_KEYS.isdisjoint(
        decode_or_raise(_decode_object, value)
    ):
        raise Unreadable(Reason.FOREIGN, "the record has no op_type, and is no JSON Schema")
    if record.op_type != "OBJECT_METADATA":
        return Change(Op.METADATA)
    try:
        listed = msgspec.json.decode(record.columns, type=list[Any] | dict[str, Any])
    except DECODE_ERRORS:
        raise Unreadable(Reason.MALFORMED, "a table's metadata lists no columns") from None
    columns = fingerprint(listed.items() if isinstance(listed, dict) else listed)
    return Change(Op.METADATA, table_name(record.qual_table), columns=columns)


def _epoch_ms(time: float) -> int | None:
    """Convert from s, ms, us or ns. The magnitude tells the unit for the years 1973 to 5138."""
    for per_ms in (0.001, 1, 1e3, 1e6):
        if 1e11 <= (ms := time / per_ms) < 1e14:
            return round(ms)
    return None
