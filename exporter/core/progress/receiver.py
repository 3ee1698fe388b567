"""What is known of one receiver.

Its *cursor* is the offset that it goes on from in each partition: its commit, or the log start
where that is higher. Its *backlog* is all that the topic holds from there. Everything behind the
cursor is reduced to an `OriginProgress` for each origin.
"""

from enum import IntEnum

from msgspec import Struct, field
from msgspec.structs import replace

from exporter.core.log import ranges
from exporter.core.log.chain import Chain, Restart, Run
from exporter.core.log.ranges import RevisionRange
from exporter.core.log.topic import Topic
from exporter.core.progress import holes
from exporter.core.progress.holes import MAX_HOLES
from exporter.core.progress.statistics import Latency, Reports
from exporter.model.events import ANY_ORIGIN, Checkpoint, GroupOffsets, Member, Problem, QueueHead
from exporter.model.gaps import BlindSpot, Cause, Gap, Hole, LostRange
from exporter.model.losses import LostContents, MissingRows
from exporter.model.records import Offsets
from exporter.model.settings import KAFKA, ReceiverSettings, StreamSettings
from tlsync import NOTHING


class Committer(IntEnum):
    """Who made a commit. Of several commits, the highest counts."""

    PERSON = 0  # It shows nothing of what the receiver has read.
    RECEIVER = 1  # The receiver has read that far.
    MEMBER = 2  # It surely has. If it checks order, that disproves an earlier loss.


class Acknowledgement(Struct, frozen=True):
    after: int
    through: int
    at: float


class OriginProgress(Struct):
    applied_revision: int | None = None  # None: not known. NOTHING: it has applied none.
    verified_revision: int = NOTHING  # It came this far while checking every link, so lacks none.
    generation: int = 0  # Of the chain, to which these revisions belong.
    outstanding: list[Hole] = []  # These left its backlog before it had applied them.
    passed: list[Hole] = []  # It went on without these.
    acknowledged: list[RevisionRange] = []  # Losses that a person has acknowledged.
    acknowledgements: list[Acknowledgement] = []  # With their times, which conflicts need.
    checkpoint_lag: tuple[int, float] | None = None  # A revision its checkpoint lacks, since when.
    # For a chain on several partitions: copies of outstanding revisions in its backlog, and how
    # far the journal has been searched for them.
    resent: list[RevisionRange] = []
    searched_to: Offsets | None = None

    def add_outstanding(self, hole: Hole) -> None:
        certain = replace(hole, outstanding=True, uncertainty=None, revealed_by=None)
        holes.add(self.outstanding, certain)
        self.searched_to = None

    def begin_generation(self, run: Run) -> None:
        """Follow a restarted counter. What it lacked by then can no longer be sent again."""
        lacking = self.unacknowledged([*self.passed, *self.outstanding])
        self.passed, self.outstanding = [], []
        for hole in lacking:
            holes.add(self.passed, replace(hole, precedes_restart=True, may_be_applied=False))
        self.generation, self.checkpoint_lag = run.generation, None
        # An acknowledgement from before the restart was of the old revisions.
        since = [each for each in self.acknowledgements if each.at >= run.first.seen_at]
        self.acknowledged = [
            each
            for each in self.acknowledged
            if any(new.after < each.through and each.after < new.through for new in since)
        ]
        self.applied_revision = self.verified_revision = NOTHING

    def give_up_lost(self, restart: Restart) -> None:
        """A restarted counter uses the lost revisions again, and does not bring them back."""
        for hole in list(self.outstanding):
            is_old = hole.noticed_at <= restart.first.seen_at or hole.after < restart.reuses_through
            if hole.is_removed and is_old:
                self.outstanding.remove(hole)
                holes.add(self.passed, replace(hole, precedes_restart=True, may_be_applied=False))

    def acknowledge(self, after: int, through: int, now: float) -> None:
        ranges.add(self.acknowledged, RevisionRange(after, through))
        latest = self.acknowledgements[1 - MAX_HOLES :]
        self.acknowledgements = [*latest, Acknowledgement(after, through, now)]

    def take_new_use(self, run: Run) -> None:
        """It applies a conflict's new changesets, and never had the old ones."""
        taken = Acknowledgement(run.base, run.reuses_through or run.highest, run.first.seen_at)
        if not any(e.at == taken.at and e.after <= taken.after for e in self.acknowledgements):
            self.acknowledgements = [*self.acknowledgements[1 - MAX_HOLES :], taken]

    def unacknowledged(self, found: list[Hole]) -> list[Hole]:
        """What is left of these holes without the ranges that a person has acknowledged."""
        left = []
        for hole in found:
            rest = [RevisionRange(hole.after, hole.through)]
            for each in self._acknowledged_for(hole):
                ranges.remove(rest, each.after, each.through)
            if rest:
                left.append(replace(hole, after=rest[0].after, through=rest[-1].through))
        return left

    def _acknowledged_for(self, hole: Hole) -> list[RevisionRange] | list[Acknowledgement]:
        """A conflict reuses revisions, so only an acknowledgement made after it was seen counts."""
        if hole.cause is not Cause.CONFLICT or hole.revealed_by is None:
            return self.acknowledged
        return [each for each in self.acknowledgements if each.at >= hole.revealed_by.seen_at]


class UnidentifiedLoss(Struct):
    """Uncommitted records that are gone, and whose revisions are not known."""

    cause: Cause
    noticed_at: float
    resume_offsets: Offsets  # Where the receiver goes on from, without the records.
    records: int
    uncertainty: str | None  # A blind spot's reason, such as "unseen". None: the loss is certain.
    last_revisions: dict[str, int] = {}  # By origin: its last revision before the loss.
    explained_origins: set[str] = set()  # It is known what these lost, if anything.
    # The links of these origins prove no loss: they have no baseline, or were compacted.
    origins_without_baseline: set[str] = set()
    legacy_origins: set[str] = set()  # These went on with legacy messages, which have no link.
    # It is uncertain only because the gap of the known revisions already reports this loss.
    reopens_if_disproved: bool = False
    is_caught_up: bool = False  # The tail has read all that was sent before it, on any partition.
    passed: bool = False
    acknowledged: bool = False  # This covers whatever revisions it turns out to have held.
    commit_seen_at: float | None = None


class Progress(Struct):
    cursor: Offsets = {}
    commits: Offsets = {}
    baseline_commit: Offsets = {}  # Its first commit seen, until the tail has read up to there.
    max_committed: Offsets = {}  # Stays where it is after a rewind.
    truncated_at: Offsets = {}  # Where the log was truncated, if that is below its commit.
    # The partitions at risk (see out_of_range.py), with when members will have begun to read each.
    out_of_range: dict[int, float] = {}
    cursor_at_expiry: Offsets = {}  # Where a commit has vanished, and the cursor has gone back.
    commits_read_at: float = 0
    commits_moved_at: float = 0  # The poll that first showed a commit which the cursor is behind.
    has_committed: bool = False
    members: int | None = None
    group_problem: Problem | None = None
    has_subscribed: bool = False  # Its group has been seen with members.
    # The log ends when it was first seen, where it had no commit. It may have begun there.
    first_seen_ends: Offsets = {}
    committer: Committer = Committer.PERSON  # Of the commits that the cursor has yet to follow.
    announced_moves: Offsets = {}  # Commits that a person has said they are about to make.

    checkpoint: Checkpoint | None = None  # The latest that was read.
    pending_checkpoint: Checkpoint | None = None  # The one being checked against the topic.
    reconciled_checkpoint: Checkpoint | None = None  # The last that has been checked.
    checkpoint_problem: Problem | None = None
    first_seen_at: float | None = None  # In this run of the sidecar.

    origins: dict[str, OriginProgress] = {}
    unidentified_losses: list[UnidentifiedLoss] = []
    lost_ranges: list[LostRange] = []  # Oldest first, until it has no hole left. For the vault.
    lost_contents: LostContents | None = None  # Of those, less what a person has acknowledged.
    missing_rows: list[MissingRows] = []
    read_past_loss: set[int] = set()  # The partitions where it may have gone on after those.
    copies_end: Offsets = {}  # Of a replay that has repaired a loss with no revisions.
    blind_spots: list[BlindSpot] = []  # Those behind its cursor that nothing has decided.

    waiting_since: dict[int, float] = {}  # By partition: records have waited with no progress.
    moved_at: float = 0  # When its commit or checkpoint last moved.
    # When it was resumed, repaired or set past an acknowledged gap. 0 once it has gone on.
    unblocked_at: float = 0
    rewinds: int = 0
    latency: Latency = field(default_factory=Latency)
    reports: Reports = field(default_factory=Reports)

    @property
    def checkpoint_reconciled_at(self) -> float:
        return self.reconciled_checkpoint.began if self.reconciled_checkpoint else 0

    @property
    def has_position(self) -> bool:
        """Whether a commit or a checkpoint has shown where it stands."""
        return self.has_committed or self.checkpoint is not None

    def note_read_on(self, partition: int) -> None:
        if any(each.partition == partition for each in self.lost_ranges):
            self.read_past_loss.add(partition)

    def forget_lost_ranges(self) -> None:
        self.lost_ranges, self.lost_contents, self.read_past_loss = [], None, set()

    def forget_offsets(self) -> None:
        self.cursor, self.commits, self.baseline_commit, self.max_committed = {}, {}, {}, {}
        self.truncated_at, self.waiting_since, self.announced_moves = {}, {}, {}
        self.first_seen_ends, self.copies_end, self.out_of_range = {}, {}, {}
        self.cursor_at_expiry = {}
        for origin in self.origins.values():
            origin.searched_to = None


class Receiver(Struct):
    """A receiver's saved progress, with all that is needed to update it."""

    stream: StreamSettings
    settings: ReceiverSettings
    progress: Progress
    topic: Topic
    open_gaps: list[Gap]  # The list of its GapBook. Only core/gaps changes it.
    is_cursor_waiting: bool = False  # For the tail or a checkpoint. Meanwhile no gap opens.
    awaits_link: bool = False  # The link that identifies a loss is not confirmed yet.
    disproved: list[tuple[str, Hole]] = []  # By origin: holes that it turned out not to have.
    unread_partitions: set[int] = set()  # Where the tail has yet to read back to its commit.
    heads: dict[int, QueueHead] = {}  # Only on a topic that is not tailed.
    polled: GroupOffsets = GroupOffsets()  # By the latest poll, which may not be recorded yet.
    owners: dict[int, Member] | None = None  # Of its partitions, by the last recorded poll.

    @property
    def checks_order(self) -> bool:
        configured = self.settings.checks_order
        return self.progress.reports.is_guarded if configured is None else configured

    @property
    def checks_every_link(self) -> bool:
        """Whether it would halt at any loss, so that its going on shows that there was none."""
        is_linked = self.stream.chained and not any(c.legacy for c in self.topic.chains.values())
        return self.checks_order and is_linked

    @property
    def may_skip_to_end(self) -> bool:
        """Whether it could go on unnoticed from the log's end, if it had no offset in the log."""
        is_group = self.stream.source == KAFKA
        return is_group and self.settings.resets_to_latest and not self.checks_every_link

    @property
    def has_cursor(self) -> bool:
        return self.progress.cursor.keys() == self.topic.logs.keys()

    def origin_progress(self, name: str) -> OriginProgress:
        """Its progress on an origin. One that is new is added, and begins at the checkpoint."""
        origins = self.progress.origins
        if name not in origins:
            revision = self.revision_in(self.progress.reconciled_checkpoint, name)
            origins[name] = OriginProgress(revision)
        return origins[name]

    def effective_commit(self, partition: int) -> int | None:
        """Its commit, or where the log was truncated if that is lower."""
        return self.progress.truncated_at.get(partition, self.progress.commits.get(partition))

    def was_polled_before(self, time: float) -> bool:
        """Whether its group was read so shortly before this time that little was missed."""
        return time - self.progress.commits_read_at <= self.stream.stale_after

    def possible_start(self, partition: int) -> int:
        """The offset that it may have begun at, rather than at the log start.

        A group with no commit at all is expected to read everything.
        """
        return self.progress.first_seen_ends.get(partition, 0) if self.progress.commits else 0

    def restarts_at(self, origin: str, run: Run) -> bool:
        """Whether it follows a restarted counter here. One that checks order refuses to."""
        return not self.checks_order and run.generation > self.origin_progress(origin).generation

    def is_before_restart(self, chain: Chain) -> bool:
        """Whether its applied revision is of an old counter, whose restart it will follow."""
        generation = self.origin_progress(chain.origin).generation
        return generation < chain.generation and not self.checks_order

    def revision_in(self, checkpoint: Checkpoint | None, origin: str) -> int | None:
        if checkpoint is None:
            return None
        if ANY_ORIGIN in checkpoint.revisions:
            revision = checkpoint.revisions[ANY_ORIGIN] if len(self.topic.chains) == 1 else None
        else:
            revision = checkpoint.revisions.get(origin, None if checkpoint.partial else NOTHING)
        has_applied = checkpoint.receiver is not None and revision != NOTHING
        return None if has_applied and self._is_ambiguous(origin) else revision

    def end_of_wait(self, since: float, seconds: float) -> float:
        """A wait begins again with each start, as only the wall clock says how long that took."""
        return max(since, self.progress.first_seen_at or 0) + seconds if seconds else since

    def awaits_first_checkpoint(self, now: float) -> bool:
        """The first checkpoint is awaited for the grace. After that, the commit is the baseline."""
        progress = self.progress
        if progress.reconciled_checkpoint or progress.checkpoint_problem:
            return False
        is_expected = self.settings.has_checkpoint or progress.checkpoint is not None
        return is_expected and now - (progress.first_seen_at or now) < self.settings.grace

    def awaits_checkpoint(self, since: float, now: float) -> bool:
        """Whether a checkpoint read after `since` is still to come.

        A database is awaited however long it is away. Reports end with their receiver, so they are
        awaited only for the grace.
        """
        progress = self.progress
        if progress.reconciled_checkpoint and progress.checkpoint_reconciled_at >= since:
            return False
        if self.settings.has_checkpoint:
            return True
        waited = now - max(since, progress.first_seen_at or now)
        return progress.checkpoint is not None and waited < self.settings.grace

    def _is_ambiguous(self, name: str) -> bool:
        """After a restart, its checkpoint may be its last revision or its highest."""
        chain, origin = self.topic.chains.get(name), self.progress.origins.get(name)
        if not chain or not (chain.restart and chain.restart.is_checked) or self.checks_order:
            return False
        is_current = origin is not None and origin.generation == chain.generation
        applied = origin.applied_revision if origin and is_current else None
        return applied is None or applied < chain.restart.reuses_through

    def add_blind_spot(self, spot: BlindSpot) -> None:
        self.progress.blind_spots = [*self.progress.blind_spots[1 - MAX_HOLES :], spot]

    def add_loss(self, chain: Chain, hole: Hole) -> None:
        """Record revisions that have left its backlog."""
        origin = self.origin_progress(chain.origin)
        if not self.checks_order or chain.legacy:
            # It checks no links, so having these would not show that it has earlier losses.
            # An entry just above each earlier hole keeps a checkpoint from proving that one.
            above = ((each.through, each.through + 1) for each in origin.outstanding)
            hole = replace(hole, never_carried=(*hole.never_carried, *above))
        origin.add_outstanding(hole)

    def go_past(self, origin: str, found: list[Hole], now: float) -> None:
        """Record that it went on without these holes."""
        for hole in found:
            # A hole that is dated ahead waits for a checkpoint that trails, which is now too late.
            reason = hole.uncertainty or ("raced" if hole.noticed_at > now else None)
            if reason is None:
                holes.add(self.origin_progress(origin).passed, hole)
            elif hole.cause is Cause.CONFLICT:  # Having its revisions would not decide it.
                self.add_blind_spot(BlindSpot(reason, now))
            else:
                self.add_blind_spot(BlindSpot(reason, now, origin, hole.after, hole.through))
