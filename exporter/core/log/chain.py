"""One origin's changesets, reduced to runs: stretches in which each links to the one before.

An unbroken chain is one run however long it is, so memory does not grow with the backlog.
"""

from collections.abc import Iterator
from operator import lt
from typing import NamedTuple

from msgspec import Struct

from exporter.core.log import ranges
from exporter.core.log.ranges import RevisionRange
from exporter.model.gaps import Location
from exporter.model.records import Records
from tlsync import NOTHING, Changeset

# These bound the memory of a chain that keeps breaking. What is dropped becomes a blind spot.
MAX_RUNS = 2_000
MAX_RANGES = 20_000


def base_revision(changeset: Changeset | Location) -> int:
    """The revision that a changeset builds on: its previous one, unless that is absent or later."""
    previous, revision = changeset.previous, changeset.revision
    return revision - 1 if previous is None or previous >= revision else previous


class Run(Struct):
    """Changesets of one origin on one partition, each of which follows from the one before."""

    first: Location
    last_offset: int
    highest: int
    linked: bool  # False for legacy changesets, which do not name their previous revision.
    reuses_through: int | None = None  # In a conflict: the highest revision that was used before.

    @property
    def base(self) -> int:
        """The revision that a receiver must have before it can apply this run."""
        return base_revision(self.first)

    @property
    def assumed_applied(self) -> int:
        """The revision that a receiver is assumed to have, if this run is the first that it reads.

        A resend's first copy names a later revision as previous, and the receiver has that copy.
        """
        previous, revision = self.first.previous, self.first.revision
        return revision if previous is not None and previous >= revision else self.base


class AppendCounts(NamedTuple):
    duplicate_offsets: list[int]
    conflicts: int
    unchecked: int


class Chain(Struct):
    origin: str
    lowest: int
    highest: int = NOTHING
    latest_commit_ms: int | None = None
    legacy: bool = False  # Its latest changeset named no previous revision.
    partition: int | None = None  # The first that it was seen on.
    multi_partition: bool = False  # Partitions have no common order, so `carried` replaces `runs`.
    runs: list[Run] = []
    carried: list[RevisionRange] = []  # Every revision that the topic has carried.
    # Revisions that may lie in records which the tail did not see or could not decode.
    unobserved_revisions: list[RevisionRange] = []
    unobserved_after: dict[int, int] = {}  # By partition: such a range whose end is not known yet.
    was_truncated: bool = False  # So the next changeset begins a new run, whatever its link says.

    def extend(self, partition: int, records: Records, at: float) -> AppendCounts:
        if self.partition is None:
            self.partition = partition
        elif partition != self.partition and not self.multi_partition:
            self.multi_partition = True
            self.runs = [run for run in self.runs if run.reuses_through is not None]
        if partition in self.unobserved_after:
            self.mark_unobserved(self.unobserved_after.pop(partition), records.revisions[0] - 1)

        duplicates: list[int] = []
        conflicts = unchecked = 0
        for segment in _linked_segments(records):
            self.legacy = segment.previous[0] is None
            if self.legacy:
                unchecked += len(segment)
            # A segment's revisions rise, so only its first ones can be old. The rest go in at once.
            old = 0
            while old < len(segment) and segment.revisions[old] <= self.highest:
                is_repeated = self._is_copy(segment.revisions[old])
                is_conflict = is_repeated and self._is_newer(segment.commit_times_ms[old])
                if is_conflict:
                    conflicts += 1
                elif is_repeated:
                    duplicates.append(segment.offsets[old])
                self._add(partition, segment, old, old, at, is_conflict)
                old += 1
            if old < len(segment):
                self._add(partition, segment, old, len(segment) - 1, at, is_conflict=False)
        self._keep_within_limits()
        return AppendCounts(duplicates, conflicts, unchecked)

    def mark_unobserved(self, after: int, through: int) -> None:
        ranges.add(self.unobserved_revisions, RevisionRange(after, through))
        ranges.shorten(self.unobserved_revisions, MAX_RUNS)

    def _is_copy(self, revision: int) -> bool:
        """Whether an old revision is a copy, rather than one read late from another partition."""
        if not self.multi_partition:
            return True
        return not self.legacy and ranges.overlaps(self.carried, revision - 1, revision)

    def _is_newer(self, time: int | None) -> bool:
        latest = self.latest_commit_ms
        return time is not None and latest is not None and time > latest

    def _add(
        self, partition: int, segment: Records, begin: int, last: int, at: float, is_conflict: bool
    ) -> None:
        revision, previous = segment.revisions[begin], segment.previous[begin]
        first = Location(partition, segment.offsets[begin], revision, previous, at)
        run = Run(first, segment.offsets[last], segment.revisions[last], previous is not None)
        if is_conflict:
            run.reuses_through = self.highest
        if self.runs and not self.was_truncated and self._continues(self.runs[-1], run):
            self.runs[-1].last_offset, self.runs[-1].highest = run.last_offset, run.highest
        elif is_conflict or not self.multi_partition:
            self.runs.append(run)
        self.was_truncated = False

        after = run.base if run.linked else min(run.base, self.highest)
        ranges.add(self.carried, RevisionRange(after, run.highest, first))
        self.lowest = min(self.lowest, revision)
        self.highest = max(self.highest, run.highest)
        times = [time for time in segment.commit_times_ms[begin : last + 1] if time is not None]
        if times:
            self.latest_commit_ms = max(max(times), self.latest_commit_ms or times[0])

    def _continues(self, run: Run, following: Run) -> bool:
        first = following.first
        if run.linked != following.linked or run.first.partition != first.partition:
            return False
        if following.reuses_through not in (None, run.reuses_through):
            return False
        if self.multi_partition and following.reuses_through is None:
            return False
        if first.revision > run.highest:
            return first.previous in (None, run.highest)
        # A retry right behind its original joins the run, or many retries would make many runs.
        is_retry = first.revision == run.highest and first.offset == run.last_offset + 1
        return is_retry and following.reuses_through is None

    def _keep_within_limits(self) -> None:
        if len(self.runs) > MAX_RUNS:
            dropped = len(self.runs) - MAX_RUNS // 2
            self.mark_unobserved(NOTHING, max(run.highest for run in self.runs[:dropped]))
            del self.runs[:dropped]
        # Joining ranges hides the holes between them, which matters only where no runs are kept.
        joined = ranges.shorten(self.carried, MAX_RANGES if self.multi_partition else MAX_RUNS)
        if joined and self.multi_partition:
            self.mark_unobserved(joined.after, joined.through)


def _linked_segments(records: Records) -> Iterator[Records]:
    """Split one origin's records wherever a link breaks or a revision fails to rise."""
    revisions, previous = records.revisions, records.previous
    begin = 0
    is_linked = previous[1:] == revisions[:-1] and previous[0] is not None
    if not (is_linked and all(map(lt, revisions, revisions[1:]))):  # The usual batch skips this.
        for index in range(1, len(records)):
            expected = None if previous[index - 1] is None else revisions[index - 1]
            if previous[index] != expected or revisions[index] <= revisions[index - 1]:
                yield records.part(begin, index)
                begin = index
    yield records.part(begin, len(records))
