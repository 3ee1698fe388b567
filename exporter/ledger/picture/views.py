"""The immutable picture that metrics, routes and brakes read. As JSON, it is /api/v1/status.

Origins and revisions are strings, since they may exceed 2^53. What is unknown is None.
"""

from enum import StrEnum

from msgspec import Struct

from exporter.ledger.changes.changes import ChangesView
from exporter.ledger.completeness.views import Completeness
from exporter.ledger.datastreams.socket_state import PositionView, SocketView
from exporter.ledger.events import Layout, Member, Problem
from exporter.ledger.judging.findings import GapState
from exporter.ledger.judging.holes import Cause
from exporter.ledger.judging.latency import Latency
from exporter.ledger.judging.queue import Queue
from exporter.ledger.judging.stops import Act, Brake, Enforcement
from exporter.ledger.log.counters import Invalid
from exporter.ledger.merges.views import JobView
from exporter.ledger.prevention.pace import Outlook
from exporter.ledger.prevention.risks import Checkup
from tlsync.report import Accepted


class State(StrEnum):
    STOPPED = "stopped"
    GAP = "gap"
    WAITING = "waiting"
    ABSENT = "absent"
    STALLED = "stalled"
    UNKNOWN = "unknown"
    LAGGING = "lagging"
    OK = "ok"


class PlaceView(Struct, frozen=True):
    partition: int
    offset: int
    revision: str
    previous: str | None


class GapView(Struct, frozen=True):
    id: str
    stream: str
    receiver: str
    origin: str | None
    cause: Cause
    state: GapState
    after: str | None
    through: str | None
    missing: list[str] | None
    records: int | None  # How many went, where their revisions are not known.
    revealed_by: PlaceView | None
    blocked_by: PlaceView | None
    resent_at: PlaceView | None
    commit_seen_at: float | None
    overridden: bool
    opened_at: float
    ended_at: float | None
    summary: str = ""
    repair: str = ""


class BlindSpotView(Struct, frozen=True):
    receiver: str
    reason: str
    since: float
    origin: str | None
    after: str | None
    through: str | None
    summary: str


class StopView(Struct, frozen=True):
    who: str
    at: float
    reason: str
    enforcement: Enforcement
    overrun_at: float | None  # When it was last seen to commit in spite of the stop.


class DeadLetterKind(Struct, frozen=True):
    origin_topic: str
    error: str
    count: int


class DeadLetters(Struct, frozen=True):
    topic: str
    total: int
    held: int | None
    last_at: float | None
    kinds: list[DeadLetterKind]


class ReportView(Struct, frozen=True):
    """Totals are over all instances so far; the queue is of those that still report."""

    at: float
    instances: int
    queue_depth: int | None
    queue_oldest_at: float | None
    counts: dict[str, float]
    stage_seconds: dict[str, float]


class Step(Struct, frozen=True):
    title: str
    detail: str
    commands: list[str] = []
    done: bool = False


class Move(Struct, frozen=True):
    partition: int
    from_offset: int | None
    to_offset: int


class Recovery(Struct, frozen=True):
    bootstrap: str
    cluster_id: str | None
    topic: str
    topic_id: str | None
    group: str
    gaps: list[str]
    steps: list[Step]
    moves: list[Move]  # Replayed for every origin: after them, the receiver misses nothing.
    refusal: str | None  # Why there are none.
    deletion_refusal: str | None  # Why deleting the records before them would not do instead.


class ReceiverView(Struct, frozen=True):
    name: str
    group: str
    state: State
    detail: str
    warnings: list[str]
    checks_order: bool
    quiet: bool
    members: int | None
    group_state: str | None
    group_protocol: str | None
    owners: dict[int, Member]  # Of the partitions in which it is behind.
    commits_known: bool
    committed_revisions: dict[str, str]
    committed_offsets: dict[int, int]
    checkpoint_up: bool | None
    queue: Queue
    outlook: Outlook
    completeness: Completeness
    rewinds: int
    latency: Latency
    gaps: list[GapView]
    ended_gaps: list[GapView]
    gap_totals: dict[Cause, int]
    stop: StopView | None
    stops_total: int
    brakes: dict[str, Brake]
    unready_brakes: dict[str, str]
    brake_failures: int
    accepted: list[Accepted]
    report: ReportView | None
    dead_letters: DeadLetters | None = None
    position: PositionView | None = None


class PartitionView(Struct, frozen=True):
    partition: int
    start: int
    end: int
    received: int
    generation: int
    has_leader: bool
    layout: Layout | None


class OriginView(Struct, frozen=True):
    origin: str
    received: str
    legacy: bool
    scattered: bool


class Operation(Struct, frozen=True):
    table: str
    op: str
    count: int
    bytes: int


class StreamView(Struct, frozen=True):
    name: str
    topic: str
    format: str
    tailed: bool
    discovered: bool
    quiet: bool
    sums_partitions: bool
    brokers: int | None
    up: bool
    failure: str | None  # Why its source is not to be trusted, once that has lasted.
    problem: Problem | None
    warnings: list[str]
    last_poll_at: float | None
    reconnects: int
    tail_lag: int | None
    partitions: list[PartitionView]
    origins: list[OriginView]
    received_at: float | None
    changesets: int
    bytes: int
    duplicates: int
    conflicts: int
    unchecked: int
    invalid: dict[str, int]
    last_invalid: Invalid | None
    operations: list[Operation]
    changes: ChangesView
    blind_spots: list[BlindSpotView]
    blind_spots_total: int
    checkup: Checkup | None
    late_changes: int
    jobs: list[JobView]
    held_until: float | None
    acts: list[Act]
    receivers: list[ReceiverView]
    socket: SocketView | None = None


class Unfinished(Struct, frozen=True):
    """A receiver with an open gap or a stop, which is never forgotten."""

    stream: str
    receiver: str
    bootstrap: str
    topic: str
    discovered: bool


class Snapshot(Struct, frozen=True):
    at: float
    started_at: float
    storage_problem: str | None
    state_loaded: bool  # If not, the file may hold stops that this process does not know of.
    fault: str | None
    streams: list[StreamView]
    unmatched_stops: dict[str, int] = {}  # Alerts that stopped nothing, by why.
    unfinished: list[Unfinished] = []  # Those that are no longer configured too.
    warnings: list[str] = []
    reload_problem: str | None = None
    discovery_problems: list[str | None] = []  # One for each rule that has looked.
    serves_kafka_exporter: bool = False

    def receiver(self, stream: str, name: str) -> ReceiverView | None:
        receivers = (r for s in self.streams if s.name == stream for r in s.receivers)
        return next((receiver for receiver in receivers if receiver.name == name), None)
