"""Canal's flat JSON, which DataWorks' single-table tasks, TiCDC and Flink CDC write too.

A message holds several rows of one table. It has no place in the source's log: its `id` only
numbers batches. So neither copies nor disorder can be found.
"""

import msgspec
from msgspec import Raw, Struct

from exporter.formats.base import Message, Reload, can_decode
from exporter.formats.changes import ChangeFormat
from tlsync import Change, Op, Reason, Unreadable
from tlsync._json import TOMBSTONE, Milliseconds, Text, columns_of_row, decode_or_raise
from tlsync.change import table_name

_ROW_OPS = {"INSERT": Op.INSERT, "UPDATE": Op.UPDATE, "DELETE": Op.DELETE, "INIT": Op.SNAPSHOT}
_HEARTBEATS = ("MHEARTBEAT", "TIDB_WATERMARK")


class _Message(Struct, rename="camel", gc=False):
    type: Text | None = None
    database: Text | None = None
    table: Text | None = None
    es: Milliseconds | None = None
    is_ddl: bool | None = None
    data: list[Raw] | None = None


_decode_message = msgspec.json.Decoder(_Message).decode


def _decode(value: bytes | None, /) -> Change:
    if value is None:
        return TOMBSTONE
    message = decode_or_raise(_decode_message, value)
    kind, rows = (message.type or "").upper(), message.data or []
    has_own_field = message.es is not None or message.is_ddl is not None  # Flink CDC gives neither.
    if not (kind and has_own_field) and not (kind in _ROW_OPS and rows):
        raise Unreadable(Reason.FOREIGN, "the record has no type of Canal's")
    table, source_ms = table_name(message.database, message.table), _time_ms(message.es)
    if kind in _HEARTBEATS:
        return Change(Op.HEARTBEAT, source_ms=source_ms)
    if kind == "TRUNCATE" or message.is_ddl:
        return Change(Op.TRUNCATE if kind == "TRUNCATE" else Op.DDL, table, "", source_ms)
    if not rows:  # Such as the text of a statement, whose rows follow.
        return Change(Op.METADATA)
    op = _ROW_OPS.get(kind, Op.OTHER)
    if op is Op.SNAPSHOT:
        return Change(op, table, snapshot_ms=source_ms, rows=len(rows))
    # Where the binlog holds only changed columns, just an insert shows them all.
    columns = columns_of_row(rows[0]) if op is Op.INSERT else None
    return Change(op, table, "", source_ms, columns=columns, rows=len(rows))


def _time_ms(es: int | None) -> int | None:
    return es if es and es > 0 else None


class CanalFormat(ChangeFormat):
    decode = staticmethod(_decode)
    reload = Reload(
        "Have Canal, or the task that writes this topic, start again from before that source time,"
        " while the binlog still has it."
    )

    @staticmethod
    def detects(message: Message) -> bool:
        return can_decode(_decode, message.value())
