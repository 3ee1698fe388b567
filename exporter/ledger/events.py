"""What the ledger is told. Times are seconds since the epoch, unless a name says otherwise."""

from msgspec import Struct

from exporter.ledger.changes.order import Run
from exporter.ledger.datastreams.socket_state import Resume
from exporter.ledger.records import Records
from tlsync.change import Change
from tlsync.report import Report

ANY_ORIGIN = "*"  # A checkpoint that names no origin, good for a stream that has only one.

Tally = dict[tuple[str, str], tuple[int, int]]  # (table, operation) -> (count, bytes)


class Problem(Struct, frozen=True):
    message: str
    incurable: bool = False  # Retrying cannot help: credentials, rights, a wrong query.

    def __str__(self) -> str:
        return self.message + (" Retrying cannot cure this." if self.incurable else "")


class Batch(Struct, frozen=True):
    """Everything in one partition from the last batch up to `next_offset`."""

    epoch: int
    partition: int
    records: Records
    next_offset: int
    at: float
    operations: Tally = {}
    changes: list[Change | Run | None] = []  # By record, in a stream of database changes.
    looks_like: str | None = None  # The format of its last record, if that is unreadable.
    resume: Resume | None = None  # Where a data stream goes on from after it.


class Extent(Struct, frozen=True):
    """A partition's bounds. The start is read twice, as each order of reading proves one thing."""

    start: int  # Read before the commits: what lies between was deleted uncommitted.
    late_start: int  # Read after them: what lies above was not deleted before it was committed.
    end: int
    epoch: int | None = None  # Of the leader that gave the end.
    is_rewritten: bool = False  # Since the last reading it was cut, and has grown back.


class Layout(Struct, frozen=True):
    """Which brokers hold a partition."""

    leader: int | None
    replicas: tuple[int, ...]
    in_sync: int


class Head(Struct, frozen=True):
    """The first record of a queue. With no time: there was none below this offset."""

    offset: int
    time_ms: int | None
    epoch: int | None = None  # Of the leader that wrote it.


class Member(Struct, frozen=True):
    client_id: str
    host: str


class Membership(Struct, frozen=True):
    state: str
    protocol: str
    owners: dict[int, Member]  # Of this topic's partitions.
    has_left: bool = False  # The group is at work, and none of its members reads this topic.


class Group(Struct, frozen=True):
    commits: dict[int, int] = {}
    members: int | None = None
    problem: Problem | None = None  # With a problem, `commits` says nothing.
    membership: Membership | None = None
    heads: dict[int, Head] = {}  # Sought only where the records are not read.


class Reading(Struct, frozen=True):
    """One round of questions to the cluster: log starts, then commits, then log ends."""

    began: float
    ended: float
    extents: dict[int, Extent | None]  # None: the partition has no leader.
    groups: dict[str, Group] = {}  # By receiver.
    cluster_id: str | None = None
    topic_id: str | None = None
    compacted: bool | None = None
    layouts: dict[int, Layout] = {}
    brokers: int | None = None


class Outage(Struct, frozen=True):
    """A round that failed."""

    at: float
    problem: Problem
    topic_missing: bool = False


class TailLost(Struct, frozen=True):
    """The tail cannot go on: its offset is gone, or else for the reason given."""

    epoch: int
    at: float
    problem: Problem | None = None


class Checkpoint(Struct, frozen=True):
    """How far a receiver, or with no receiver the sender, says that it has come, by origin."""

    receiver: str | None
    began: float
    ended: float
    revisions: dict[str, int] = {}
    problem: Problem | None = None  # With a problem, `revisions` says nothing.
    partial: bool = False  # An origin that it leaves out is unknown, not unprocessed.


class Reported(Struct, frozen=True):
    receiver: str
    report: Report
    at: float


Event = Batch | Reading | Outage | TailLost | Checkpoint | Reported


class TailPlan(Struct, frozen=True):
    """What the ledger asks of the tail. Batches of any other epoch are dropped."""

    epoch: int
    incarnation: int  # Changes when the topic or cluster is made anew, which needs a new client.
    read_from: dict[int, int]
    count_from: dict[int, int]  # Records below are read again only to be compared.
