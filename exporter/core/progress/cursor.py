"""Moves a receiver's cursor after its commits, and notes what it applies and passes on the way."""

from itertools import groupby
from operator import attrgetter

from msgspec.structs import replace

from exporter.core.log import ranges
from exporter.core.log.chain import Chain, Run
from exporter.core.log.ranges import RevisionRange
from exporter.core.progress.backlog import backlogs_before, columns_before, revisions_of
from exporter.core.progress.holes import without
from exporter.core.progress.receiver import Committer, Receiver
from exporter.core.progress.replay import reachable_revision, replay, take_new_uses
from exporter.model.gaps import BlindSpot, Cause, Hole
from exporter.model.records import Offsets
from tlsync import NOTHING


def advance_cursor(
    receiver: Receiver, now: float, force: bool = False, at_least: Offsets | None = None
) -> None:
    """Move the cursor up to the commits, and apply the runs that it passes to each origin."""
    progress, topic = receiver.progress, receiver.topic
    _apply_baseline(receiver, force)
    lacks_baseline = bool(progress.baseline_commit) or receiver.awaits_first_checkpoint(now)
    receiver.is_cursor_waiting = lacks_baseline and not force
    commits = {p: receiver.effective_commit(p) or 0 for p in progress.cursor} | (at_least or {})
    target = {
        partition: max(cursor, min(commits[partition], topic.logs[partition].journal_end))
        for partition, cursor in progress.cursor.items()
    }
    if receiver.is_cursor_waiting or target == progress.cursor:
        return
    consumed = backlogs_before(receiver, target)
    if not force and any(_awaits_copies(receiver, chain, runs) for chain, runs in consumed):
        receiver.is_cursor_waiting = True
        return

    for chain, runs in consumed:
        for generation, group in groupby(runs, key=attrgetter("generation")):
            own = list(group)
            if receiver.restarts_at(chain.origin, own[0]):
                begin_generation(receiver, chain, own[0])
            receiver.origin_progress(chain.origin).generation = generation
            _apply_runs(receiver, chain, own, target, now)
    _apply_late_changesets(receiver, target)
    for partition, offset in target.items():
        cursor, highest = progress.cursor[partition], progress.max_committed.get(partition, 0)
        if topic.logs[partition].unseen_between(max(cursor, highest), offset):
            receiver.add_blind_spot(BlindSpot("unseen", now))
        if offset > cursor:
            progress.max_committed[partition] = max(highest, offset)
            progress.note_read_on(partition)
            for loss in progress.unidentified_losses:
                loss.passed |= offset > loss.resume_offsets.get(partition, offset)
    progress.cursor = target
    if all(target[partition] >= commit for partition, commit in commits.items()):
        progress.committer = Committer.PERSON


def skip_to_copies(receiver: Receiver, partition: int, offset: int) -> None:
    """Follow an announced move, if all that it passes over has copies ahead.

    The receiver has read none of that, so it still needs those copies.
    """
    progress, topic = receiver.progress, receiver.topic
    cursor, moved = progress.cursor[partition], progress.cursor | {partition: offset}
    if not receiver.stream.chained or topic.logs[partition].unseen_between(cursor, offset):
        return
    for chain in topic.chains.values():
        if skipped := topic.runs(chain, progress.cursor, moved):
            rest = topic.runs(chain, moved, topic.read_to)
            applied = receiver.origin_progress(chain.origin).applied_revision
            has_gone_back = chain.restart or any(
                r.reuses_through is not None for r in skipped + rest
            )
            if applied is None:  # It has not begun this chain.
                applied = skipped[0].base
            if chain.multi_partition or has_gone_back:
                return
            if reachable_revision(applied, rest) < max(run.highest for run in skipped):
                return
    progress.cursor[partition] = max(cursor, offset)


def begin_generation(receiver: Receiver, chain: Chain, run: Run) -> None:
    origin = receiver.origin_progress(chain.origin)
    has_baseline = origin.applied_revision is not None
    origin.begin_generation(run)
    if run.begins_generation:
        origin.applied_revision = run.base
    elif not has_baseline:
        origin.applied_revision = None


def assume_unobserved_applied(receiver: Receiver, chain: Chain, hole: Hole, now: float) -> bool:
    """Move an uncertain hole behind a receiver that has committed past the unobserved records.

    The hole stays a blind spot. Returns whether it was moved.
    """
    origin = receiver.origin_progress(chain.origin)
    topic, location = receiver.topic, hole.revealed_by
    is_next = hole.after == origin.applied_revision
    if not hole.uncertainty or not is_next or location is None or chain.multi_partition:
        return False
    cursor, own = receiver.progress.cursor, location.partition
    is_past_unobserved = all(
        cursor[partition] > each.offset or (partition == own and cursor[own] == location.offset)
        for partition, each in topic.state.unobserved.items()
    )
    if not is_past_unobserved or cursor[own] < topic.logs[own].journal_start:
        return False
    at_cursor, at_link = (
        topic.journal.revisions_before(own, offset).get(chain.origin)
        for offset in (cursor[own], location.offset)
    )
    if at_cursor != at_link:  # It has more of this origin to read before the broken link.
        return False
    receiver.go_past(chain.origin, [hole], now)
    origin.applied_revision = hole.through
    return True


def _may_be_moved(receiver: Receiver, chain: Chain, runs: list[Run]) -> bool:
    """Whether a commit beyond a hole shows a moved offset, rather than that it read on."""
    is_by_person = receiver.progress.committer is Committer.PERSON
    return not chain.multi_partition and (is_by_person or _checks_links(receiver, chain, runs))


def _checks_links(receiver: Receiver, chain: Chain, runs: list[Run]) -> bool:
    return receiver.checks_order and runs[-1].linked and not chain.legacy


def _awaits_copies(receiver: Receiver, chain: Chain, runs: list[Run]) -> bool:
    """The offset may have been moved to copies that the tail has not read yet."""
    if not runs or receiver.topic.caught_up_at >= receiver.progress.commits_moved_at:
        return False
    holes = receiver.origin_progress(chain.origin).unacknowledged(replay(receiver, chain, runs))
    return bool(holes) and _may_be_moved(receiver, chain, runs)


def _apply_runs(
    receiver: Receiver, chain: Chain, runs: list[Run], target: Offsets, now: float
) -> None:
    topic, origin = receiver.topic, receiver.origin_progress(chain.origin)
    holes = origin.unacknowledged(replay(receiver, chain, runs))
    before = NOTHING if origin.applied_revision is None else origin.applied_revision
    highest = max(before, *(run.highest for run in runs))
    checks_links = _checks_links(receiver, chain, runs)
    certain = [hole for hole in holes if not hole.uncertainty]
    has_conflict = any(hole.cause is Cause.CONFLICT and not hole.outstanding for hole in certain)
    would_halt = not has_conflict and not any(hole.is_false_link for hole in certain[:1])
    if certain and _may_be_moved(receiver, chain, runs) and would_halt:
        # The receiver did not apply what follows the hole: its offset was moved over that. If
        # copies fill the hole, it can still come out right.
        reached = reachable_revision(certain[0].after, runs) if checks_links else certain[0].after
        rest = topic.runs(chain, target, topic.read_to)
        if reached >= highest or any(run.base <= reached for run in rest):
            passed = [hole for hole in holes if hole.after < reached and hole.uncertainty]
            receiver.go_past(chain.origin, passed, now)
            origin.applied_revision = reached
            if reached < highest:
                never = tuple((h.after, h.through) for h in certain if not h.may_be_applied)
                skipped = Hole(Cause.SKIPPED, reached, highest, now, (), checks_links, never)
                origin.add_outstanding(skipped)
            return
    receiver.go_past(chain.origin, holes, now)
    take_new_uses(receiver, chain, runs, highest)
    origin.applied_revision = highest
    committer = receiver.progress.committer
    if receiver.settings.idempotent and committer > Committer.PERSON and not chain.multi_partition:
        _apply_copies(receiver, chain, runs, before)
    has_read_on = committer is Committer.MEMBER and highest > before
    if checks_links and has_read_on and not _may_be_unread(receiver, chain, highest):
        origin.verified_revision = highest


def _apply_copies(receiver: Receiver, chain: Chain, runs: list[Run], applied: int) -> None:
    """An idempotent receiver fills a passed hole with copies of it and of all it had since."""
    origin = receiver.origin_progress(chain.origin)
    for run in runs:
        applied, left = max(applied, run.highest), []
        for hole in origin.passed:
            if not _continues_copies(receiver, chain, run, hole):
                left.append(hole)
            elif run.highest < applied:
                left.append(replace(hole, reapplied_through=run.highest))
        origin.passed = left


def _continues_copies(receiver: Receiver, chain: Chain, run: Run, hole: Hole) -> bool:
    reached = hole.after if hole.reapplied_through is None else hole.reapplied_through
    if not hole.can_be_copied or run.highest <= reached or run.reuses_through is not None:
        return False
    if run.linked:
        return run.base <= reached
    # A legacy run may jump over the hole, so look for the hole's last changeset in it.
    if reached < hole.through <= run.highest:
        last = hole.missing[-1] if hole.missing else hole.through
        if receiver.topic.first_above(chain, run, last - 1).revision != last:
            return False
    return run.base <= max(reached, hole.missing[0] - 1 if hole.missing else NOTHING)


def _apply_late_changesets(receiver: Receiver, target: Offsets) -> None:
    """Partitions have no common order, so a receiver of such a chain takes a changeset any time."""
    origins = receiver.progress.origins
    wanted = {
        name: RevisionRange(min(hole.after for hole in passed), chain.highest)
        for name, chain in receiver.topic.chains.items()
        if chain.multi_partition and (passed := receiver.origin_progress(name).passed)
    }
    if not wanted or receiver.checks_order or receiver.progress.committer is Committer.PERSON:
        return
    read: dict[str, list[RevisionRange]] = {name: [] for name in wanted}
    for records in columns_before(receiver, target):
        for _, name, revisions in revisions_of(records, wanted):
            ranges.add(read[name], revisions)
    for name, own in read.items():
        origins[name].passed = without(origins[name].passed, own)


def _may_be_unread(receiver: Receiver, chain: Chain, revision: int) -> bool:
    """Whether the revision is deleted, so that the commit may be for another origin's record."""
    topic = receiver.topic
    return len(topic.chains) > 1 and any(
        topic.journal.revisions_before(partition, log.start).get(chain.origin) == revision
        for partition, log in topic.logs.items()
    )


def _apply_baseline(receiver: Receiver, force: bool) -> None:
    """Once the tail has read up to its first commit, take the revisions before that as applied."""
    progress, topic = receiver.progress, receiver.topic
    for partition, commit in list(progress.baseline_commit.items()):
        is_reading_back = partition in receiver.unread_partitions and not force
        if topic.logs[partition].journal_end < commit or is_reading_back:
            continue
        del progress.baseline_commit[partition]
        for name, revision in topic.journal.revisions_before(partition, commit).items():
            if topic.is_retired(name):
                continue
            origin, chain = receiver.origin_progress(name), topic.chains[name]
            runs = topic.runs(chain, {}, {partition: commit})
            known = origin.applied_revision or NOTHING
            is_new = origin.applied_revision is None
            is_later = runs and (is_new or runs[-1].generation > origin.generation)
            if is_later and chain.restart and not receiver.checks_order:
                origin.begin_generation(runs[-1])
                known, runs = NOTHING, [r for r in runs if r.generation == origin.generation]
            for run in runs:
                # A conflict that ended before it began must not be found after a rewind.
                is_over = run.reuses_through is not None and runs[-1].highest >= run.reuses_through
                if is_new and is_over and not run.is_restart:
                    origin.take_new_use(run)
            origin.applied_revision = max(revision, known, *(run.highest for run in runs))
