"""What a ledger knows at one moment. It shares nothing that changes, so any thread may read it."""

from copy import copy

from msgspec import Struct
from msgspec.structs import replace

from exporter.core.control.stops import AuditEntry, StopState
from exporter.core.gaps.book import GapBook
from exporter.core.log.chain import Chain, Restart
from exporter.core.log.counters import Counters
from exporter.core.log.instances import SenderInstance, Sent
from exporter.core.log.journal import PartitionLog
from exporter.core.log.ranges import RevisionRange
from exporter.core.log.topic import Identity
from exporter.core.progress import queue
from exporter.core.progress.out_of_range import offsets_at_risk
from exporter.core.progress.queue import QueueSize, SuspectRecord
from exporter.core.progress.receiver import OriginProgress, Receiver
from exporter.core.progress.retirement import has_ended
from exporter.core.progress.statistics import Latency, Reports
from exporter.model.events import OffsetPoll, Problem, SourceFailed, TailPlan
from exporter.model.gaps import BlindSpot, Cause, Finding, Gap, LostRange
from exporter.model.records import Offsets
from exporter.model.settings import ReceiverSettings, StreamSettings
from tlsync import NOTHING


class ChainSnapshot(Struct, frozen=True):
    origin: str
    highest: int
    legacy: bool
    partition: int | None
    multi_partition: bool
    unobserved_through: int | None  # Its revisions from the very first up to here are unobserved.
    restart: Restart | None


class InstanceSnapshot(Struct, frozen=True):
    heard_at: float
    has_ended: bool
    latest: Sent | None
    confirmed: Sent | None


class OriginSnapshot(Struct, frozen=True):
    applied_revision: int | None
    verified_revision: int
    checkpoint: int | None
    is_checkpoint_lagging: bool
    acknowledged: list[RevisionRange]


class ReceiverSnapshot(Struct, frozen=True):
    """Most fields are copies of those in `Progress`, which explains them."""

    settings: ReceiverSettings
    is_current: bool  # The journal and its cursor describe the log as it is now.
    is_cursor_waiting: bool
    checks_order: bool
    checks_every_link: bool
    may_skip_to_end: bool
    cursor: Offsets
    commits: Offsets
    commits_read_at: float
    has_committed: bool
    has_subscribed: bool
    awaits_baseline: bool  # The tail has yet to read up to its first commit.
    is_commit_truncated: bool
    out_of_range: Offsets  # Where it must be moved, or it may skip its queue.
    members: int | None
    group_problem: Problem | None
    checkpoint_read_at: float | None
    checkpoint_reconciled_at: float
    checkpoint_problem: Problem | None
    origins: dict[str, OriginSnapshot]
    queue: QueueSize
    queue_starts: Offsets
    waiting_since: dict[int, float]
    stalled_partitions: list[int]
    suspect_records: list[SuspectRecord]
    moved_at: float
    unblocked_at: float
    rewinds: int
    latency: Latency
    reports: Reports
    findings: list[Finding]
    blind_spots: list[BlindSpot]
    passed_blind_spots: list[BlindSpot]  # Those of `blind_spots` that are behind its cursor.
    uncertain_losses: list[BlindSpot]  # Those of `blind_spots` that are unidentified losses.
    lost_ranges: list[LostRange]
    has_read_past_loss: bool
    has_copies_to_apply: bool  # Its gap is repaired, but it does not have the records yet.
    gaps: list[Gap]
    ended_gaps: list[Gap]
    gap_totals: dict[Cause, int]
    stops: StopState


class LedgerSnapshot(Struct, frozen=True):
    settings: StreamSettings
    identity: Identity
    tail_plan: TailPlan | None
    poll: OffsetPoll | None  # The latest that succeeded.
    source_failure: SourceFailed | None  # Since that poll.
    tail_problem: Problem | None
    answered_at: float  # When the source last answered in full, or else when the ledger started.
    caught_up_at: float
    logs: dict[int, PartitionLog]
    chains: dict[str, ChainSnapshot]
    instances: dict[str, InstanceSnapshot]
    too_many_origins: bool
    counters: Counters
    sender_revisions: dict[str, int] | None
    sender_read_at: float  # When those were read. 0 if they never were.
    sender_problem: Problem | None
    receivers: dict[str, ReceiverSnapshot]
    blind_spots_seen: dict[str, tuple[float, float]]
    held_until: float
    audit_log: list[AuditEntry]

    @property
    def problem(self) -> Problem | None:
        return self.source_failure.problem if self.source_failure else self.tail_problem

    @property
    def is_topic_missing(self) -> bool:
        return self.source_failure is not None and self.source_failure.topic_missing

    @property
    def leaderless(self) -> list[int]:
        return self.poll.leaderless if self.poll else []

    @property
    def complete_at(self) -> float:
        """As `caught_up_at`, including all that open transactions hid at this time."""
        return min([self.caught_up_at, *(log.to_high_watermark.at for log in self.logs.values())])

    def first_seen_at(self, spot: BlindSpot) -> float:
        return self.blind_spots_seen.get(spot.key, (spot.since,))[0]


def snapshot_chain(chain: Chain) -> ChainSnapshot:
    first = chain.unobserved_revisions[:1]
    through = first[0].through if first and first[0].after == NOTHING else None
    return ChainSnapshot(
        chain.origin,
        chain.highest,
        chain.legacy,
        chain.partition,
        chain.multi_partition,
        through,
        chain.restart,
    )


def snapshot_instance(name: str, instance: SenderInstance) -> InstanceSnapshot:
    ended = has_ended(name, instance)
    return InstanceSnapshot(instance.heard_at, ended, instance.latest, instance.confirmed)


def snapshot_receiver(
    receiver: Receiver,
    is_current: bool,
    findings: list[Finding],
    blind_spots: list[BlindSpot],
    book: GapBook,
    stops: StopState,
) -> ReceiverSnapshot:
    progress, stalled = receiver.progress, queue.stalled_partitions(receiver)
    names = dict.fromkeys([*progress.origins, *receiver.topic.chains])
    return ReceiverSnapshot(
        settings=receiver.settings,
        is_current=is_current,
        is_cursor_waiting=receiver.is_cursor_waiting,
        checks_order=receiver.checks_order,
        checks_every_link=receiver.checks_every_link,
        may_skip_to_end=receiver.may_skip_to_end,
        cursor=dict(progress.cursor),
        commits=dict(progress.commits),
        commits_read_at=progress.commits_read_at,
        has_committed=progress.has_committed,
        has_subscribed=progress.has_subscribed,
        awaits_baseline=bool(progress.baseline_commit),
        is_commit_truncated=bool(progress.truncated_at),
        out_of_range=offsets_at_risk(receiver),
        members=progress.members,
        group_problem=progress.group_problem,
        checkpoint_read_at=progress.checkpoint.ended if progress.checkpoint else None,
        checkpoint_reconciled_at=progress.checkpoint_reconciled_at,
        checkpoint_problem=progress.checkpoint_problem,
        origins={name: _snapshot_origin(receiver, name) for name in names},
        queue=queue.measure(receiver),
        queue_starts={p: queue.queue_start(receiver, p) for p in receiver.topic.logs},
        waiting_since=dict(progress.waiting_since),
        stalled_partitions=stalled,
        suspect_records=queue.suspect_records(receiver, stalled),
        moved_at=progress.moved_at,
        unblocked_at=progress.unblocked_at,
        rewinds=progress.rewinds,
        latency=replace(progress.latency, counts=list(progress.latency.counts)),
        reports=copy(progress.reports),
        findings=findings,
        blind_spots=blind_spots,
        passed_blind_spots=list(progress.blind_spots),
        uncertain_losses=[
            BlindSpot(loss.uncertainty, loss.noticed_at)
            for loss in progress.unidentified_losses
            if loss.uncertainty
        ],
        lost_ranges=list(progress.lost_ranges),
        has_read_past_loss=bool(progress.read_past_loss),
        has_copies_to_apply=any(
            progress.cursor.get(p, 0) < n for p, n in progress.copies_end.items()
        ),
        gaps=[copy(gap) for gap in book.open],
        ended_gaps=book.ended,
        gap_totals=dict(book.totals),
        stops=copy(stops),
    )


def _snapshot_origin(receiver: Receiver, name: str) -> OriginSnapshot:
    progress = receiver.progress
    # Not `origin_progress`, which would add the origin: taking a snapshot changes nothing.
    origin = progress.origins.get(name) or OriginProgress(
        receiver.revision_in(progress.reconciled_checkpoint, name)
    )
    return OriginSnapshot(
        origin.applied_revision,
        origin.verified_revision,
        checkpoint=receiver.revision_in(progress.checkpoint, name),
        is_checkpoint_lagging=origin.checkpoint_lag is not None,
        acknowledged=list(origin.acknowledged),
    )
