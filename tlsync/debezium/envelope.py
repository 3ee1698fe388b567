"""The fields of Debezium's envelope. Every other form of an event is first brought into it."""

from msgspec import Raw, Struct

from tlsync._json import ABSENT, Count, Milliseconds, Text


class Source(Struct, gc=False):
    connector: Text | None = None  # Flink CDC names none.
    name: Text = ""
    ts_ms: Milliseconds | None = None
    snapshot: Text | bool | None = None
    db: Text | None = None
    sequence: str | None = None
    schema: Text | None = None
    table: Text | None = None
    collection: Text | None = None
    file: str | None = None
    pos: int | str | None = None
    row: Count | None = None
    scn: str | int | None = None
    commit_scn: str | int | None = None
    commit_ts_ms: Milliseconds | None = None
    rs_id: str | None = None
    ssn: int | None = None
    commit_lsn: str | int | None = None
    change_lsn: str | int | None = None
    event_serial_no: Count | None = None


class Transaction(Struct, gc=False):
    id: Text = ""
    data_collection_order: Count = 0  # From 1, for each table.


class Envelope(Struct, gc=False):
    before: Raw = ABSENT
    after: Raw = ABSENT
    source: Source | None = None
    transaction: Transaction | None = None
    op: Text | None = None
    ddl: Raw = ABSENT
    schema: Raw = ABSENT
    payload: "Envelope | None" = None
