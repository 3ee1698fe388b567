"""One origin's changesets, reduced to the places where their chain breaks."""

from collections.abc import Iterator
from operator import lt
from typing import NamedTuple

from msgspec import Struct

from exporter.ledger.log import spans
from exporter.ledger.log.spans import Place, Span
from exporter.ledger.records import Records
from tlsync import NOTHING, Changeset

# A sound chain has one run, and one more for each time that its sender sends again. These
# bound the memory of one that is not sound; what is dropped beyond them becomes a blind spot.
MOST_RUNS = 2_000
MOST_SPANS = 20_000


def floor(changeset: Changeset | Place) -> int:
    """The revision that it builds on, as far as it can be believed."""
    previous, revision = changeset.previous, changeset.revision
    return revision - 1 if previous is None or previous >= revision else previous


class Run(Struct):
    """Changesets of one origin and partition, each of which follows from the one before."""

    opener: Place
    last_offset: int
    highest: int
    linked: bool  # Legacy changesets only rise; they do not name the one before.
    overwrites: int | None = None  # It uses revisions again, up to this one.

    @property
    def floor(self) -> int:
        return floor(self.opener)

    @property
    def baseline(self) -> int:
        """What a receiver that begins here is taken to have. A resend begins with what it has."""
        previous, revision = self.opener.previous, self.opener.revision
        return revision if previous is not None and previous >= revision else self.floor


class Counts(NamedTuple):
    duplicates: list[int]  # Their offsets.
    conflicts: int
    unchecked: int


class Chain(Struct):
    origin: str
    lowest: int
    highest: int = NOTHING
    latest_commit_ms: int | None = None
    legacy: bool = False  # Its latest changeset named no previous one.
    partition: int | None = None
    scattered: bool = False  # Seen on several partitions, where only `carried` can be judged.
    runs: list[Run] = []
    carried: list[Span] = []
    # Revisions that may lie in what the tail did not see or could not read. A range stays
    # open, by partition, until a later changeset or a settled tail bounds it.
    murk: list[Span] = []
    open_murk: dict[int, int] = {}
    broken: bool = False  # The next changeset begins a run whatever it says.

    def extend(self, partition: int, records: Records, at: float) -> Counts:
        if self.partition is None:
            self.partition = partition
        elif partition != self.partition and not self.scattered:
            self.scattered = True
            self.runs = [run for run in self.runs if run.overwrites is not None]
        if partition in self.open_murk:
            self.obscure(self.open_murk.pop(partition), records.revisions[0] - 1)

        duplicates: list[int] = []
        conflicts = unchecked = 0
        for segment in _linked_segments(records):
            self.legacy = segment.previous[0] is None
            unchecked += self.legacy * len(segment)
            # Only the beginning of a rising segment can be old, so the rest is taken at once.
            old = 0
            while old < len(segment) and segment.revisions[old] <= self.highest:
                repeated = self._has_carried(segment.revisions[old])
                conflicting = repeated and self._is_newer(segment.commit_times_ms[old])
                if repeated and not conflicting:
                    duplicates.append(segment.offsets[old])
                conflicts += conflicting
                self._take(partition, segment, old, old, at, conflicting)
                old += 1
            if old < len(segment):
                self._take(partition, segment, old, len(segment) - 1, at, conflicting=False)
        self._keep_within_limits()
        return Counts(duplicates, conflicts, unchecked)

    def obscure(self, after: int, through: int) -> None:
        spans.add(self.murk, Span(after, through))
        spans.shorten(self.murk, MOST_RUNS)

    def forget(self, runs: int) -> None:
        if runs:
            self.obscure(NOTHING, max(run.highest for run in self.runs[:runs]))
            del self.runs[:runs]

    def _has_carried(self, revision: int) -> bool:
        """Whether a revision no higher than the highest is a copy, and not just read late."""
        if not self.scattered:
            return True
        return not self.legacy and spans.overlaps(self.carried, revision - 1, revision)

    def _is_newer(self, time: int | None) -> bool:
        latest = self.latest_commit_ms
        return time is not None and latest is not None and time > latest

    def _take(
        self, partition: int, segment: Records, first: int, last: int, at: float, conflicting: bool
    ) -> None:
        offset, last_offset = segment.offsets[first], segment.offsets[last]
        highest = segment.revisions[last]
        opener = Place(partition, offset, segment.revisions[first], segment.previous[first], at)
        run = Run(opener, last_offset, highest, linked=opener.previous is not None)
        if conflicting:
            run.overwrites = self.highest
        if self.runs and not self.broken and _continues(self.runs[-1], run, self.scattered):
            self.runs[-1].last_offset, self.runs[-1].highest = last_offset, highest
        elif conflicting or not self.scattered:
            self.runs.append(run)
        self.broken = False

        low = run.floor if run.linked else min(run.floor, self.highest)
        spans.add(self.carried, Span(low, highest, opener))
        self.lowest = min(self.lowest, opener.revision)
        self.highest = max(self.highest, highest)
        times = [time for time in segment.commit_times_ms[first : last + 1] if time is not None]
        if times:
            self.latest_commit_ms = max(max(times), self.latest_commit_ms or times[0])

    def _keep_within_limits(self) -> None:
        if len(self.runs) > MOST_RUNS:
            self.forget(len(self.runs) - MOST_RUNS // 2)
        # Unless it is scattered, the spans are not read, and the runs tell of the holes.
        joined = spans.shorten(self.carried, MOST_SPANS if self.scattered else MOST_RUNS)
        if joined and self.scattered:
            self.obscure(joined.low, joined.high)


def _continues(run: Run, following: Run, scattered: bool) -> bool:
    opener = following.opener
    if run.linked != following.linked or run.opener.partition != opener.partition:
        return False
    if following.overwrites not in (None, run.overwrites):
        return False
    if scattered and following.overwrites is None:
        return False
    if opener.revision > run.highest:
        return opener.previous in (None, run.highest)
    # A retry right behind its original changes nothing, and retries can be many.
    is_retry = opener.revision == run.highest and opener.offset == run.last_offset + 1
    return is_retry and following.overwrites is None


def _linked_segments(records: Records) -> Iterator[Records]:
    revisions, previous = records.revisions, records.previous
    begin = 0
    is_whole = previous[1:] == revisions[:-1] and previous[0] is not None
    if not (is_whole and all(map(lt, revisions, revisions[1:]))):  # As seldom happens.
        for index in range(1, len(records)):
            expected = None if previous[index - 1] is None else revisions[index - 1]
            if previous[index] != expected or revisions[index] <= revisions[index - 1]:
                yield records.part(begin, index)
                begin = index
    yield records.part(begin, len(records))
