"""A topic of database changes. A large batch is read for half the cost of decoding each event.

Every message is skimmed for its table, position and time. Where a table's positions only rise,
its first and last events are decoded, and the rest goes to the ledger as one run. All that is
in any way unusual is decoded in full.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from itertools import chain
from operator import lt
from typing import Protocol

from exporter.formats.base import Contents, Format, Message, unread
from exporter.formats.changes import Decode, read_changes
from exporter.ledger.changes.order import Run
from exporter.ledger.events import Tally
from exporter.ledger.records import Records
from tlsync import Unreadable
from tlsync.change import Change, Op, Skimmed

Skim = Callable[[bytes], Skimmed | None]

SMALLEST_BATCH = 64  # A sidecar that gets fewer at a time has time to spare.
SHORTEST_RUN = 8
SAMPLED = 64  # One event in so many is decoded, to see that the columns have not changed.

_ROWS = {Op.INSERT, Op.UPDATE, Op.UPDATE_BEFORE, Op.DELETE}


class Decoder(Protocol):
    def decode(self, value: bytes | None, /) -> Change: ...

    def skim(self, value: bytes, /) -> Skimmed | None: ...


class Changes(Format):
    at_once = 2_000  # For long runs of each table.

    def __init__(self, decoder: Decoder) -> None:
        self._decode, self._skim = decoder.decode, decoder.skim

    def read(self, messages: Sequence[Message]) -> tuple[Records, Tally]:
        return self.contents(messages)[:2]

    def contents(self, messages: Sequence[Message]) -> Contents:
        values = [each.value() for each in messages]
        if len(messages) >= SMALLEST_BATCH:
            with suppress(Unreadable):
                return _read_in_runs(self._decode, self._skim, unread(messages), values)
        return read_changes(self._decode, unread(messages), values, range(len(values)))


def _read_in_runs(
    decode: Decode, skim: Skim, records: Records, values: Sequence[Message]
) -> Contents:
    """As `read_changes`, but raises Unreadable if a message could be skimmed and not decoded."""
    positions, times, unusual = [0] * len(values), records.source_times_ms, []
    alike: defaultdict[Hashable, list[int]] = defaultdict(list)
    for index, skimmed in enumerate(map(skim, values)):
        if skimmed:
            kind, positions[index], times[index] = skimmed
            alike[kind].append(index)
        else:
            unusual.append(index)

    lanes: defaultdict[tuple[str, str], list[tuple[Change, list[int]]]] = defaultdict(list)
    for indexes in alike.values():
        last = decode(values[indexes[-1]])
        if last.op in _ROWS and last.position == positions[indexes[-1]]:
            lanes[last.source, last.table].append((last, indexes))
        else:
            unusual += indexes

    _, tally, changes = read_changes(decode, records, values, unusual)
    interrupted = {(other.source, other.table) for other in filter(None, changes)}

    for lane, kinds in lanes.items():
        for last, indexes in kinds:
            count, size = tally.get(key := (last.table, last.op.value), (0, 0))
            tally[key] = count + len(indexes), size + sum([records.sizes[i] for i in indexes])
        indexes = sorted(chain.from_iterable(indexes for _, indexes in kinds))
        if lane not in interrupted and (run := _run(decode, values, positions, kinds, indexes)):
            changes[run.indexes[0]] = run
            begin = indexes.index(run.indexes[0])
            del indexes[begin : begin + len(run.indexes)]
        for index in indexes:
            changes[index] = decode(values[index])
    return records, tally, changes


def _run(
    decode: Decode,
    values: Sequence[Message],
    positions: list[int],
    kinds: list[tuple[Change, list[int]]],
    indexes: list[int],
) -> Run | None:
    """A lane's events between its first and its last position, if they hold no news."""
    own = [positions[index] for index in indexes]
    if len(own) < SHORTEST_RUN or own != sorted(own):
        return None
    samples = [last for last, _ in kinds]
    for _, same in kinds:
        # The halves of an update share a position. Two of one kind may be an event and its copy.
        rising = own if len(kinds) == 1 else [positions[index] for index in same]
        if not all(map(lt, rising, rising[1:])):
            return None
        samples += [decode(values[index]) for index in same[::SAMPLED]]
    shown = {each.columns: each for each in samples if each.columns is not None}
    inner = slice(bisect_right(own, own[0]), bisect_left(own, own[-1]))
    if len(shown) > 1 or not own[inner]:
        return None
    return Run(next(iter(shown.values()), samples[0]), indexes[inner], own[inner])
