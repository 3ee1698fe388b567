"""Records that leave the topic before a receiver has committed them.

Where the journal has the records, their revisions become *outstanding* holes (lost_revisions.py).
Where it has not, they become an `UnidentifiedLoss`.
"""

from collections.abc import Collection

from msgspec.structs import replace

from exporter.core.log.topic import Topic
from exporter.core.progress import out_of_range
from exporter.core.progress.cursor import advance_cursor
from exporter.core.progress.evidence import is_confirmed_by_topic, is_possibly_marker, unproven
from exporter.core.progress.lost_contents import record_lost_contents
from exporter.core.progress.lost_ranges import record_lost_range
from exporter.core.progress.lost_revisions import LostOffsets, record_lost_revisions
from exporter.core.progress.receiver import Receiver, UnidentifiedLoss
from exporter.model.events import OffsetPoll
from exporter.model.gaps import BlindSpot, Cause
from exporter.model.records import Offsets, Records, is_unreadable
from tlsync import NOTHING


def record_deletion(receiver: Receiver, starts: Offsets, now: float) -> None:
    """Record a loss wherever the log start has moved past the receiver's commit.

    `starts` were read before the commits, so those records were deleted before it committed them.
    """
    progress = receiver.progress
    beyond = {
        partition: start
        for partition, start in starts.items()
        if start > max(progress.cursor[partition], receiver.effective_commit(partition) or 0)
    }
    if beyond:
        _advance_before_loss(receiver, beyond, now)
        _record_loss(receiver, LostOffsets(Cause.DELETED, dict(progress.cursor), beyond, now))
        progress.cursor |= beyond
        for partition in beyond.keys() & {each.partition for each in progress.lost_ranges}:
            out_of_range.begin_risk(receiver, partition)


def _advance_before_loss(receiver: Receiver, lost_to: Offsets, now: float) -> None:
    """Follow its commits, and count as committed the lost records that it may have begun after."""
    progress, ends = receiver.progress, {}
    if not progress.reconciled_checkpoint:  # A checkpoint would show what it has.
        for partition, high in lost_to.items():
            if (end := min(high, receiver.possible_start(partition))) > progress.cursor[partition]:
                ends[partition] = max(end, receiver.effective_commit(partition) or 0)
    if ends.keys() - progress.commits.keys():
        receiver.add_blind_spot(BlindSpot("before_start", now))
    progress.max_committed |= ends
    advance_cursor(receiver, now, force=True, at_least=ends)


class LossRecorder:
    """The LogListener that records what a truncation or a reset takes from each receiver."""

    def __init__(self, receivers: Collection[Receiver]) -> None:
        self._receivers = receivers

    def before_truncation(
        self, partition: int, offset: int, now: float, poll: OffsetPoll | None
    ) -> None:
        for receiver in self._receivers:
            progress, log = receiver.progress, receiver.topic.logs[partition]
            if partition not in progress.cursor:
                continue
            group = poll.groups.get(receiver.settings.name) if poll else None
            commit = group.commits.get(partition, 0) if group else 0
            if commit > offset and commit != progress.commits.get(partition):
                # A commit beyond the new end was made before the truncation, so it counts.
                progress.commits[partition], progress.has_committed = commit, True
                progress.truncated_at.pop(partition, None)
            high = {partition: max(log.journal_end, log.end if poll else 0)}
            takes_old_records = offset < receiver.possible_start(partition)
            _advance_before_loss(receiver, high if takes_old_records else {}, now)
            low = progress.cursor | {partition: max(progress.cursor[partition], offset)}
            _record_loss(receiver, LostOffsets(Cause.DELETED, low, high, now, "truncated"))
            _forget_unread_progress(receiver, [partition], now)
            is_beyond = (receiver.effective_commit(partition) or 0) > offset
            if is_beyond:
                progress.truncated_at[partition] = offset
            # It skips the new records below a commit that was made before the truncation.
            polled = receiver.polled
            if is_beyond or polled.problem or polled.commits.get(partition, 0) > offset:
                receiver.add_blind_spot(BlindSpot("truncated", now))
            positions = progress.cursor, progress.max_committed, progress.baseline_commit
            ends = progress.cursor_at_expiry, progress.first_seen_ends, progress.copies_end
            for offsets in (*positions, *ends):
                if partition in offsets:
                    offsets[partition] = min(offsets[partition], offset)
            for loss in progress.unidentified_losses:
                resume = loss.resume_offsets.get(partition, offset)
                loss.resume_offsets[partition] = min(resume, offset)

    def on_possible_truncation(self, now: float) -> None:
        for receiver in self._receivers:
            receiver.add_blind_spot(BlindSpot("truncated", now))

    def before_reset(self, now: float) -> None:
        for receiver in self._receivers:
            logs = receiver.topic.logs
            high = {p: max(logs[p].journal_end, logs[p].end) for p in receiver.progress.cursor}
            _advance_before_loss(receiver, high, now)
            low = dict(receiver.progress.cursor)
            _record_loss(receiver, LostOffsets(Cause.RESET, low, high, now, "reset"))
            _forget_unread_progress(receiver, low, now)
            receiver.progress.forget_offsets()

    def on_new_partition(self, partition: int, start: int, poll: OffsetPoll) -> None:
        for receiver in self._receivers:
            # A group with no commit may not have migrated to this cluster yet. What retention has
            # deleted here is then no proven loss for it.
            group = poll.groups.get(receiver.settings.name)
            has_commits = group is not None and bool(group.commits)
            receiver.progress.cursor[partition] = 0 if has_commits else start
            if start and not has_commits:
                receiver.add_blind_spot(BlindSpot("uncommitted", poll.began))
            # A recreated topic leaves no commit, and its members' fetches fail at once.
            wait = out_of_range.TAKES_PARTITION_WITHIN if receiver.progress.commits else 0
            out_of_range.begin_risk(receiver, partition, poll.began + wait)


def _forget_unread_progress(receiver: Receiver, partitions: Collection[int], now: float) -> None:
    """The records that the tail had yet to read are gone, so what they would decide is unknown."""
    progress, topic = receiver.progress, receiver.topic
    is_ahead_of_tail = any(
        (receiver.effective_commit(partition) or 0) > topic.logs[partition].journal_end
        for partition in partitions
    )
    if is_ahead_of_tail:
        topic.forget_beginnings(now)
    for name in topic.chains:
        origin = receiver.origin_progress(name)
        unconfirmed = [
            hole
            for hole in origin.passed
            if topic.may_come_late(name) and hole.is_link
            if not is_confirmed_by_topic(receiver, name, hole)
        ]
        origin.passed = [hole for hole in origin.passed if hole not in unconfirmed]
        for hole in unconfirmed:
            receiver.go_past(name, unproven(receiver, name, hole, "unseen"), now)
        has_gap = origin.outstanding or any(gap.origin == name for gap in receiver.open_gaps)
        if is_ahead_of_tail and not has_gap and not progress.reconciled_checkpoint:
            origin.applied_revision = None


def _record_loss(receiver: Receiver, lost: LostOffsets) -> None:
    """Call it while the journal still has the records, and after advancing the cursor."""
    progress, topic, is_chained = receiver.progress, receiver.topic, receiver.stream.chained
    unidentified = unreadable = markers = 0
    has_read_before = True  # If not, a link may point at records that it has committed.
    for partition, high in lost.high.items():
        log, commit = topic.logs[partition], receiver.effective_commit(partition) or 0
        low = max(lost.low[partition], progress.max_committed.get(partition, 0), commit)
        if is_marker := is_possibly_marker(receiver, partition, low, high):
            markers += 1
            has_read_before &= not log.unseen_between(log.journal_start, low)
        else:
            unidentified += log.unseen_between(low, high)
        record_lost_range(receiver, partition, low + is_marker, high, lost.why_more_may_be_lost)
        record_lost_contents(receiver, partition, low + is_marker, high)
        if is_chained:
            for block in topic.journal.columns(partition, low, high):
                unreadable += sum(map(is_unreadable, block.faults))
                unidentified += _count_unchecked(topic, block)
        elif low < high:
            unidentified += topic.journal.count(partition, low, high)
    has_recorded_hole = is_chained and record_lost_revisions(receiver, lost)

    if unidentified and not progress.has_position:
        receiver.add_blind_spot(BlindSpot("uncommitted", lost.at))
    elif unidentified and (not has_recorded_hole or any(c.legacy for c in topic.chains.values())):
        _record_unidentified(receiver, lost, unidentified + markers, uncertainty=None)
    elif lost.why_more_may_be_lost or unidentified or unreadable or markers:
        # More may be gone than the revisions just recorded. Those open a gap already, so the rest
        # stays a blind spot until a link decides it, rather than a second gap for one loss.
        is_unseen = unidentified or markers
        uncertainty = lost.why_more_may_be_lost or ("unseen" if is_unseen else "unreadable")
        if is_chained:
            records = unidentified + unreadable + (markers if has_read_before else 0)
            loss = _record_unidentified(receiver, lost, records, uncertainty)
            loss.reopens_if_disproved |= unidentified > 0
        else:
            receiver.add_blind_spot(BlindSpot(uncertainty, lost.at))


def _count_unchecked(topic: Topic, records: Records) -> int:
    """The changesets of origins that are retired, or beyond the limit."""
    pairs = zip(records.origins, records.faults, strict=True)
    return sum(fault is None and origin not in topic.chains for origin, fault in pairs)


def _record_unidentified(
    receiver: Receiver, lost: LostOffsets, records: int, uncertainty: str | None
) -> UnidentifiedLoss:
    progress, topic = receiver.progress, receiver.topic
    last_revisions = {origin: chain.highest for origin, chain in topic.chains.items()}
    if lost.why_more_may_be_lost:
        resume = {partition: lost.low[partition] for partition in lost.high}
    else:
        resume = dict(lost.high)
        for partition, high in lost.high.items():
            before = topic.journal.revisions_before(partition, high)
            for origin, chain in topic.chains.items():
                if chain.partition == partition and not chain.multi_partition:
                    last_revisions[origin] = before.get(origin, NOTHING)
    loss = UnidentifiedLoss(lost.cause, lost.at, resume, records, uncertainty, last_revisions)
    if lost.cause is Cause.RESET:
        loss.resume_offsets, loss.is_caught_up = dict.fromkeys(resume, 0), True
        loss.commit_seen_at = progress.commits_read_at
    # Merge it with an earlier loss that is as certain: the same next links will explain both.
    for old in list(progress.unidentified_losses):
        if bool(old.uncertainty) == bool(uncertainty) and not old.acknowledged:
            progress.unidentified_losses.remove(old)
            loss = replace(
                loss,
                records=old.records + records,
                resume_offsets=old.resume_offsets | loss.resume_offsets,
                origins_without_baseline=old.origins_without_baseline,
                legacy_origins=old.legacy_origins,
                passed=old.passed,
                reopens_if_disproved=old.reopens_if_disproved,
            )
    progress.unidentified_losses.append(loss)
    return loss
