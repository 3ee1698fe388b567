"""The change event of GoldenGate, DataWorks and Debezium, which has no link to the one before."""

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
    "TransactionRow",
    "fingerprint",
    "table_name",
]

UNKNOWN_TABLE: Final = "_unknown"
_MAX_TABLE_LENGTH = 400  # Oracle's three names of 128 characters, with their dots and quotes.


class Op(StrEnum):
    """The kind of an event. The set is small and fixed, so it can label a metric."""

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
    """The state of a table's full load (initial snapshot), as an event reports it."""

    RUNNING = "running"
    DONE = "done"
    ALL_DONE = "all_done"  # Every table of the source is loaded.


class TransactionRow(msgspec.Struct, frozen=True, gc=False):
    """A row's place in its source transaction."""

    id: str
    number: int
    """From 1, among the transaction's rows of one table."""


class Change(msgspec.Struct, frozen=True, gc=False):
    """An event of a change stream, without its row images."""

    op: Op
    table: str = UNKNOWN_TABLE
    source: str = ""
    """The source database, if the format names one. Positions compare only within a source."""
    source_ms: int | None = None
    """The source's commit time, or how far a heartbeat says that the source has been read."""
    position: int | None = None
    """The place in the source's log: not consecutive, not unique, and None if there is no order.
    A duplicate has the same lowest 63 bits, though a connector restart may change the rest."""
    digest: int | None = None
    """Equal for an event and its duplicates. None if duplicates cannot be detected."""
    columns: int | None = None
    """A fingerprint of the table's columns, if the event shows them all."""
    load: Load | None = None
    snapshot_ms: int | None = None
    """When a full load read the row, which is not when the row was committed."""
    pos: str | None = None
    """The opaque position of Data Streams, from which to resume. It may be sensitive."""
    rows: int = 1
    connector: str = ""
    """Debezium's name for the kind of database."""
    catalog: str = ""
    """The database, where Debezium's own name for the table begins with it."""
    transaction: TransactionRow | None = None
    is_flattened: bool = False
    """It has lost its envelope to a transform, which may also drop events."""
    begins_load: bool = False
    """It is marked as its table's first row in a full load."""

    @property
    def full_table(self) -> str:
        return f"{self.catalog}.{self.table}" if self.catalog else self.table


Skimmed = tuple[Hashable, int, int]
"""The result of `skim`, a decoder's fast partial decode: a key that is equal only for events of
one table and operation, the position, and the commit time."""


def table_name(*parts: str | None) -> str:
    """Join the parts with dots. An invalid name may be row data, so it becomes UNKNOWN_TABLE."""
    name = ".".join(filter(None, parts))
    return name if 0 < len(name) <= _MAX_TABLE_LENGTH and name.isprintable() else UNKNOWN_TABLE


def fingerprint(columns: Iterable[object]) -> int:
    """Hash the columns. The result depends on neither their order nor the process."""
    return crc32(b",".join(sorted(msgspec.json.encode(each, order="sorted") for each in columns)))
