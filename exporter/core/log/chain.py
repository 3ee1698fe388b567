"""One origin's changesets, reduced to runs: stretches in which each links to the one before.

An unbroken chain is one run however long it is, so memory does not grow with the backlog.

A revision that comes again is a copy, unless its commit time is later than that of its first use:
then it is a conflict. Without commit times, only a chain's first value is compared. If that
differs, the sender has restarted its counter, and a new *generation* of revisions begins.
"""

from collections.abc import Iterator
from operator import lt
from typing import NamedTuple

from msgspec import Struct

from exporter.core.log import commit_times, ranges
from exporter.core.log.commit_times import TimeRange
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


def last_sent_before(revision: int, previous: int | None) -> int:
    """The highest that can have been sent. A resend's first copy names the last one before it."""
    return max(revision - 1, previous or NOTHING)


class Run(Struct):
    """Changesets of one origin on one partition, each of which follows from the one before."""

    first: Location
    last_offset: int
    highest: int
    linked: bool  # False for legacy changesets, which do not name their previous revision.
    reuses_through: int | None = None  # In a conflict: the highest revision that was used before.
    generation: int = 0
    is_restart: bool = False  # Its conflict concerns only receivers that check order.

    @property
    def base(self) -> int:
        """The revision that a receiver must have before it can apply this run."""
        return base_revision(self.first)

    @property
    def begins_generation(self) -> bool:
        """False for the rest of such a run, once its first changeset is committed or forgotten."""
        return self.is_restart and self.base <= 0

    @property
    def assumed_applied(self) -> int:
        """The revision that a receiver is assumed to have, if this run is the first that it reads.

        A resend's first copy names a later revision as previous, and the receiver has that copy.
        """
        previous, revision = self.first.previous, self.first.revision
        return revision if previous is not None and previous >= revision else self.base


class Restart(Struct, frozen=True):
    """A chain has begun again, and is not known to be a resend."""

    first: Location
    reuses_through: int  # The highest revision of any earlier generation.
    is_checked: bool  # False: the new changesets cannot be told from copies, so no link counts.


class AppendCounts(NamedTuple):
    duplicate_offsets: list[int]
    conflicts: int
    unchecked: int


class Chain(Struct):
    origin: str
    lowest: int
    highest: int = NOTHING
    commit_times: list[TimeRange] = []
    first_hash: int | None = None  # Of the value that began the chain, if the tail saw that.
    generation: int = 0
    restart: Restart | None = None  # The latest.
    legacy: bool = False  # Its latest changeset named no previous revision.
    partition: int | None = None  # The first that it was seen on.
    multi_partition: bool = False  # Partitions have no common order, so `carried` replaces `runs`.
    runs: list[Run] = []
    runs_start: int = 0  # The runs before this offset were dropped, as there were too many.
    carried: list[RevisionRange] = []  # Every revision that the topic has carried.
    # Up to here, `carried` had too many holes and was joined, so it shows neither copy nor loss.
    joined_through: int = NOTHING
    joined_at: float = 0
    # Revisions that may lie in records which the tail did not see or could not decode.
    unobserved_revisions: list[RevisionRange] = []
    unobserved_before_restart: list[RevisionRange] = []  # Those of earlier generations.
    unobserved_after: dict[int, int] = {}  # By partition: such a range whose end is not known yet.
    was_truncated: bool = False  # If so, the next changeset begins a new run.

    @property
    def has_conflict(self) -> bool:
        return any(run.reuses_through is not None for run in self.runs)

    def extend(
        self, partition: int, records: Records, at: float, resend_due: int | None
    ) -> AppendCounts:
        if self.partition is None:
            self.partition = partition
        elif partition != self.partition and not self.multi_partition:
            self.use_several_partitions()
        if partition in self.unobserved_after:
            self._end_unobserved_range(partition, records)

        duplicates: list[int] = []
        conflicts = unchecked = 0
        for segment in _linked_segments(records):
            self.legacy = segment.previous[0] is None
            if self.legacy:
                unchecked += len(segment)
            reused = self._check_restart(partition, segment, at, resend_due is not None)
            if reused is not None:
                conflicts += 1
                if not self.multi_partition:
                    self._begin_generation()
                self._add(partition, segment, 0, 0, at, reused, is_restart=True)
            # A segment's revisions rise, so only its first ones can be old. The rest go in at once.
            old = 0 if reused is None else 1
            while old < len(segment) and segment.revisions[old] <= self.highest:
                revision, time = segment.revisions[old], segment.commit_times_ms[old]
                is_conflict = self._is_conflict(revision, time, resend_due or NOTHING)
                if is_conflict:
                    conflicts += 1
                elif self._is_copy(revision):
                    duplicates.append(segment.offsets[old])
                self._add(partition, segment, old, old, at, self.highest if is_conflict else None)
                commit_times.add_old(self.commit_times, revision, time)
                old += 1
            if old < len(segment):
                self._add(partition, segment, old, len(segment) - 1, at)
                times = segment.commit_times_ms[old:]
                commit_times.add(self.commit_times, segment.revisions[old:], times)
        return AppendCounts(duplicates, conflicts, unchecked)

    def may_hide(self, after: int, through: int, generation: int | None = None) -> bool:
        """Whether an unobserved record may hold one of these revisions."""
        if generation not in (None, self.generation):
            return ranges.overlaps(self.unobserved_before_restart, after, through)
        is_open = any(begin < through for begin in self.unobserved_after.values())
        return is_open or ranges.overlaps(self.unobserved_revisions, after, through)

    def mark_unobserved(self, after: int, through: int, generation: int | None = None) -> None:
        is_current = generation in (None, self.generation)
        unobserved = self.unobserved_revisions if is_current else self.unobserved_before_restart
        ranges.add(unobserved, RevisionRange(after, through))
        ranges.shorten(unobserved, MAX_RUNS)

    def use_several_partitions(self) -> None:
        self.multi_partition = True
        self.runs = [run for run in self.runs if run.reuses_through is not None]

    def _end_unobserved_range(self, partition: int, records: Records) -> None:
        """Only a new revision shows where that range ends. A copy may be older than all in it."""
        after = self.unobserved_after[partition]
        for revision, previous in zip(records.revisions, records.previous, strict=True):
            if max(revision, previous or NOTHING) > self.highest:
                self.mark_unobserved(after, last_sent_before(revision, previous))
            if revision > self.highest:
                del self.unobserved_after[partition]
                return

    def _check_restart(
        self, partition: int, segment: Records, at: float, is_resend_due: bool
    ) -> int | None:
        """If the segment restarts the counter, return the highest revision that was used before."""
        value_hash, known = segment.position_hashes[0], self.first_hash
        revision = segment.revisions[0]
        if value_hash in (None, known) or segment.commit_times_ms[0] is not None:
            return None
        if revision > self.highest or not self._is_copy(revision):
            self.first_hash = value_hash if known is None else known
            return None
        self.first_hash = value_hash
        if is_resend_due and known is None:
            return None
        is_proven = known is not None and not is_resend_due
        first = Location(partition, segment.offsets[0], revision, segment.previous[0], at)
        used = max(self.highest, self.restart.reuses_through if self.restart else NOTHING)
        self.restart = Restart(first, used, is_proven and not self.multi_partition)
        return self.highest if is_proven else None

    def _begin_generation(self) -> None:
        for after in self.unobserved_after.values():
            self.mark_unobserved(after, self.highest + 1)
        for each in self.unobserved_revisions:
            self.mark_unobserved(each.after, each.through, self.generation - 1)
        self.generation += 1
        self.highest, self.carried, self.joined_through = NOTHING, [], NOTHING
        self.unobserved_revisions, self.unobserved_after = [], {}

    def _is_copy(self, revision: int) -> bool:
        """Whether an old revision is a copy, rather than one read late from another partition."""
        if not self.multi_partition:
            return True
        return not self.legacy and self._was_seen(revision)

    def _was_seen(self, revision: int) -> bool:
        is_known = revision > self.joined_through
        return is_known and ranges.overlaps(self.carried, revision - 1, revision)

    def _is_conflict(self, revision: int, time: int | None, resend_due: int) -> bool:
        if time is None or not self._is_copy(revision):
            return False
        was_seen = self._was_seen(revision)
        if not was_seen and max(self.lowest, self.joined_through) < revision <= resend_due:
            return False  # A gap lacks it, so this is its first use, whatever its time.
        return commit_times.is_later(self.commit_times, revision, time, was_seen)

    def _add(
        self,
        partition: int,
        segment: Records,
        begin: int,
        last: int,
        at: float,
        reuses_through: int | None = None,
        is_restart: bool = False,
    ) -> None:
        revision, previous = segment.revisions[begin], segment.previous[begin]
        first = Location(partition, segment.offsets[begin], revision, previous, at)
        end = segment.offsets[last], segment.revisions[last]
        run = Run(first, *end, previous is not None, reuses_through, self.generation, is_restart)
        if self.runs and not self.was_truncated and self._continues(self.runs[-1], run):
            self.runs[-1].last_offset, self.runs[-1].highest = run.last_offset, run.highest
        elif reuses_through is not None or not self.multi_partition:
            self.runs.append(run)
        self.was_truncated = False

        after = run.base if run.linked else min(run.base, self.highest)
        ranges.add(self.carried, RevisionRange(after, run.highest, first))
        self.lowest = min(self.lowest, revision)
        self.highest = max(self.highest, run.highest)

    def _continues(self, run: Run, following: Run) -> bool:
        first = following.first
        if run.linked != following.linked or run.first.partition != first.partition:
            return False
        if following.is_restart:
            return False
        if following.reuses_through not in (None, run.reuses_through):
            return False
        if self.multi_partition and following.reuses_through is None:
            return False
        if first.revision > run.highest:
            # Copies that jump to a new revision leave some out, which the judge must see.
            is_jump = run.linked and run.highest < self.highest < first.revision
            return first.previous in (None, run.highest) and not (
                is_jump and run.reuses_through is None
            )
        # A retry right behind its original joins the run, or many retries would make many runs.
        is_retry = first.revision == run.highest and first.offset == run.last_offset + 1
        return is_retry and following.reuses_through is None

    def keep_within_limits(self, partitions: int, at: float) -> None:
        if partitions > 1 and len(self.runs) > MAX_RUNS and len(self.carried) > MAX_RUNS // 2:
            # So many links point elsewhere that the tail has yet to read its other partitions.
            self.use_several_partitions()
        if len(self.runs) > MAX_RUNS:
            dropped = len(self.runs) - MAX_RUNS // 2
            for run in self.runs[:dropped]:
                self.mark_unobserved(NOTHING, run.highest, run.generation)
            del self.runs[:dropped]
            self.runs_start = self.runs[0].first.offset
        if joined := ranges.shorten(self.carried, MAX_RANGES if partitions > 1 else MAX_RUNS):
            self.joined_through, self.joined_at = joined.through, at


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
