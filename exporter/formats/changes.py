"""GoldenGate, DataWorks and Debezium: one JSON event a message, and no chain."""

from collections.abc import Callable, Sequence

from exporter.config import formats
from exporter.formats.base import Contents, Format, Message
from exporter.ledger.events import Record, Tally
from tlsync import Unreadable, goldengate
from tlsync.change import CHANGES, Change

Decode = Callable[[bytes | None], Change]


class Changes(Format):
    def __init__(self, decode: Decode) -> None:
        self._decode = decode

    def read(self, messages: Sequence[Message]) -> tuple[list[Record], Tally]:
        return self.contents(messages)[:2]

    def contents(self, messages: Sequence[Message]) -> Contents:
        records = [Record(each.offset(), each.timestamp()[1], len(each)) for each in messages]
        return read_changes(self._decode, records, [each.value() for each in messages])


def read_changes(decode: Decode, records: list[Record], values: Sequence[Message]) -> Contents:
    """Fill in each record from its value. The facts for the ledger stand at the same indexes."""
    changes: list[Change | None] = []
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
