"""The boundaries that `provide.transaction.metadata` writes to a connector's transaction topic."""

import re
from typing import Literal

import msgspec
from msgspec import Struct

from tlsync._json import Count, Milliseconds, Text, decode_or_raise
from tlsync.change import table_name
from tlsync.changeset import Reason, Unreadable

_match_postgresql_id = re.compile(r"([0-9]+):[0-9]+").fullmatch


class TransactionEnd(Struct, frozen=True, gc=False):
    id: str
    source_ms: int | None
    row_counts: dict[str, int]  # By table, as `Change.full_table` names it.


class _Table(Struct, gc=False):
    data_collection: Text
    event_count: Count


class _Boundary(Struct, gc=False):
    status: Literal["BEGIN", "END"] | None = None
    id: Text = ""
    ts_ms: Milliseconds | None = None
    data_collections: list[_Table] | None = None
    payload: "_Boundary | None" = None


_decode = msgspec.json.Decoder(_Boundary).decode


def decode_end(value: bytes | None) -> TransactionEnd | None:
    """Returns None for a BEGIN. Raises Unreadable."""
    if value is None:
        raise Unreadable(Reason.NULL, "the record has no value")
    outer = decode_or_raise(_decode, value)
    boundary = outer.payload or outer
    if boundary.status is None or not boundary.id:
        raise Unreadable(Reason.FOREIGN, "the record is no BEGIN and no END")
    if boundary.status == "BEGIN":
        return None
    counts = {table_name(t.data_collection): t.event_count for t in boundary.data_collections or ()}
    return TransactionEnd(transaction_id(boundary.id), boundary.ts_ms, counts)


def transaction_id(id: str) -> str:
    """PostgreSQL's connector appends an LSN, which differs between the rows and the END."""
    found = _match_postgresql_id(id)
    return found[1] if found else id if id.isprintable() else ascii(id)
