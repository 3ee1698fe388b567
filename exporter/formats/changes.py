"""Decodes the events of GoldenGate, DataWorks or Debezium one by one, whatever carried them."""

from collections.abc import Callable, Sequence

from exporter.config import formats
from exporter.formats.base import Contents, Message
from exporter.ledger.changes.order import Run
from exporter.ledger.events import Record
from tlsync import Unreadable, goldengate
from tlsync.change import CHANGES, Change

Decode = Callable[[bytes | None], Change]


def read_changes(decode: Decode, records: list[Record], values: Sequence[Message]) -> Contents:
    """Fill in each record from its value. The facts for the ledger stand at the same indexes."""
    changes: list[Change | Run | None] = []
    sizes: dict[tuple[str, str], list[int]] = {}
    for record, value in zip(records, values, strict=True):
        try:
            change = decode(value)
        except Unreadable as error:
            record.fault = error.reason.value
            changes.append(None)
            continue
        record.source_ms = change.source_ms
        if change.op not in CHANGES:
            record.is_change = False
            changes.append(None if change.columns is None else change)
            continue
        changes.append(change)
        if change.pos:
            record.mark = goldengate.mark(change.pos)
        try:
            sizes[change.table, change.op].append(record.size)
        except KeyError:
            sizes[change.table, change.op] = [record.size]
    tally = {(table, str(op)): (len(each), sum(each)) for (table, op), each in sizes.items()}
    return records, tally, changes


def goldengate_decoder(settings: formats.GoldenGate) -> goldengate.Decoder:
    fields = goldengate.Fields(**settings.fields.model_dump())
    return goldengate.Decoder(fields, settings.zone, settings.whole_inserts)
