"""Decodes the events of GoldenGate, DataWorks or Debezium one by one, whatever carried them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from exporter.config.schema import GoldenGateConfig
from exporter.formats.base import Contents, Message
from exporter.ledger.changes.order import Run
from exporter.ledger.records import Records
from tlsync import Unreadable, goldengate
from tlsync.change import CHANGES, Change

Decode = Callable[[bytes | None], Change]


def read_changes(
    decode: Decode, records: Records, values: Sequence[Message], indexes: Iterable[int]
) -> Contents:
    """Fill in these records from their values. Facts for the ledger stand at the same indexes."""
    changes: list[Change | Run | None] = [None] * len(values)
    sizes: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for index in indexes:
        try:
            change = decode(values[index])
        except Unreadable as error:
            records.faults[index] = error.reason.value
            continue
        records.source_times_ms[index] = change.source_ms
        if change.op not in CHANGES:
            records.are_changes[index] = False
            changes[index] = None if change.columns is None else change
            continue
        changes[index] = change
        if change.pos:
            records.marks[index] = goldengate.mark(change.pos)
        sizes[change.table, change.op].append(records.sizes[index])
    tally = {(table, str(op)): (len(each), sum(each)) for (table, op), each in sizes.items()}
    return records, tally, changes


def goldengate_decoder(settings: GoldenGateConfig) -> goldengate.Decoder:
    fields = goldengate.Fields(**settings.fields.model_dump())
    return goldengate.Decoder(fields, settings.zone, settings.whole_inserts)
