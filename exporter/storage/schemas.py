"""How the core is stored. The types of the same names in core/ and model/ explain the fields."""

from exporter.core.control.control import Control
from exporter.core.gaps.book import GapBook
from exporter.core.log.journal import Block
from exporter.core.log.topic import TopicState
from exporter.core.progress.receiver import Progress
from exporter.core.state import StreamState
from exporter.storage import upgrades
from exporter.storage.parts import Part, Stored, StoredTuple
from tlsync.report import Report

Offsets = dict[int, int]


class StoredStreamState(Stored):
    gaps_opened: int
    blind_spots_seen: dict[str, tuple[float, float]]
    bootstrap: str
    is_tailed: bool
    is_discovered: bool
    discovered_receivers: set[str]


class StoredLocation(Stored):
    partition: int
    offset: int
    revision: int
    previous: int | None
    seen_at: float


class StoredRevisionRange(StoredTuple):
    after: int
    through: int
    first: StoredLocation | None


class StoredIdentity(Stored):
    cluster_id: str | None
    topic_id: str | None
    topic: str | None
    generation: int
    reads_new_partitions_whole: bool


class StoredInvalidRecord(Stored):
    reason: str
    partition: int
    offset: int
    at: float


class StoredCounters(Stored):
    changesets: int
    bytes: int
    duplicates: int
    conflicts: int
    unchecked: int
    invalid: dict[str, int]
    last_invalid: StoredInvalidRecord | None
    operations: dict[tuple[str, str], tuple[int, int]]
    received_at: float | None
    arrived_at: float | None
    blind_spots: int
    reconnects: int


class StoredCatchUp(Stored):
    at: float
    target: tuple[float, int] | None


class StoredPartitionLog(Stored):
    journal_start: int
    journal_end: int
    start: int
    end: int
    count: int
    bytes: int
    revisions: dict[str, int]
    unseen: list[tuple[int, int]]
    truncations: int
    grew_at: float
    unstable: int
    unstable_since: float | None
    to_end: StoredCatchUp
    to_high_watermark: StoredCatchUp
    known_end: tuple[int, int] | None


class StoredRun(Stored):
    first: StoredLocation
    last_offset: int
    highest: int
    linked: bool
    reuses_through: int | None
    generation: int
    is_restart: bool


class StoredTimeRange(StoredTuple):
    through: int
    latest_ms: int


class StoredRestart(Stored):
    first: StoredLocation
    reuses_through: int
    is_checked: bool


class StoredChain(Stored):
    origin: str
    lowest: int
    highest: int
    commit_times: list[StoredTimeRange]
    first_hash: int | None
    generation: int
    restart: StoredRestart | None
    legacy: bool
    partition: int | None
    multi_partition: bool
    runs: list[StoredRun]
    runs_start: int
    carried: list[StoredRevisionRange]
    joined_through: int
    joined_at: float
    unobserved_revisions: list[StoredRevisionRange]
    unobserved_before_restart: list[StoredRevisionRange]
    unobserved_after: dict[int, int]
    was_truncated: bool


class StoredUnobservedOffset(Stored):
    offset: int
    reason: str
    at: float


class StoredSent(Stored):
    at: float
    revisions: dict[str, int]
    partitions: dict[str, int]
    through_ms: int | None
    is_final: bool
    stalled_seconds: float


class StoredSenderInstance(Stored):
    heard_at: float
    is_silent: bool
    began_at: float | None
    latest: StoredSent | None
    pending: StoredSent | None
    awaited_since: float | None
    confirmed: StoredSent | None
    watched_since: float | None
    earlier: dict[str, int]
    replaced: dict[str, list[StoredRevisionRange]]


class StoredTopicState(Stored):
    identity: StoredIdentity
    counters: StoredCounters
    logs: dict[int, StoredPartitionLog]
    chains: dict[str, StoredChain]
    unobserved: dict[int, StoredUnobservedOffset]
    partitions: int
    compacted: bool | None
    too_many_origins: bool
    instances: dict[str, StoredSenderInstance]
    baseline_at: float


class StoredHole(Stored):
    cause: str
    after: int
    through: int
    noticed_at: float
    missing: tuple[int, ...]
    may_be_applied: bool
    never_carried: tuple[tuple[int, int], ...]
    outstanding: bool
    uncertainty: str | None
    revealed_by: StoredLocation | None
    commit_seen_at: float | None
    reapplied_through: int | None
    precedes_restart: bool


class StoredAcknowledgement(Stored):
    after: int
    through: int
    at: float


class StoredOriginProgress(Stored):
    applied_revision: int | None
    verified_revision: int
    generation: int
    outstanding: list[StoredHole]
    passed: list[StoredHole]
    acknowledged: list[StoredRevisionRange]
    acknowledgements: list[StoredAcknowledgement]
    checkpoint_lag: tuple[int, float] | None
    resent: list[StoredRevisionRange]
    searched_to: Offsets | None


class StoredUnidentifiedLoss(Stored):
    cause: str
    noticed_at: float
    resume_offsets: Offsets
    records: int
    uncertainty: str | None
    last_revisions: dict[str, int]
    explained_origins: set[str]
    origins_without_baseline: set[str]
    legacy_origins: set[str]
    reopens_if_disproved: bool
    is_caught_up: bool
    passed: bool
    acknowledged: bool
    commit_seen_at: float | None


class StoredRecordId(Stored):
    offset: int
    time_ms: int


class StoredLostRange(Stored):
    partition: int
    first: StoredRecordId | None
    last: StoredRecordId | None
    why_more_may_be_lost: str | None


class StoredOffsetRange(Stored):
    partition: int
    first: int
    last: int


class StoredSourcePoint(Stored):
    time_ms: int
    position: str | None


class StoredLostContents(Stored):
    offsets: list[StoredOffsetRange]
    unread: int
    row_counts: dict[str, int]
    earliest: StoredSourcePoint | None
    latest: StoredSourcePoint | None
    transactions: list[str]


class StoredMissingRows(Stored):
    transaction: str | None
    table: str
    count: int
    source_ms: int | None
    sent_ms: int


class StoredBlindSpot(Stored):
    reason: str
    since: float
    origin: str | None
    after: int | None
    through: int | None


class StoredProblem(Stored):
    message: str
    retryable: bool


class StoredCheckpoint(Stored):
    receiver: str | None
    began: float
    ended: float
    revisions: dict[str, int]
    problem: StoredProblem | None
    partial: bool


class StoredLatency(Stored):
    counts: list[int]
    seconds: float
    skewed: int


class StoredInstance(Stored):
    report: Report  # As it was posted. That format is released, and refuses unknown fields too.
    at: float
    position_hash: int | None
    moved_at: float


class StoredReports(Stored):
    instances: dict[str, StoredInstance]
    counts: dict[str, float]
    stage_seconds: dict[str, float]
    contenders: tuple[str, str] | None
    contended_at: float


class StoredProgress(Stored):
    cursor: Offsets
    commits: Offsets
    baseline_commit: Offsets
    max_committed: Offsets
    truncated_at: Offsets
    out_of_range: dict[int, float]
    cursor_at_expiry: Offsets
    commits_read_at: float
    commits_moved_at: float
    has_committed: bool
    members: int | None
    group_problem: StoredProblem | None
    has_subscribed: bool
    first_seen_ends: Offsets
    committer: int
    announced_moves: Offsets
    checkpoint: StoredCheckpoint | None
    pending_checkpoint: StoredCheckpoint | None
    reconciled_checkpoint: StoredCheckpoint | None
    checkpoint_problem: StoredProblem | None
    first_seen_at: float | None
    origins: dict[str, StoredOriginProgress]
    unidentified_losses: list[StoredUnidentifiedLoss]
    lost_ranges: list[StoredLostRange]
    lost_contents: StoredLostContents | None
    missing_rows: list[StoredMissingRows]
    read_past_loss: set[int]
    copies_end: Offsets
    blind_spots: list[StoredBlindSpot]
    waiting_since: dict[int, float]
    moved_at: float
    unblocked_at: float
    rewinds: int
    latency: StoredLatency
    reports: StoredReports


class StoredGap(Stored):
    id: str
    origin: str | None
    cause: str
    state: str
    opened_at: float
    after: int | None
    through: int | None
    missing: list[int]
    records: int | None
    revealed_by: StoredLocation | None
    blocked_by: StoredLocation | None
    first_copy: StoredLocation | None
    commit_seen_at: float | None
    overridden: bool
    ended_at: float | None
    skips_copies: bool
    lost: StoredLostContents | None


class StoredGapBook(Stored):
    open: list[StoredGap]
    ended: list[StoredGap]
    totals: dict[str, int]


class StoredAuditEntry(Stored):
    action: str
    who: str
    at: float
    reason: str
    receiver: str | None
    gap_ids: tuple[str, ...]
    hold_seconds: float | None
    moves: tuple[tuple[int, int], ...]


class StoredBrakeState(Stored):
    wanted: bool
    done_at: float | None
    error: str | None
    is_ours: bool | None


class StoredStopState(Stored):
    active: StoredAuditEntry | None
    brakes: dict[str, StoredBrakeState]
    unready: dict[str, str]
    overrun_at: float | None
    obeyed_at: float | None
    total: int
    brake_failures: int


class StoredControl(Stored):
    stops: dict[str, StoredStopState]
    held_until: float
    audit_log: list[StoredAuditEntry]


class StoredRecords(StoredTuple):
    offsets: list[int]
    times_ms: list[int]
    sizes: list[int]
    origins: list[str | None]
    revisions: list[int]
    previous: list[int | None]
    commit_times_ms: list[int | None]
    faults: list[str | None]
    repeated: list[bool]
    source_times_ms: list[int | None]
    are_changes: list[bool]
    position_hashes: list[int | None]
    row_counts: list[dict[str, int] | None]
    source_positions: list[str | None]


class StoredBlock(StoredTuple):
    first: int
    count_before: int
    bytes_before: int
    revisions_before: dict[str, int]
    records: StoredRecords


# Each is named after its field of LedgerState.
LEDGER_PARTS = (
    Part("stream", StoredStreamState, StreamState),
    Part("log", StoredTopicState, TopicState, (upgrades.log_2, upgrades.log_3)),
    Part(
        "progress",
        dict[str, StoredProgress],
        dict[str, Progress],
        (
            upgrades.progress_2,
            upgrades.progress_3,
            upgrades.progress_4,
            upgrades.progress_5,
            upgrades.progress_6,
            upgrades.progress_7,
        ),
    ),
    Part("gaps", dict[str, StoredGapBook], dict[str, GapBook], (upgrades.gaps_2, upgrades.gaps_3)),
    Part("control", StoredControl, Control),
)
# Blocks have no version of their own: changing them needs a new format of the file.
BLOCK = Part("the journal", StoredBlock, Block)
