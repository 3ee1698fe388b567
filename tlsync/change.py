"""What GoldenGate, DataWorks and Debezium decode to. None of them links one event to the next."""

from collections.abc import Hashable, Iterable
from enum import StrEnum
from typing import Final
from zlib import crc32

import msgspec

__all__ = [
    "CHANGES",
    "UNKNOWN_TABLE",
    "Change",
    "Load",
    "Op",
    "Skimmed",
    "fingerprint",
    "table_name",
]

UNKNOWN_TABLE: Final = "_unknown"
_LONGEST_TABLE = 400  # Oracle's three names of 128 characters, with their dots and quotes.


class Op(StrEnum):
    """What an event says. Few and fixed, so that they can label a metric."""

    INSERT = "insert"
    UPDATE = "update"
    UPDATE_BEFORE = "update_before"
    UPSERT = "upsert"
    DELETE = "delete"
    TRUNCATE = "truncate"
    SNAPSHOT = "snapshot"
    DDL = "ddl"
    OTHER = "other"

    HEARTBEAT = "heartbeat"
    METADATA = "metadata"
    TRANSACTION = "transaction"
    TOMBSTONE = "tombstone"


CHANGES: Final = frozenset(Op) - {Op.HEARTBEAT, Op.METADATA, Op.TRANSACTION, Op.TOMBSTONE}
"""The operations that change the receiver's data."""


class Load(StrEnum):
    """What an event says of its table's full load."""

    RUNNING = "running"
    DONE = "done"
    ALL_DONE = "all_done"  # And that of every other table of its source.


class Change(msgspec.Struct, frozen=True, gc=False):
    """An event of a change stream, without its row images."""

    op: Op
    table: str = UNKNOWN_TABLE
    source: str = ""
    """The database that it comes from, where the format names one. Each has its own positions."""
    source_ms: int | None = None
    """The source's commit time, or how far a heartbeat says that the source has been read."""
    position: int | None = None
    """Rises unevenly, and events may share one. None where there is no order.

    A copy has the same lowest 63 bits, though a restart may have changed the rest.
    """
    digest: int | None = None
    """The same for an event and its copies. None where copies cannot be told."""
    columns: int | None = None
    """A fingerprint of the table's columns, if the event shows them all."""
    load: Load | None = None
    snapshot_ms: int | None = None
    """When a full load read the row. That says nothing of when it was committed."""
    pos: str | None = None
    """The opaque position of Data Streams, from which to resume. It may be sensitive."""


Skimmed = tuple[Hashable, int, int]
"""What a decoder's `skim` gives for an event in its usual form, at a fraction of the cost: a key
that is equal only for events of one table and operation, the position, and the commit time."""


def table_name(*parts: str | None) -> str:
    """Join the parts that are there. What cannot be a name may be data, and is left out."""
    name = ".".join(filter(None, parts))
    return name if 0 < len(name) <= _LONGEST_TABLE and name.isprintable() else UNKNOWN_TABLE


def fingerprint(columns: Iterable[object]) -> int:
    """The same for the same columns in any order, in any process."""
    return crc32(b",".join(sorted(msgspec.json.encode(each, order="sorted") for each in columns)))
