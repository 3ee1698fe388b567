"""The types of /api/v1/status, which metrics, routes and brakes read too. Its keys are released.

Origins and revisions are strings, since they may exceed 2^53. Times are wall time. What is unknown
is None.
"""

from enum import StrEnum
from typing import Any, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from exporter.core.control.stops import Enforcement
from exporter.model.gaps import Cause, GapState
from tlsync.report import Accepted

_T = TypeVar("_T")
_View = TypeVar("_View", "StreamView", "ReceiverView")


class State(StrEnum):
    STOPPED = "stopped"
    GAP = "gap"
    WAITING = "waiting"
    ABSENT = "absent"
    STALLED = "stalled"
    UNKNOWN = "unknown"
    LAGGING = "lagging"
    OK = "ok"


class LocationView(Struct, frozen=True):
    partition: int
    offset: int
    revision: str
    previous: str | None


class OffsetRangeView(Struct, frozen=True):
    partition: int
    first: int
    last: int


class LostView(Struct, frozen=True):
    """Tables, times and positions are those of the records that the sidecar had read."""

    offsets: list[OffsetRangeView]
    unread: int
    tables: dict[str, int]  # With their counts of rows.
    first_source_at: float | None
    last_source_at: float | None
    first_position: str | None
    last_position: str | None
    transactions: list[str]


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
    records: int | None  # How many are gone, where their revisions are not known.
    revealed_by: LocationView | None
    blocked_by: LocationView | None
    resent_at: LocationView | None
    commit_seen_at: float | None
    overridden: bool
    opened_at: float
    ended_at: float | None
    summary: str = ""
    repair: str = ""
    lost: LostView | None = None
    in_vault: bool | None = None  # The vault holds all that it needs. None: no vault, or not known.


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


class BrakeView(Struct, frozen=True):
    wanted: bool
    done_at: float | None
    error: str | None
    is_ours: bool | None


class QueueView(Struct, frozen=True):
    depth: int | None
    bytes: int | None
    oldest_at: float | None
    exact: bool  # If not, the depth is an upper bound, unless a partition has no leader.


class LatencyView(Struct, frozen=True):
    counts: list[int]
    seconds: float
    skewed: int


class MemberView(Struct, frozen=True):
    client_id: str
    host: str


class ReportView(Struct, frozen=True):
    """Totals are over all instances so far. The queue is of those that still report."""

    at: float
    instances: int
    queue_depth: int | None
    queue_oldest_at: float | None
    counts: dict[str, float]
    stage_seconds: dict[str, float]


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
    owners: dict[int, MemberView]  # Of the partitions in which it is behind.
    commits_known: bool
    committed_revisions: dict[str, str]
    committed_offsets: dict[int, int]
    checkpoint_up: bool | None
    queue: QueueView
    rewinds: int
    latency: LatencyView
    gaps: list[GapView]
    ended_gaps: list[GapView]
    gap_totals: dict[Cause, int]
    stop: StopView | None
    stops_total: int
    brakes: dict[str, BrakeView]
    unready_brakes: dict[str, str]
    brake_failures: int
    accepted: list[Accepted]
    report: ReportView | None
    sections: dict[str, Any] = {}  # What features add. See Section.


class LayoutView(Struct, frozen=True):
    leader: int | None
    replicas: tuple[int, ...]
    in_sync: int


class PartitionView(Struct, frozen=True):
    partition: int
    start: int
    end: int
    received: int
    generation: int
    has_leader: bool
    layout: LayoutView | None


class OriginView(Struct, frozen=True):
    origin: str
    received: str
    legacy: bool
    scattered: bool  # Its chain has been seen on several partitions.


class OperationView(Struct, frozen=True):
    table: str
    op: str
    count: int
    bytes: int


class ProblemView(Struct, frozen=True):
    message: str
    incurable: bool  # It is not retryable.


class InvalidRecordView(Struct, frozen=True):
    reason: str
    partition: int
    offset: int
    at: float


class ActionView(Struct, frozen=True):
    action: str
    who: str
    at: float
    reason: str
    receiver: str | None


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
    failure: str | None  # Why /health fails for its source or its sender.
    problem: ProblemView | None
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
    last_invalid: InvalidRecordView | None
    operations: list[OperationView]
    blind_spots: list[BlindSpotView]
    blind_spots_total: int
    held_until: float | None
    acts: list[ActionView]  # The audit log.
    receivers: list[ReceiverView]
    labels: dict[str, str] = {}  # Its own, over those of the process.
    broker_addresses: dict[int, str] = {}  # By id.
    sections: dict[str, Any] = {}


class Section(Struct, Generic[_T], frozen=True):
    """A key that a feature adds to the JSON of each stream or each receiver."""

    key: str
    default: _T  # Shown where the feature does not apply, or has failed.
    per_receiver: bool = False

    def of(self, view: StreamView | ReceiverView) -> _T:
        value: _T = view.sections.get(self.key, self.default)
        return value

    def added_to(self, view: _View, value: _T) -> _View:
        return replace(view, sections=view.sections | {self.key: value})


class KnownReceiver(Struct, frozen=True):
    """A receiver that the state knows, whether or not it is still configured."""

    stream: str
    receiver: str
    bootstrap: str
    topic: str
    discovered: bool


class DiscoveryView(Struct, frozen=True):
    """What a rule of discovery sees of its cluster, beside streams and receivers."""

    labels: dict[str, str]
    broker_addresses: dict[int, str]
    # Of the matching groups that have no commit on a matching topic:
    members: dict[str, int]
    unreadable_groups: list[str]  # These are of the share or the Streams protocol.


class Status(Struct, frozen=True):
    at: float
    started_at: float
    storage_problem: str | None
    state_loaded: bool  # If not, the file may hold stops that this process does not know of.
    fault: str | None  # A recent crash of a ledger.
    streams: list[StreamView]
    unmatched_stops: dict[str, int] = {}  # Alerts that stopped nothing, by reason.
    unfinished: list[KnownReceiver] = []  # Receivers with an open gap or a stop.
    warnings: list[str] = []
    reload_problem: str | None = None
    discovery_problems: list[str | None] = []  # One for each rule that has been polled.
    serves_kafka_exporter: bool = False
    dropped_log_lines: int = 0
    is_leader: bool = True  # It has the state to itself, so it may resume and repair.
    labels: dict[str, str] = {}  # On every series.
    external_url: str | None = None  # Where people reach it. Alerts and dashboards link there.
    discoveries: list[DiscoveryView] = []  # One for each rule whose last poll was answered.

    def labels_by_stream(self) -> dict[str, dict[str, str]]:
        return {stream.name: self.labels | stream.labels for stream in self.streams}

    def stream(self, name: str) -> StreamView | None:
        return next((stream for stream in self.streams if stream.name == name), None)

    def receiver(self, stream: str, name: str) -> ReceiverView | None:
        receivers = (r for s in self.streams if s.name == stream for r in s.receivers)
        return next((receiver for receiver in receivers if receiver.name == name), None)

    def as_json(self) -> dict[str, Any]:
        """For encoding, with the features' sections beside the other keys."""
        streams = [
            _flattened(stream) | {"receivers": list(map(_flattened, stream.receivers))}
            for stream in self.streams
        ]
        return asdict(self) | {"streams": streams}


def _flattened(view: StreamView | ReceiverView) -> dict[str, Any]:
    keys = asdict(view)
    del keys["sections"]
    return keys | view.sections
