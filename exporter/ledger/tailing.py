"""Keeps the journal a true copy of the broker's log, through deletion, truncation and reset.

Whenever the tail has been away, the log may have been cut and written again beyond our place.
So the tail first reads the journal's last record again, and further back if that differs.
"""

from msgspec import Struct

from exporter.ledger.events import Batch, Extent, Reading, TailPlan
from exporter.ledger.judging.commits import follow_commits, outdate
from exporter.ledger.judging.holes import Cause
from exporter.ledger.judging.losses import Loss, lose
from exporter.ledger.judging.receiver import BlindSpot, Receiver
from exporter.ledger.log.journal import Log
from exporter.ledger.log.topic import Topic
from exporter.ledger.records import Record
from exporter.ledger.settings import StreamSettings

LOOK_BACK = 1_000  # Records read before the lowest commit on a first start, for the baseline.
KEPT_BEHIND = 10_000  # Offsets kept behind the slowest receiver, so that a rewind stays exact.


class Identity(Struct):
    cluster_id: str | None = None
    topic_id: str | None = None
    topic: str | None = None
    incarnation: int = 0
    is_new: bool = False  # The topic was made while we watched, so all of it is to be read.


class Comparison(Struct):
    """A partition whose last records are being read again."""

    offset: int
    next: int  # All from `offset` up to here has matched.


class Tailing:
    def __init__(
        self, settings: StreamSettings, identity: Identity, topic: Topic, receivers: list[Receiver]
    ) -> None:
        self.settings, self.identity = settings, identity
        self.topic, self.receivers = topic, receivers
        self.plan: TailPlan | None = None
        self.comparisons: dict[int, Comparison] = {}
        self.epoch = 0
        self._lost_at: float | None = 0
        self._is_displaced = False

    @property
    def is_lost(self) -> bool:
        return self._lost_at is not None

    def lose_place(self, at: float, is_displaced: bool = False) -> None:
        """`is_displaced`: the broker said that the tail's offset is not in the log."""
        self.plan, self._lost_at = None, at
        self._is_displaced |= is_displaced

    def survey(self, reading: Reading) -> None:
        topic = self.topic
        is_changed = self._check_identity(reading)
        topic.state.partitions = len(reading.extents)
        if reading.compacted is not None:
            topic.state.compacted = reading.compacted
        if self._lost_at is not None and reading.began >= self._lost_at:
            self._lost_at, is_changed = None, True

        for partition, extent in reading.extents.items():
            if extent is None:
                continue
            if partition not in topic.logs:
                self._begin(partition, extent, reading)
                is_changed = True
            log = topic.logs[partition]
            if extent.end < log.next and reading.began > log.grew_at:
                self._truncate(partition, extent.end, reading.began, reading)
                log.start, is_changed = extent.start, True
            log.start = max(log.start, extent.start)
            if self._is_displaced and log.start == log.next > log.first:
                # It may have been cut and written again, and nothing is left to compare.
                topic.shade(partition, log.next - 1, "truncated", reading.began)
            if log.start > log.next:
                self._skip_deleted(partition, log, reading.began)
                is_changed = True
            log.expect(reading.began, extent.end)
            comparison = self.comparisons.get(partition)
            is_changed |= comparison is not None and comparison.offset < log.start
        if len(topic.logs) == len(reading.extents):
            self.identity.is_new = True  # As are partitions that are added from now on.

        if is_changed and not self.is_lost:
            self._replan()
        self._is_displaced &= self.is_lost

    def compare(self, batch: Batch) -> None:
        """Check records that were read again against the journal."""
        partition, log = batch.partition, self.topic.logs[batch.partition]
        comparison = self.comparisons[partition]
        journal = self.topic.journal
        known = {
            r.offset: r for r in journal.records(partition, comparison.next, batch.next_offset)
        }
        found = {
            r.offset: r for r in batch.records if not log.unseen_between(r.offset, r.offset + 1)
        }
        is_dense = self.topic.state.compacted is False  # Else a record may be gone in good order.
        offsets = found.keys() | known.keys() if is_dense else found.keys()
        differing = [o for o in offsets if not _is_same(found.get(o), known.get(o))]
        if not differing:
            comparison.next = batch.next_offset
            if comparison.next >= log.next:
                del self.comparisons[partition]
            return
        offset = min(differing)
        has_matched = journal.count(partition, comparison.offset, offset) > 0
        if has_matched or comparison.offset <= max(log.first, log.start):
            self._truncate(partition, offset, batch.at)
        else:
            self._compare_from(partition, offset - 32 * (log.next - comparison.offset))
        self._replan()

    def trim(self) -> None:
        logs = self.topic.logs
        held = sum(log.next - log.first for log in logs.values())
        share = min(
            1, min(self.settings.journal_limit, self.topic.journal.blocks.room) / (held + 1)
        )
        for partition, log in logs.items():
            cursors = [receiver.state.cursor.get(partition, 0) for receiver in self.receivers]
            needed = min(cursors, default=log.next) - KEPT_BEHIND
            allowed = log.next - int((log.next - log.first) * share)
            self.topic.trim(partition, min(max(needed, allowed), log.next))

    def _check_identity(self, reading: Reading) -> bool:
        known = self.identity
        pairs = [
            (known.cluster_id, reading.cluster_id),
            (known.topic_id, reading.topic_id),
            (known.topic, self.settings.topic),
        ]
        is_reset = any(old and new and old != new for old, new in pairs) or any(
            partition not in reading.extents for partition in self.topic.logs
        )
        if is_reset:
            self._reset(reading.began)
            known.cluster_id = known.topic_id = None
        known.cluster_id = reading.cluster_id or known.cluster_id
        known.topic_id = reading.topic_id or known.topic_id
        known.topic = self.settings.topic
        return is_reset

    def _begin(self, partition: int, extent: Extent, reading: Reading) -> None:
        commits = [group.commits.get(partition) for group in reading.groups.values()]
        lowest = min((commit for commit in commits if commit is not None), default=extent.end)
        is_wanted_whole = any(
            group.members and partition not in group.commits for group in reading.groups.values()
        )
        first = max(extent.start, min(lowest, extent.end) - LOOK_BACK)
        if self.settings.read_all or is_wanted_whole:
            first = extent.start
        if self.identity.is_new:
            first = 0
        self.topic.journal.begin(partition, Log(first, first, extent.start, extent.end))
        # With several partitions, a link may point at what retention has taken from another.
        if first > (extent.start if len(reading.extents) == 1 else 0):
            self.topic.shade(partition, first - 1, "unseen", reading.began)
        for receiver in self.receivers if self.identity.is_new else ():
            # A group that has yet to follow a migration has lost nothing by the retention here.
            group = reading.groups.get(receiver.settings.name)
            has_come = group is not None and bool(group.commits)
            receiver.state.cursor[partition] = 0 if has_come else extent.start
            if extent.start and not has_come:
                receiver.doubt(BlindSpot("uncommitted", reading.began))

    def _skip_deleted(self, partition: int, log: Log, now: float) -> None:
        low = log.unseen.pop()[0] if log.unseen and log.unseen[-1][1] == log.next else log.next
        log.unseen.append((low, log.start))
        log.next = log.start
        self.topic.shade(partition, log.start - 1, "unseen", now)
        self.comparisons.pop(partition, None)

    def _truncate(
        self, partition: int, offset: int, now: float, reading: Reading | None = None
    ) -> None:
        log = self.topic.logs[partition]
        for receiver in self.receivers:
            state = receiver.state
            if partition not in state.cursor:
                continue
            group = reading.groups.get(receiver.settings.name) if reading else None
            commit = group.commits.get(partition, 0) if group else 0
            if commit > offset and commit != state.commits.get(partition):
                # No commit in the log as it is now can lie beyond its end.
                state.commits[partition] = commit
                state.outdated.pop(partition, None)
            follow_commits(receiver, now, force=True)
            low = state.cursor | {partition: max(state.cursor[partition], offset)}
            high = {partition: max(log.next, log.end if reading else 0)}
            lose(receiver, Loss(Cause.DELETED, low, high, now, open_ended="truncated"))
            if (receiver.commit(partition) or 0) > offset:
                outdate(receiver, partition, offset, now)
            for offsets in (state.cursor, state.furthest, state.history):
                if partition in offsets:
                    offsets[partition] = min(offsets[partition], offset)
            for taken in state.takens:
                taken.ends[partition] = min(taken.ends.get(partition, offset), offset)
        self.topic.cut(partition, offset)
        self.comparisons.pop(partition, None)

    def _reset(self, now: float) -> None:
        for receiver in self.receivers:
            state = receiver.state
            follow_commits(receiver, now, force=True)
            logs = {partition: self.topic.logs[partition] for partition in state.cursor}
            high = {partition: max(log.next, log.end) for partition, log in logs.items()}
            lose(receiver, Loss(Cause.RESET, dict(state.cursor), high, now, open_ended="reset"))
            state.forget_offsets()
        self.topic.clear()
        self.comparisons.clear()
        self.identity.incarnation += 1
        self.identity.is_new = True

    def _compare_from(self, partition: int, offset: int | None) -> None:
        log = self.topic.logs[partition]
        offset = max(offset or 0, log.first, log.start)
        if offset < log.next:
            self.comparisons[partition] = Comparison(offset, offset)
        else:
            self.comparisons.pop(partition, None)

    def _replan(self) -> None:
        """A client that is assigned anew no longer notices truncation, so all is compared."""
        for partition in self.topic.logs:
            pending = self.comparisons.get(partition)
            last = pending.offset if pending else self.topic.journal.last_offset(partition)
            self._compare_from(partition, last)
        self.epoch += 1
        ends = self.topic.ends
        again = {partition: each.offset for partition, each in self.comparisons.items()}
        self.plan = TailPlan(self.epoch, self.identity.incarnation, ends | again, ends)


def _is_same(record: Record | None, known: Record | None) -> bool:
    if not (record and known) or (record.time_ms, record.size) != (known.time_ms, known.size):
        return False
    return None in (record.changeset, known.changeset) or record.changeset == known.changeset
