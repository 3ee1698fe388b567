"""What the stream has carried: the journal by partition, and the chains by origin."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from exporter.ledger.log.blocks import Blocks
from exporter.ledger.log.chain import Chain, Counts, Run
from exporter.ledger.log.journal import Journal, Log
from exporter.ledger.log.spans import Place
from exporter.ledger.records import Records, is_opaque
from tlsync import NOTHING

MOST_ORIGINS = 1_000  # Real streams have a handful. Further ones are counted, but not checked.

Offsets = dict[int, int]  # By partition.


class Shade(Struct, frozen=True):
    """The latest offset of a partition that may hold a changeset which the chains lack."""

    offset: int
    reason: str
    at: float


class TopicState(Struct):
    logs: dict[int, Log] = {}
    chains: dict[str, Chain] = {}
    shades: dict[int, Shade] = {}
    partitions: int = 0
    compacted: bool | None = None
    too_many_origins: bool = False


class Topic:
    def __init__(self, state: TopicState, blocks: Blocks) -> None:
        self.state = state
        self.logs, self.chains = state.logs, state.chains
        self.journal = Journal(state.logs, blocks)

    @property
    def settled_at(self) -> float:
        """Every partition has been read to where it ended at this time."""
        if len(self.logs) < self.state.partitions:
            return 0
        return min((log.settled_at for log in self.logs.values()), default=0)

    @property
    def ends(self) -> Offsets:
        return {partition: log.next for partition, log in self.logs.items()}

    def append(self, partition: int, records: Records, at: float) -> Counts:
        duplicates: list[int] = []
        conflicts = unchecked = 0
        for piece in self._pieces(partition, records, at):
            latest: dict[str, int] = {}
            for origin, own in _by_origin(piece).items():
                chain = self.chains.get(origin) or self._new_chain(origin, own.revisions[0])
                if chain is None:
                    for offset in own.offsets:
                        piece.origins[piece.index(offset)] = None
                    unchecked += len(own)
                    continue
                latest[origin] = own.revisions[-1]
                counts = chain.extend(partition, own, at)
                for offset in counts.duplicates:
                    piece.repeated[piece.index(offset)] = True
                duplicates += counts.duplicates
                conflicts += counts.conflicts
                unchecked += counts.unchecked
            self.journal.append(partition, piece, latest)
        return Counts(duplicates, conflicts, unchecked)

    def shade(self, partition: int, offset: int, reason: str, at: float) -> None:
        self.state.shades[partition] = Shade(offset, reason, at)
        revisions = self.logs[partition].revisions
        for origin, chain in self.chains.items():
            chain.open_murk.setdefault(partition, revisions.get(origin, NOTHING))

    def bound_murk(self) -> None:
        """Once the tail has settled, whatever was hidden comes right after what was seen."""
        settled_at = self.settled_at
        for chain in self.chains.values():
            for partition, after in list(chain.open_murk.items()):
                if self.state.shades[partition].at <= settled_at:
                    chain.obscure(after, chain.highest + 1)
                    if chain.scattered or partition != chain.partition:  # Else a link bounds it.
                        del chain.open_murk[partition]

    def runs(self, chain: Chain, low: Offsets, high: Offsets) -> list[Run]:
        """The parts of a chain's runs that lie between these offsets."""
        parts = (self._part(chain, run, low, high) for run in chain.runs)
        return [part for part in parts if part]

    def first_above(self, chain: Chain, run: Run, revision: int) -> Place:
        """The first changeset of a run that is newer than the revision."""
        partition, low = run.opener.partition, run.opener.offset

        def is_passed(offset: int) -> bool:
            latest = self.journal.revisions_before(partition, offset + 1)
            return latest.get(chain.origin, NOTHING) > revision

        # It is nearly always close by, and every step further loads another block.
        step = 1
        while low + step < run.last_offset and not is_passed(low + step):
            step *= 8
        offsets = range(low, min(low + step, run.last_offset))
        offset = low + bisect_left(offsets, True, key=is_passed)
        record = self.journal.record_from(partition, offset)
        assert record and record.changeset, "a run's offsets are in the journal"
        found = record.changeset
        return Place(partition, offset, found.revision, found.previous, run.opener.seen_at)

    def cut(self, partition: int, offset: int) -> None:
        kept = self.ends | {partition: offset}
        for chain in self.chains.values():
            chain.runs, chain.broken = self.runs(chain, {}, kept), True
        self.journal.cut(partition, offset)

    def trim(self, partition: int, offset: int) -> None:
        if not self.journal.trim(partition, offset):
            return
        first, ends = {partition: self.logs[partition].first}, self.ends
        for origin, revision in self.journal.revisions_before(partition, first[partition]).items():
            chain = self.chains[origin]
            if not chain.scattered and chain.partition == partition:
                gone = [run for run in chain.runs if run.last_offset < first[partition]]
                chain.obscure(NOTHING, max([revision, *(run.highest for run in gone)]))
                chain.runs = self.runs(chain, first, ends)

    def clear(self) -> None:
        """The topic is new. What its origins have sent so far still holds."""
        self.journal.clear()
        self.state.shades.clear()
        for chain in self.chains.values():
            chain.runs, chain.open_murk = [], {}
            chain.partition, chain.scattered = None, False

    def _pieces(self, partition: int, records: Records, at: float) -> Iterator[Records]:
        """Split the records where a changeset may be hidden, and shade those places."""
        if not self.state.compacted and not any(records.faults):
            yield records
            return
        offsets, faults = records.offsets, records.faults
        for unreadable, group in groupby(range(len(records)), key=lambda i: is_opaque(faults[i])):
            indexes = list(group)
            if unreadable:
                self.shade(partition, offsets[indexes[-1]], "unreadable", at)
            if unreadable or not self.state.compacted:
                yield records.picked(indexes)
                continue
            for _, dense in groupby(indexes, key=lambda index: offsets[index] - index):
                piece = records.picked(list(dense))
                if piece.offsets[0] > self.logs[partition].next:
                    self.shade(partition, piece.offsets[0] - 1, "compacted", at)
                yield piece

    def _new_chain(self, origin: str, revision: int) -> Chain | None:
        if len(self.chains) >= MOST_ORIGINS:
            self.state.too_many_origins = True
            return None
        chain = self.chains[origin] = Chain(origin, revision)
        for partition, shade in self.state.shades.items():
            if shade.at <= self.settled_at:
                chain.obscure(NOTHING, revision - 1)
            else:
                chain.open_murk[partition] = NOTHING
        return chain

    def _part(self, chain: Chain, run: Run, low: Offsets, high: Offsets) -> Run | None:
        opener, partition = run.opener, run.opener.partition
        begin, end = low.get(partition, 0), high.get(partition, 0)
        if begin >= end or run.last_offset < begin or opener.offset >= end:
            return None
        if run.last_offset >= end:
            highest = self.journal.revisions_before(partition, end).get(chain.origin)
            if highest is None or highest < opener.revision or end <= self.logs[partition].first:
                return None
            run = replace(run, last_offset=end - 1, highest=highest)
        if opener.offset < begin:
            record = self.journal.record_from(partition, begin)
            first = record.changeset if record and record.offset < end else None
            if record and first and first.origin == chain.origin:
                place = Place(partition, record.offset, first.revision, first.previous)
            else:
                # Its first record is not looked up unless it is needed: see `first_above`.
                previous = self.journal.revisions_before(partition, begin).get(chain.origin)
                if previous is None or previous >= run.highest:
                    return None
                place = Place(partition, begin, previous + 1, previous)
            run = replace(run, opener=replace(place, seen_at=opener.seen_at))
        return run


def _by_origin(records: Records) -> dict[str, Records]:
    first = records.origins[0]
    if records.origins.count(first) == len(records):  # As nearly always.
        return {} if first is None else {first: records}
    found: defaultdict[str, list[int]] = defaultdict(list)
    for index, origin in enumerate(records.origins):
        if origin is not None:
            found[origin].append(index)
    return {origin: records.picked(indexes) for origin, indexes in found.items()}
