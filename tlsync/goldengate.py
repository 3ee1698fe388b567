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
    FAULTS,
    TOMBSTONE,
    UNUSUAL,
    Text,
    columns_of_row,
    decode_unusual,
    number,
    subject,
)
from tlsync.change import Change, Op, Skimmed, fingerprint, table_name
from tlsync.changeset import Reason, Unreadable

__all__ = ["Decoder", "Fields", "mark", "split"]

_OPS = {
    **{op.name[0]: op for op in (Op.INSERT, Op.UPDATE, Op.DELETE, Op.TRUNCATE)},
    **{op.name: op for op in (Op.INSERT, Op.UPDATE, Op.DELETE, Op.TRUNCATE, Op.UPSERT, Op.DDL)},
}
_METADATA = {"STREAM_METADATA", "OBJECT_METADATA"}
_SCHEMA_WORDS = {"$schema", "$id", "properties", "definitions"}
_MILLISECONDS = {f".{number:03}": number for number in range(1000)}

_EPOCH, _MILLISECOND, _NO_OFFSET = datetime(1970, 1, 1), timedelta(milliseconds=1), timedelta()


class _Usual(msgspec.Struct, gc=False):
    table: str
    op_type: str
    op_ts: datetime
    pos: str


_decode_usual = msgspec.json.Decoder(_Usual).decode
_decode_records = msgspec.json.Decoder(list[Raw]).decode
_decode_names = msgspec.json.Decoder(dict[str, Raw]).decode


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
    def __init__(
        self, fields: Fields | None = None, zone: tzinfo = UTC, whole_inserts: bool = True
    ) -> None:
        """`zone` is that of an `op_ts` which names none.

        `whole_inserts` says that the Kafka handler's inserts hold every column, null or not.
        """
        self._zone, self._whole_inserts = zone, whole_inserts
        self._decode = msgspec.json.Decoder(_record_type(fields or Fields())).decode
        self._second_ms = lru_cache(CACHE_SIZE // 4)(self._parse_time)

    def decode(self, value: bytes | Raw | None) -> Change:
        """Read a Kafka record's value, or one record that `split` gave, or raise Unreadable."""
        if value is None:
            return TOMBSTONE
        try:
            record = self._decode(value)
        except FAULTS:
            record = decode_unusual(self._decode, value)
        if record.specversion is not ABSENT:
            value = record.data
            record = decode_unusual(self._decode, value)
        word, pos = record.op_type, record.pos
        op = _OPS.get(word)
        if op is None:
            if word is None or word in _METADATA:
                return _metadata(record, value)
            op = Op.OTHER
        table, seed = subject(word, "", record.qual_table or record.table)
        if not (pos or record.op_ts):
            raise Unreadable(Reason.FOREIGN, "the record has neither pos nor op_ts")
        source_ms = self._time_ms(record.op_ts)
        content = crc32(record.after, crc32(record.before, seed))
        if record.table is None:
            digest = hash((mark(pos), content)) if pos else None
            return Change(op, table, "", source_ms, None, digest, pos=pos or None)
        position = number(pos)
        digest = None if position is None else hash((position, content))
        is_whole = word == "I" and self._whole_inserts
        columns = columns_of_row(record.after) if is_whole else None
        return Change(op, table, "", source_ms, position, digest, columns)

    def skim(self, value: bytes) -> Skimmed | None:
        """See Skimmed. None for all that only `decode` can read or refuse, as Data Streams."""
        try:
            message = _decode_usual(value)
            time = message.op_ts
            since = time - _EPOCH - (self._zone.utcoffset(time) or _NO_OFFSET)
            return (message.table, message.op_type), int(message.pos), since // _MILLISECOND
        except UNUSUAL:
            return None

    def _time_ms(self, time: str | float | None) -> int | None:
        if not isinstance(time, str):
            return _epoch_ms(time) if time else None
        # Events come many to a second, so the parsing of all but the fraction is shared.
        if (fraction := _MILLISECONDS.get(time[19:23])) is None:
            return self._second_ms(time)
        second = self._second_ms(time[:19] + time[23:].lstrip("0123456789"))
        return None if second is None else second + fraction

    def _parse_time(self, text: str) -> int | None:
        if ":" not in text:
            return _epoch_ms(number(text) or 0)
        try:
            time = datetime.fromisoformat(text.strip())
            return _epoch_ms((time if time.tzinfo else time.replace(tzinfo=self._zone)).timestamp())
        except (ValueError, OverflowError):
            return None


def split(message: bytes | str) -> list[Raw]:
    """The records in one message of Data Streams, or raise Unreadable. `len` gives their sizes."""
    text = (message.encode() if isinstance(message, str) else message).removeprefix(BOM_UTF8)
    try:
        return _decode_records(text)
    except FAULTS:
        raise Unreadable(Reason.MALFORMED, "the message is not a whole JSON array") from None


def mark(pos: str) -> int:
    """An opaque position's hash in signed 64 bits, to keep and show in its place."""
    return int.from_bytes(blake2b(pos.encode(), digest_size=8).digest(), signed=True)


def _record_type(fields: Fields) -> type[Any]:
    names = asdict(fields)
    if len(set(names.values())) < len(names):
        raise ValueError("two fields have the same name")
    # A field that was renamed to one of these takes its place.
    for fixed in ("table", "specversion", "data"):
        names[fixed] = f" {fixed}" if fixed in names.values() else fixed
    texts = [(name, Text | None, None) for name in ("table", "op_type", "qual_table")]
    raws = [(name, Raw, ABSENT) for name in ("before", "after", "columns", "specversion", "data")]
    own: list[Any] = [*texts, ("op_ts", Text | float | None, None), ("pos", str | None, None)]
    return msgspec.defstruct("Record", own + raws, rename=names, gc=False)


def _metadata(record: Any, value: bytes | Raw) -> Change:
    if record.op_type is None and _SCHEMA_WORDS.isdisjoint(decode_unusual(_decode_names, value)):
        raise Unreadable(Reason.FOREIGN, "the record has no op_type, and is no JSON Schema")
    if record.op_type != "OBJECT_METADATA":
        return Change(Op.METADATA)
    try:
        listed = msgspec.json.decode(record.columns, type=list[Any] | dict[str, Any])
    except FAULTS:
        raise Unreadable(Reason.MALFORMED, "a table's metadata lists no columns") from None
    columns = fingerprint(listed.items() if isinstance(listed, dict) else listed)
    return Change(Op.METADATA, table_name(record.qual_table), columns=columns)


def _epoch_ms(time: float) -> int | None:
    """From seconds or any finer unit. In which, is plain for the years 1973 to 5138."""
    for per_ms in (0.001, 1, 1e3, 1e6):
        if 1e11 <= (ms := time / per_ms) < 1e14:
            return round(ms)
    return None
