"""What the formats of database change events share: GoldenGate, DataWorks and Debezium.

A large batch is read for half the cost of decoding each event. Every message is skimmed for its
table, position and time. Where a table's positions only rise, its first and last events are
decoded, and those between go to the ledger as one `ChangeRun`. Anything unusual is decoded in full.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from itertools import chain
from operator import lt
from typing import Protocol

from exporter.formats.base import Contents, Format, Message, undecoded_records
from exporter.model.records import ChangeRun, Records
from tlsync import Unreadable, goldengate
from tlsync.change import CHANGES, Change, Op, Skimmed

Decode = Callable[[bytes | None], Change]
Skim = Callable[[bytes], Skimmed | None]

MIN_SKIMMED_BATCH = 64  # Smaller batches are decoded in full: the sidecar is keeping up.
MIN_RUN_LENGTH = 8
SAMPLE_INTERVAL = 64  # Every 64th event of a run is decoded, to notice a change of columns.

_ROW_OPS = {Op.INSERT, Op.UPDATE, Op.UPDATE_BEFORE, Op.DELETE}


class Decoder(Protocol):
    def decode(self, value: bytes | None, /) -> Change: ...

    def skim(self, value: bytes, /) -> Skimmed | None: ...


class ChangeFormat(Format):
    batch_size = 2_000  # Larger batches give longer runs of each table.
    decoder: Decoder

    def read(self, messages: Sequence[Message]) -> Contents:
        decode, skim = self.decoder.decode, self.decoder.skim
        values = [each.value() for each in messages]
        if len(messages) >= MIN_SKIMMED_BATCH:
            with suppress(Unreadable):
                return _read_in_runs(decode, skim, undecoded_records(messages), values)
        return read_changes(decode, undecoded_records(messages), values, range(len(values)))


def read_changes(
    decode: Decode, records: Records, values: Sequence[Message], indexes: Iterable[int]
) -> Contents:
    """Decode the values at `indexes` in full, and fill in the records at the same indexes."""
    changes: list[Change | ChangeRun | None] = [None] * len(values)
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
            records.position_hashes[index] = goldengate.mark(change.pos)
        sizes[change.table, change.op].append(records.sizes[index])
    tally = {(table, str(op)): (len(each), sum(each)) for (table, op), each in sizes.items()}
    return Contents(records, tally, changes)


def _read_in_runs(
    decode: Decode, skim: Skim, records: Records, values: Sequence[Message]
) -> Contents:
    """Like `read_changes`, but raises Unreadable if a message can be skimmed and not decoded."""
    positions, times, unusual = [0] * len(values), records.source_times_ms, []
    by_kind: defaultdict[Hashable, list[int]] = defaultdict(list)
    for index, skimmed in enumerate(map(skim, values)):
        if skimmed:
            kind, positions[index], times[index] = skimmed
            by_kind[kind].append(index)
        else:
            unusual.append(index)

    by_table: defaultdict[tuple[str, str], list[tuple[Change, list[int]]]] = defaultdict(list)
    for indexes in by_kind.values():
        last = decode(values[indexes[-1]])
        if last.op in _ROW_OPS and last.position == positions[indexes[-1]]:
            by_table[last.source, last.table].append((last, indexes))
        else:
            unusual += indexes

    _, tally, changes, _ = read_changes(decode, records, values, unusual)
    interrupted = {(other.source, other.table) for other in filter(None, changes)}

    for table, kinds in by_table.items():
        for last, indexes in kinds:
            count, size = tally.get(key := (last.table, last.op.value), (0, 0))
            tally[key] = count + len(indexes), size + sum([records.sizes[i] for i in indexes])
        indexes = sorted(chain.from_iterable(indexes for _, indexes in kinds))
        if table not in interrupted and (run := _as_run(decode, values, positions, kinds, indexes)):
            changes[run.indexes[0]] = run
            begin = indexes.index(run.indexes[0])
            del indexes[begin : begin + len(run.indexes)]
        for index in indexes:
            changes[index] = decode(values[index])
    return Contents(records, tally, changes)


def _as_run(
    decode: Decode,
    values: Sequence[Message],
    positions: list[int],
    kinds: list[tuple[Change, list[int]]],
    indexes: list[int],
) -> ChangeRun | None:
    """Summarise one table's events between its first and its last position.

    Returns None if they are few, out of order, possibly duplicated, or differ in their columns.
    """
    table_positions = [positions[index] for index in indexes]
    if len(table_positions) < MIN_RUN_LENGTH or table_positions != sorted(table_positions):
        return None
    samples = [last for last, _ in kinds]
    for _, of_kind in kinds:
        # An update's before and after events share a position, so look for duplicates by kind.
        rising = table_positions if len(kinds) == 1 else [positions[index] for index in of_kind]
        if not all(map(lt, rising, rising[1:])):
            return None
        samples += [decode(values[index]) for index in of_kind[::SAMPLE_INTERVAL]]
    by_columns = {each.columns: each for each in samples if each.columns is not None}
    inner = slice(
        bisect_right(table_positions, table_positions[0]),
        bisect_left(table_positions, table_positions[-1]),
    )
    if len(by_columns) > 1 or not table_positions[inner]:
        return None
    return ChangeRun(
        next(iter(by_columns.values()), samples[0]), indexes[inner], table_positions[inner]
    )
