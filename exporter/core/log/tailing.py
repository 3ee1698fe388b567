"""Keeps the journal a true copy of the broker's log, through deletion, truncation and reset.

While the tail was away, the log may have been truncated and then grown past the tail's offset.
Offsets do not show that. So each new plan first reads the journal's last record again, and reads
further back if that record differs. Where that record is gone too, the leader epoch says whether a
truncation is possible: Kafka truncates only when the leader changes.
"""

from typing import Protocol

from msgspec import Struct

from exporter.core.log.journal import PartitionLog
from exporter.core.log.read_back import ReadBack
from exporter.core.log.topic import Topic
from exporter.model.events import ARRIVAL_ORDER, Batch, OffsetPoll, PartitionOffsets, TailPlan
from exporter.model.records import Offsets, Record
from exporter.model.settings import StreamSettings

LOOK_BACK = 1_000  # Offsets read before the lowest commit on a first start, for the baseline.
KEPT_BEHIND = 10_000  # Offsets kept behind the slowest receiver, so that a rewind stays exact.
READ_BACK = 50_000  # Offsets that one plan reads back. They are held in memory meanwhile.
SEARCH_FACTOR = 32  # How much further back each new search for a truncation reaches.


class LogListener(Protocol):
    """Hears of records that are gone, while the journal can still say what they were."""

    def before_truncation(
        self, partition: int, offset: int, now: float, poll: OffsetPoll | None
    ) -> None:
        """`poll` is None where the tail found the truncation by comparing records."""

    def on_possible_truncation(self, now: float) -> None:
        """Records may have been truncated, and it is not known which."""

    def before_reset(self, now: float) -> None: ...

    def on_new_partition(self, partition: int, start: int, poll: OffsetPoll) -> None:
        """The partition was created while the sidecar watched."""


class Comparison(Struct):
    """The records of a partition that are being read again. From `start` to `next` they match."""

    start: int
    next: int


class Tailing:
    def __init__(
        self, settings: StreamSettings, topic: Topic, listener: LogListener, plan_id: int
    ) -> None:
        self._settings, self._topic, self._listener = settings, topic, listener
        self._identity = topic.state.identity
        self.plan_id = plan_id
        self.plan: TailPlan | None = None
        self.comparisons: dict[int, Comparison] = {}
        self.read_back: ReadBack | None = None
        self._interrupted_at: float | None = 0
        self._was_out_of_range = False
        self._may_be_rewritten: set[int] = set()  # Partitions, until they have been compared.
        self._partitions_added_at = 0.0

    @property
    def is_interrupted(self) -> bool:
        """While it is, the journal may describe a log that no longer exists."""
        return self._interrupted_at is not None

    def interrupt(self, at: float, is_out_of_range: bool = False) -> None:
        """Withdraw the plan, until a poll that began after this time allows a new one."""
        self.plan, self.read_back, self._interrupted_at = None, None, at
        self._was_out_of_range |= is_out_of_range

    def reconcile_with_poll(self, poll: OffsetPoll) -> None:
        """Find deletion, truncation and reset in a poll, and make a new plan where needed."""
        topic = self._topic
        needs_plan = self._check_identity(poll)
        if poll.began >= self._partitions_added_at:  # An older poll does not know of them.
            topic.state.partitions = len(poll.partitions)
        if poll.compacted is not None:
            topic.state.compacted = poll.compacted
        if self._interrupted_at is not None and poll.began >= self._interrupted_at:
            self._interrupted_at, needs_plan = None, True

        for partition, bounds in poll.partitions.items():
            if bounds is not None:
                needs_plan |= self._check_partition(partition, bounds, poll)
        if len(topic.logs) == len(poll.partitions):
            self._identity.reads_new_partitions_whole = True

        if not self.is_interrupted:
            self._was_out_of_range = False
            if needs_plan:
                self._make_plan()

    def skip_to_ends(self, poll: OffsetPoll) -> None:
        """Follow the log ends of a topic that is not tailed."""
        for partition, log in self._topic.logs.items():
            if bounds := poll.partitions.get(partition):
                log.journal_start = log.journal_end = max(log.journal_end, bounds.end)
                log.unseen, log.grew_at = [], poll.ended
                log.check_caught_up()
                if bounds.is_rewritten and log.known_end:
                    self._listener.on_possible_truncation(poll.ended)
                log.note_epoch(bounds.end, bounds.leader_epoch)

    def arrival_order_poll(self, at: float) -> OffsetPoll:
        """The bounds of a source without offsets. Nothing is ever seen to be deleted from it."""
        end = self._topic.read_to.get(ARRIVAL_ORDER, 0)
        return OffsetPoll(at, at, {ARRIVAL_ORDER: PartitionOffsets(0, 0, end)})

    def plan_arrival_order(self, at: float) -> None:
        """Make a plan for a source without offsets, which has no records to compare."""
        self._identity.topic = self._settings.topic  # A new address does not make it a new source.
        self.interrupt(at)
        self.reconcile_with_poll(self.arrival_order_poll(at))
        self.comparisons.clear()

    def append(self, batch: Batch, resends_due: dict[str, int]) -> bool:
        """Add a batch of the current plan to the journal. Returns whether it had new records."""
        topic, partition = self._topic, batch.partition
        log, counters = topic.logs[partition], topic.state.counters
        if batch.partitions > topic.state.partitions:
            topic.state.partitions, self._partitions_added_at = batch.partitions, batch.at
        is_new = bool(batch.records) and batch.records.offsets[0] >= log.journal_end
        if is_new:
            counters.count(batch, topic.append(partition, batch.records, batch.at, resends_due))
            if log.caught_up_at and any(batch.records.are_changes):
                counters.arrived_at = batch.at
            log.grew_at = batch.at
        if batch.next_offset > log.journal_end and partition not in self.comparisons:
            log.journal_end, log.grew_at = batch.next_offset, batch.at  # Past transaction markers.
            if topic.state.compacted:  # The skipped offsets may have been compacted records.
                topic.mark_unobserved(partition, batch.next_offset - 1, "compacted", batch.at)
        log.check_caught_up()
        return is_new

    def can_read_back(self, partition: int, commit: int) -> bool:
        """Whether the journal lacks records from this commit on, and has room for them."""
        log = self._topic.logs[partition]
        lacking = log.journal_start - max(commit, log.start)
        if lacking <= 0 or not self._settings.tailed:
            return False
        return self._held + min(lacking, READ_BACK) + LOOK_BACK < self._limit

    def read_back_to(self, partition: int, commit: int) -> None:
        """Plan the next step back. The tail then goes on where it was."""
        log = self._topic.logs[partition]
        start = log.journal_start - READ_BACK
        if commit >= start:
            start = commit - LOOK_BACK
        # A step ends at a known restart of a counter, which its records alone may not show.
        restarts = (chain.restart.first for chain in self._topic.chains.values() if chain.restart)
        ends = [
            r.offset for r in restarts if r.partition == partition and r.offset < log.journal_start
        ]
        self._make_plan(ReadBack(partition, max(start, log.start, *ends)))

    def prepend(self, batch: Batch) -> None:
        if self.read_back and self.read_back.add(batch, self._topic):
            self._make_plan()

    def compare(self, batch: Batch) -> None:
        """Check records that were read again against the journal."""
        partition, journal = batch.partition, self._topic.journal
        log, comparison = journal.logs[partition], self.comparisons[partition]
        known = {
            r.offset: r for r in journal.records(partition, comparison.next, batch.next_offset)
        }
        found = {
            r.offset: r for r in batch.records if not log.unseen_between(r.offset, r.offset + 1)
        }
        offsets = set(found)
        if self._topic.state.compacted is False:  # Compaction removes records with no truncation.
            offsets |= known.keys()
        differing = [o for o in offsets if not _is_same(found.get(o), known.get(o))]
        if not differing:
            if partition in self._may_be_rewritten and known.keys() - found.keys():
                # They were compacted away, or others in their place were.
                self._topic.mark_unobserved(partition, batch.next_offset - 1, "truncated", batch.at)
                self._listener.on_possible_truncation(batch.at)
            comparison.next = batch.next_offset
            if comparison.next >= log.journal_end:
                del self.comparisons[partition]
            return
        offset = min(differing)
        has_matched = journal.count(partition, comparison.start, offset) > 0
        if has_matched or comparison.start <= max(log.journal_start, log.start):
            self._truncate(partition, offset, batch.at)
        else:
            compared = log.journal_end - comparison.start
            self._compare_from(partition, offset - SEARCH_FACTOR * compared)
        self._make_plan()

    def trim(self, cursors: list[Offsets]) -> None:
        """Drop what lies far behind every cursor, and the oldest records beyond the size limit."""
        share = min(1, self._limit / (self._held + 1))
        kept_behind = max(KEPT_BEHIND, self._settings.keeps_last)
        for partition, log in self._topic.logs.items():
            without_receivers = log.start if self._settings.read_all else log.journal_end
            offsets = [cursor.get(partition, 0) for cursor in cursors]
            needed = min(offsets, default=without_receivers) - kept_behind
            allowed = log.journal_end - int((log.journal_end - log.journal_start) * share)
            self._topic.trim(partition, min(max(needed, allowed), log.journal_end))

    @property
    def _held(self) -> int:
        return sum(log.journal_end - log.journal_start for log in self._topic.logs.values())

    @property
    def _limit(self) -> int:
        return min(self._settings.journal_limit, self._topic.journal.capacity)

    def _check_identity(self, poll: OffsetPoll) -> bool:
        """Return whether the topic or its cluster was recreated."""
        known = self._identity
        pairs = [
            (known.cluster_id, poll.cluster_id),
            (known.topic_id, poll.topic_id),
            (known.topic, self._settings.topic),
        ]
        has_fewer_partitions = not self._topic.logs.keys() <= poll.partitions.keys()
        is_reset = has_fewer_partitions or any(old and new and old != new for old, new in pairs)
        if is_reset:
            self._listener.before_reset(poll.began)
            self._topic.clear()
            self.comparisons.clear()
            known.generation += 1
            known.reads_new_partitions_whole, known.cluster_id, known.topic_id = True, None, None
        known.cluster_id = poll.cluster_id or known.cluster_id
        known.topic_id = poll.topic_id or known.topic_id
        known.topic = self._settings.topic
        return is_reset

    def _check_partition(self, partition: int, bounds: PartitionOffsets, poll: OffsetPoll) -> bool:
        """Return whether the tail needs a new plan."""
        topic = self._topic
        needs_plan = partition not in topic.logs
        if needs_plan:
            self._begin(partition, bounds, poll)
        log = topic.logs[partition]
        # A poll that began before the last batch came may simply not have seen that batch.
        is_truncated = bounds.high_watermark < log.journal_end and poll.began > log.grew_at
        if is_truncated:
            self._truncate(partition, bounds.high_watermark, poll.began, poll)
            log.start, needs_plan = bounds.start, True
        elif log.journal_end <= bounds.high_watermark < log.high_watermark:
            # Only records that the tail had yet to read are gone, so the journal stays true.
            self._listener.before_truncation(partition, bounds.high_watermark, poll.began, poll)
            log.forget_targets()
        self._check_rewriting(partition, bounds, is_truncated, poll.began)
        log.start = max(log.start, bounds.start)
        if log.start > log.journal_end:
            self._skip_deleted(partition, log, poll.began)
            needs_plan = True
        log.note_end(bounds.end, bounds.unstable, poll.began)
        comparison = self.comparisons.get(partition)
        return needs_plan or (comparison is not None and comparison.start < log.start)

    def _check_rewriting(
        self, partition: int, bounds: PartitionOffsets, is_truncated: bool, now: float
    ) -> None:
        """Note that the log may have been truncated and written again, which offsets hide."""
        log = self._topic.logs[partition]
        has_new_leader = log.known_end and bounds.leader_epoch not in (None, log.known_end[1])
        has_records = log.start < log.journal_end
        if is_truncated or self._was_out_of_range or (has_new_leader and has_records):
            self._may_be_rewritten.add(partition)
            if max(log.start, bounds.start) == log.journal_end > log.journal_start:
                # No record is left to compare.
                self._topic.mark_unobserved(partition, log.journal_end - 1, "truncated", now)
        is_compared = self.plan is not None and partition not in self.comparisons
        if self._settings.tailed and (is_compared or log.known_end is None):
            self._may_be_rewritten.discard(partition)
            log.note_epoch(bounds.end, bounds.leader_epoch)

    def _begin(self, partition: int, bounds: PartitionOffsets, poll: OffsetPoll) -> None:
        groups = poll.groups.values()
        commits = [group.commits[partition] for group in groups if partition in group.commits]
        first = max(bounds.start, min([*commits, bounds.end]) - LOOK_BACK)
        is_read_from_start = any(g.members and partition not in g.commits for g in groups)
        if self._settings.read_all or is_read_from_start:
            first = bounds.start
        if self._identity.reads_new_partitions_whole:
            first = 0
        self._topic.journal.begin(partition, PartitionLog(first, first, bounds.start, bounds.end))
        self._topic.mark_unread_start(partition, len(poll.partitions), poll.began)
        if self._identity.reads_new_partitions_whole:
            self._listener.on_new_partition(partition, bounds.start, poll)

    def _skip_deleted(self, partition: int, log: PartitionLog, now: float) -> None:
        if log.unseen and log.unseen[-1][1] == log.journal_end:
            log.unseen = [*log.unseen[:-1], (log.unseen[-1][0], log.start)]
        else:
            log.unseen = [*log.unseen, (log.journal_end, log.start)]
        log.journal_end = log.start
        self._topic.mark_unobserved(partition, log.start - 1, "unseen", now)
        self.comparisons.pop(partition, None)

    def _truncate(
        self, partition: int, offset: int, now: float, poll: OffsetPoll | None = None
    ) -> None:
        self._listener.before_truncation(partition, offset, now, poll)
        self._topic.truncate(partition, offset)
        self.comparisons.pop(partition, None)

    def _compare_from(self, partition: int, offset: int | None) -> None:
        log = self._topic.logs[partition]
        offset = max(offset or 0, log.journal_start, log.start)
        if offset < log.journal_end:
            self.comparisons[partition] = Comparison(offset, offset)
        else:
            self.comparisons.pop(partition, None)

    def _make_plan(self, read_back: ReadBack | None = None) -> None:
        """Compare every partition: a client that is assigned again no longer detects truncation."""
        for partition in self._topic.logs:
            pending = self.comparisons.get(partition)
            last = pending.start if pending else self._topic.journal.last_offset(partition)
            self._compare_from(partition, last)
        self.plan_id += 1
        read_to = self._topic.read_to
        again = {partition: each.start for partition, each in self.comparisons.items()}
        self.read_back = read_back
        if read_back:
            again[read_back.partition] = read_back.start
        self.plan = TailPlan(self.plan_id, self._identity.generation, read_to | again, read_to)


def _is_same(record: Record | None, known: Record | None) -> bool:
    if not (record and known) or (record.time_ms, record.size) != (known.time_ms, known.size):
        return False
    return None in (record.changeset, known.changeset) or record.changeset == known.changeset
