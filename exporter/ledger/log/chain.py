"""One origin's changesets, reduced to the places where their chain breaks."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from exporter.ledger.log import spans
from exporter.ledger.log.spans import Place, Span
from tlsync import NOTHING, Changeset

# A sound chain has one run, and one more for each time that its sender sends again. These
# bound the memory of one that is not sound; what is dropped beyond them becomes a blind spot.
MOST_RUNS = 2_000
MOST_SPANS = 20_000


class Arrivals(NamedTuple):
    """Changesets and their offsets, as two lists, since a pair for each costs too much."""

    offsets: list[int]
    changesets: list[Changeset]

    def part(self, begin: int, end: int | None = None) -> "Arrivals":
        return Arrivals(self.offsets[begin:end], self.changesets[begin:end])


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

    def extend(self, partition: int, arrivals: Arrivals, at: float) -> Counts:
        if self.partition is None:
            self.partition = partition
        elif partition != self.partition and not self.scattered:
            self.scattered = True
            self.runs = [run for run in self.runs if run.overwrites is not None]
        if partition in self.open_murk:
            self.obscure(self.open_murk.pop(partition), arrivals.changesets[0].revision - 1)

        duplicates: list[int] = []
        conflicts = unchecked = 0
        for segment in _linked_segments(arrivals):
            offsets, changesets = segment
            self.legacy = changesets[0].previous is None
            unchecked += self.legacy * len(offsets)
            # Only the beginning of a rising segment can be old, so the rest is taken at once.
            old = 0
            while old < len(offsets) and changesets[old].revision <= self.highest:
                offset, changeset = offsets[old], changesets[old]
                repeated = self._has_carried(changeset.revision)
                conflicting = repeated and self._is_newer(changeset)
                if repeated and not conflicting:
                    duplicates.append(offset)
                conflicts += conflicting
                self._take(partition, segment.part(old, old + 1), at, conflicting)
                old += 1
            if old < len(offsets):
                self._take(partition, segment.part(old), at, conflicting=False)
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

    def _is_newer(self, changeset: Changeset) -> bool:
        time, latest = changeset.commit_time_ms, self.latest_commit_ms
        return time is not None and latest is not None and time > latest

    def _take(self, partition: int, segment: Arrivals, at: float, conflicting: bool) -> None:
        offset, last_offset = segment.offsets[0], segment.offsets[-1]
        first, last = segment.changesets[0], segment.changesets[-1]
        opener = Place(partition, offset, first.revision, first.previous, at)
        run = Run(opener, last_offset, last.revision, linked=first.previous is not None)
        if conflicting:
            run.overwrites = self.highest
        if self.runs and not self.broken and _continues(self.runs[-1], run, self.scattered):
            self.runs[-1].last_offset, self.runs[-1].highest = last_offset, last.revision
        elif conflicting or not self.scattered:
            self.runs.append(run)
        self.broken = False

        low = run.floor if run.linked else min(run.floor, self.highest)
        spans.add(self.carried, Span(low, last.revision, opener))
        self.lowest = min(self.lowest, first.revision)
        self.highest = max(self.highest, last.revision)
        times = [c.commit_time_ms for c in segment.changesets if c.commit_time_ms is not None]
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


def _linked_segments(arrivals: Arrivals) -> Iterator[Arrivals]:
    begin, last = 0, arrivals.changesets[0]
    for index, changeset in enumerate(arrivals.changesets[1:], 1):
        expected = None if last.previous is None else last.revision
        if changeset.previous != expected or changeset.revision <= last.revision:
            yield arrivals.part(begin, index)
            begin = index
        last = changeset
    yield arrivals.part(begin)
