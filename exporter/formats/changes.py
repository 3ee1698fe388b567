"""What the formats of database change events share.

A large batch is read for half the cost of decoding each event. Every message is skimmed for its
table, position and time. Where a table's positions only rise, its first and last events are
decoded, and those between go to the ledger as one `ChangeRun`. Anything unusual is decoded in full.
"""

from abc import abstractmethod
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from itertools import chain, compress
from operator import lt
from typing import Any

from exporter.formats.base import DecodedBatch, Format, Message, undecoded_records
from exporter.model.records import ChangeRun, OperationCounts, Records
from tlsync import Unreadable, goldengate
from tlsync.change import CHANGES, Change, Op, Skimmed

Decode = Callable[[int], Change]  # The message at this index of the batch.
Skim = Callable[[bytes], Skimmed | None]

MIN_SKIMMED_BATCH = 64  # Smaller batches are decoded in full: the sidecar is keeping up.
MIN_RUN_LENGTH = 8
SAMPLE_INTERVAL = 64  # Every 64th event of a run is decoded, to notice a change of columns.

_ROW_OPS = {Op.INSERT, Op.UPDATE, Op.UPDATE_BEFORE, Op.DELETE}
STREAMED_ROWS = {*_ROW_OPS, Op.UPSERT, Op.TRUNCATE}


class ChangeFormat(Format):
    batch_size = 2_000  # Larger batches give longer runs of each table.
    skim: Skim | None = None

    @abstractmethod
    def decode(self, value: bytes | None, /) -> Change:
        """Raises Unreadable."""

    def describe_position(self, change: Change, position: int) -> str:
        """A position of the change's source, as that database's own tools write it."""
        return str(position)

    def read(self, messages: Sequence[Message]) -> DecodedBatch:
        values = [each.value() for each in messages]
        return self._read(messages, values, lambda index: self.decode(values[index]))

    def _read(self, messages: Sequence[Message], values: list[Any], decode: Decode) -> DecodedBatch:
        contents = None
        if self.skim and len(messages) >= MIN_SKIMMED_BATCH:
            with suppress(Unreadable):
                skimmed = map(self.skim, values)
                contents = _read_in_runs(decode, skimmed, undecoded_records(messages))
        if contents is None:
            contents = read_changes(decode, undecoded_records(messages), range(len(values)))
        self._name_records(contents)
        return contents

    def _name_records(self, contents: DecodedBatch) -> None:
        """With their tables and positions, which the journal keeps for when they are lost."""
        records, describe = contents.records, self.describe_position
        row_counts, positions = records.row_counts, records.source_positions
        for index in compress(range(len(records)), contents.changes):
            entry = contents.changes[index]
            if isinstance(entry, ChangeRun):
                sample, counts = entry.sample, {entry.sample.full_table: 1}
                for each, position in zip(entry.indexes, entry.positions, strict=True):
                    row_counts[each], positions[each] = counts, describe(sample, position)
            elif entry and records.are_changes[index]:
                row_counts[index] = {entry.full_table: entry.rows}
                if entry.position is not None:
                    positions[index] = describe(entry, entry.position)


def latest_row(changes: Sequence[Change | ChangeRun | None]) -> Change | None:
    """The last that was streamed. A batch ends with a decoded change of each run's table."""
    decoded = (each for each in reversed(changes) if isinstance(each, Change))
    return next((each for each in decoded if each.op in STREAMED_ROWS), None)


def read_changes(decode: Decode, records: Records, indexes: Iterable[int]) -> DecodedBatch:
    """Decode the messages at `indexes` in full, and fill in the records at the same indexes."""
    changes: list[Change | ChangeRun | None] = [None] * len(records)
    tally: OperationCounts = {}
    for index in indexes:
        try:
            change = decode(index)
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
        rows, size = tally.get(key := (change.table, str(change.op)), (0, 0))
        tally[key] = rows + change.rows, size + records.sizes[index]
    return DecodedBatch(records, tally, changes)


def _read_in_runs(
    decode: Decode, skims: Iterable[Skimmed | None], records: Records
) -> DecodedBatch:
    """Like `read_changes`, but raises Unreadable if a message can be skimmed and not decoded."""
    positions, times, unusual = [0] * len(records), records.source_times_ms, []
    by_kind: defaultdict[Hashable, list[int]] = defaultdict(list)
    for index, skimmed in enumerate(skims):
        if skimmed:
            kind, positions[index], times[index] = skimmed
            by_kind[kind].append(index)
        else:
            unusual.append(index)

    by_table: defaultdict[tuple[str, str], list[tuple[Change, list[int]]]] = defaultdict(list)
    for indexes in by_kind.values():
        last = decode(indexes[-1])
        if last.op in _ROW_OPS and last.position == positions[indexes[-1]]:
            by_table[last.source, last.table].append((last, indexes))
        else:
            unusual += indexes

    _, tally, changes, _ = read_changes(decode, records, unusual)
    interrupted = {(other.source, other.table) for other in filter(None, changes)}

    for table, kinds in by_table.items():
        for last, indexes in kinds:
            count, size = tally.get(key := (last.table, last.op.value), (0, 0))
            tally[key] = count + len(indexes), size + sum([records.sizes[i] for i in indexes])
        indexes = sorted(chain.from_iterable(indexes for _, indexes in kinds))
        if table not in interrupted and (run := _as_run(decode, positions, kinds, indexes)):
            changes[run.indexes[0]] = run
            begin = indexes.index(run.indexes[0])
            del indexes[begin : begin + len(run.indexes)]
        for index in indexes:
            changes[index] = decode(index)
    return DecodedBatch(records, tally, changes)


def _as_run(
    decode: Decode,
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
        samples += [decode(index) for index in of_kind[::SAMPLE_INTERVAL]]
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
