"""Turns lost records that the journal still has into holes of each origin."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from exporter.core.log.chain import Chain, base_revision
from exporter.core.progress import holes
from exporter.core.progress.backlog import backlog, backlogs_before
from exporter.core.progress.cursor import begin_generation
from exporter.core.progress.holes import MAX_LISTED
from exporter.core.progress.receiver import Receiver
from exporter.core.progress.replay import replay
from exporter.model.gaps import BlindSpot, Cause, Hole
from exporter.model.records import Offsets
from tlsync import NOTHING, Changeset

RETRY_WINDOW = 10 * MAX_LISTED  # Offsets behind a commit in which retries and copies are sought.


class LostOffsets(Struct, frozen=True):
    cause: Cause
    low: Offsets
    high: Offsets
    at: float
    why_more_may_be_lost: str | None = None  # A blind spot's reason, for records beyond `high`.


def record_lost_revisions(receiver: Receiver, lost: LostOffsets) -> bool:
    """Return whether the journal shows any lost changeset that the receiver lacks."""
    for origin in receiver.progress.origins.values():
        if origin.resent:  # These copies may be among the lost records.
            origin.searched_to = None
    has_recorded_hole = False
    for part in _by_generation(receiver, lost):
        has_recorded_hole |= _record_holes(receiver, part)
    if receiver.settings.idempotent:
        has_recorded_hole |= _record_lost_copies(receiver, lost)
    return has_recorded_hole


def _record_lost_copies(receiver: Receiver, lost: LostOffsets) -> bool:
    """An idempotent receiver holds old values from its first copy until it has applied the last."""
    topic, needed, is_uncertain = receiver.topic, dict[str, _LostRevisions](), False
    for partition, high in lost.high.items():
        low = lost.low[partition]
        is_at_cursor = low <= receiver.progress.cursor[partition]
        begun = _last_committed_copies(receiver, partition, low) if low < high else {}
        copies = (each for each in topic.journal.records(partition, low, high) if each.repeated)
        for changeset in (each.changeset for each in copies if each.changeset):
            name, chain = changeset.origin, topic.chains[changeset.origin]
            applied = receiver.origin_progress(name).applied_revision or NOTHING
            if chain.multi_partition or (is_at_cursor and changeset.revision > applied):
                continue
            if name in begun and begun[name] < changeset.revision and not chain.restart:
                needed.setdefault(name, _LostRevisions(begun[name], NOTHING)).add(changeset)
            else:  # It may have read copies beyond its commit, or may yet read those that are left.
                is_uncertain = True
    for name, revisions in needed.items():
        hole = replace(revisions.as_hole(receiver, lost), may_be_applied=False)
        holes.add(receiver.origin_progress(name).passed, hole)
    if is_uncertain and not needed:
        receiver.add_blind_spot(BlindSpot("copies", lost.at))
    return bool(needed)


def _last_committed_copies(receiver: Receiver, partition: int, offset: int) -> dict[str, int]:
    """By origin, the last revision that it has read before the offset, if that was a copy."""
    progress = receiver.progress
    # A checkpoint, or a truncated commit, may show that it has read further.
    if progress.checkpoint or partition in progress.truncated_at:
        return {}
    if progress.commits.get(partition) != offset:
        return {}
    records = receiver.topic.journal.records(partition, offset - RETRY_WINDOW, offset)
    last = {r.changeset.origin: (r.changeset.revision, r.repeated) for r in records if r.changeset}
    return {name: revision for name, (revision, is_copy) in last.items() if is_copy}


def _by_generation(receiver: Receiver, lost: LostOffsets) -> Iterator[LostOffsets]:
    """Split a loss at each restart of a counter, and let the receiver follow that in between."""
    topic, low = receiver.topic, dict(lost.low)
    has_baseline = receiver.progress.has_position or receiver.open_gaps
    restarts = [
        (chain, run)
        for chain in topic.chains.values()
        if chain.restart and has_baseline  # A restart must not become the baseline.
        for run in topic.runs(chain, lost.low, lost.high)
    ]
    for chain, run in sorted(restarts, key=lambda each: each[1].first.offset):
        if receiver.restarts_at(chain.origin, run):
            before = {run.first.partition: run.first.offset}
            yield replace(lost, low=dict(low), high=before)
            begin_generation(receiver, chain, run)
            low |= before
    yield replace(lost, low=low)


def _record_holes(receiver: Receiver, lost: LostOffsets) -> bool:
    if not receiver.progress.has_position:
        _note_loss_without_commit(receiver, lost)
    above_applied, unread_below_applied = _lost_revisions(receiver, lost)
    for chain, runs in backlogs_before(receiver, lost.high):
        name, origin = chain.origin, receiver.origin_progress(chain.origin)
        found = replay(receiver, chain, runs)
        certain = [hole for hole in found if not hole.uncertainty and not hole.outstanding]
        broken = origin.unacknowledged(certain)
        for hole in broken:
            if hole.cause is Cause.CONFLICT and hole.after < (origin.applied_revision or NOTHING):
                receiver.go_past(name, [hole], lost.at)
        if name in above_applied:
            never = [(h.after, h.through) for h in broken if h.cause is not Cause.INCONSISTENT]
            hole = above_applied[name].as_hole(receiver, lost)
            receiver.add_loss(chain, replace(hole, never_carried=tuple(never)))
        if name in unread_below_applied:
            holes.add(origin.passed, unread_below_applied[name].as_hole(receiver, lost))
    return bool(above_applied or unread_below_applied)


class _LostRevisions(Struct):
    after: int
    through: int
    missing: list[int] = []
    linked: bool = True
    precedes_restart: bool = False

    def add(self, changeset: Changeset) -> None:
        self.after = min(self.after, base_revision(changeset))
        self.through = max(self.through, changeset.revision)
        self.linked &= changeset.previous is not None
        if len(self.missing) < MAX_LISTED:
            self.missing.append(changeset.revision)

    def as_hole(self, receiver: Receiver, lost: LostOffsets) -> Hole:
        seen_at = receiver.progress.commits_read_at if lost.cause is Cause.RESET else None
        missing = tuple(sorted(set(self.missing)))
        return Hole(
            lost.cause,
            self.after,
            self.through,
            lost.at,
            missing,
            may_be_applied=self.linked and not self.precedes_restart,
            commit_seen_at=seen_at,
            precedes_restart=self.precedes_restart,
        )


def _lost_revisions(
    receiver: Receiver, lost: LostOffsets
) -> tuple[dict[str, _LostRevisions], dict[str, _LostRevisions]]:
    """By origin, the lost changesets above its applied revision, and the unread ones below that.

    The latter occur on several partitions, where a later revision may be read before an earlier,
    and before a restart of the counter that a truncation took.
    """
    progress, topic = receiver.progress, receiver.topic
    above_applied: dict[str, _LostRevisions] = {}
    unread_below_applied: dict[str, _LostRevisions] = {}
    retries, is_uncertain = _committed_retries(receiver), False
    for partition, high in lost.high.items():
        for record in topic.journal.records(partition, lost.low[partition], high):
            if (changeset := record.changeset) is None or topic.is_retired(changeset.origin):
                continue
            name, revision = changeset.origin, changeset.revision
            origin, chain = receiver.origin_progress(name), topic.chains[name]
            if origin.applied_revision is None and progress.has_committed:
                _assume_baseline(receiver, chain, lost.at)
            if origin.applied_revision is None:
                continue
            is_old = _precedes_restart(receiver, chain, record.offset)
            is_unread = record.offset >= progress.max_committed.get(partition, 0)
            if revision > origin.applied_revision and not is_old:
                found = above_applied
            elif (
                (chain.multi_partition or is_old)
                and is_unread
                and not record.repeated
                and (name, revision) not in retries
            ):
                if chain.may_hide(revision - 1, revision):  # It may have had an unseen original.
                    is_uncertain = True
                    continue
                found = unread_below_applied
            else:
                continue
            if name not in found:
                found[name] = _LostRevisions(base_revision(changeset), revision)
                found[name].precedes_restart = is_old
            found[name].add(changeset)
    if is_uncertain:
        receiver.add_blind_spot(BlindSpot("unseen", lost.at))
    return above_applied, unread_below_applied


def _precedes_restart(receiver: Receiver, chain: Chain, offset: int) -> bool:
    """Whether the record is of a generation that the receiver's progress has left."""
    generation = receiver.origin_progress(chain.origin).generation
    if chain.restart is None or receiver.checks_order:
        return False
    return any(run.generation < generation and offset <= run.last_offset for run in chain.runs)


def _committed_retries(receiver: Receiver) -> set[tuple[str, int]]:
    """A retry may go to another partition, and be committed there before its original is lost."""
    topic = receiver.topic
    if not any(chain.multi_partition for chain in topic.chains.values()):
        return set()
    return {
        (record.changeset.origin, record.changeset.revision)
        for partition, commit in receiver.progress.max_committed.items()
        for record in topic.journal.records(partition, commit - RETRY_WINDOW, commit)
        if record.repeated and record.changeset
    }


def _assume_baseline(receiver: Receiver, chain: Chain, now: float) -> None:
    """A receiver with a commit is assumed to have the revisions that precede its backlog."""
    if runs := backlog(receiver, chain):
        receiver.go_past(chain.origin, replay(receiver, chain, runs[:1]), now)
        origin = receiver.origin_progress(chain.origin)
        origin.applied_revision, origin.generation = runs[0].base, runs[0].generation


def _note_loss_without_commit(receiver: Receiver, lost: LostOffsets) -> None:
    """With no commit, what it has applied is unknown, so the loss is only a blind spot."""
    journal = receiver.topic.journal
    for gap in receiver.open_gaps:  # An open gap needs a baseline to outlive its records.
        if gap.origin is None or gap.after is None:
            continue
        origin = receiver.origin_progress(gap.origin)
        before = (journal.revisions_before(p, high) for p, high in lost.high.items())
        lost_revisions = [each[gap.origin] for each in before if gap.origin in each]
        if origin.applied_revision is None and lost_revisions:
            origin.applied_revision = min(gap.after, max(lost_revisions))
    if any(journal.count(p, lost.low[p], high) > 0 for p, high in lost.high.items()):
        receiver.add_blind_spot(BlindSpot("uncommitted", lost.at))
