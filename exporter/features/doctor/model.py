"""What the checks share: the facts that they take, and the risk that they return.

A fact that could not be read is a Problem, and using it raises CannotCheck.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from msgspec import Struct

from exporter.features.doctor.views import Retention
from exporter.formats.dialects import Dialect
from exporter.model.events import Problem
from exporter.model.records import Record
from exporter.model.settings import StreamSettings
from exporter.status.wording import duration
from tlsync import Change, Changeset

RECENT_RECORDS = 1_000  # Per partition. A whole topic gets at most five times as many.
DELAY_MARGIN = 2  # Retention must cover this many times the longest delay of a receiver.
HEADROOM = 2  # A fix asks for this many times what is needed, since a delay may still grow.

_T = TypeVar("_T")

Settings = Mapping[str, str]


class CannotCheck(Exception):
    """A fact that the check needs is not known. The message says why."""


class TopicSetup(Struct, frozen=True):
    replicas: dict[int, list[int]] | Problem  # The brokers of each partition.
    settings: Settings | Problem
    missing_acls: list[str] | Problem
    inflow: float | Problem  # Records a second into the busiest partition, if size is limited.


class ReceiverFacts(Struct, frozen=True):
    name: str
    group: str
    delay: float = 0  # The age of its oldest queued record, at worst.
    has_commits: bool = False
    members: int | None = None
    problem: Problem | None = None


class Traffic(Struct, frozen=True):
    recent: dict[int, list[Record]] | Problem  # By partition.
    receivers: list[ReceiverFacts]
    sent: dict[str, int] | Problem | None = None  # By origin. None: no database is given.
    arrived: dict[str, int] = {}  # The highest revision of each origin, read after `sent`.
    is_unused: bool = False  # The topic has never held a record.
    largest: int = 0  # The size of the largest record seen, which need not be recent.
    latest_row: Change | None = None  # Of a stream of database changes.


class StreamFacts(Struct, frozen=True):
    stream: StreamSettings
    kafka: Settings
    outage: float
    topic: TopicSetup
    brokers: dict[int, Settings | Problem] | Problem
    traffic: Traffic
    sender_dialect: Dialect = Dialect.UNKNOWN

    def setting(self, key: str) -> str:
        return require_setting(require(self.topic.settings), key)

    @property
    def retention(self) -> Retention:
        if "delete" not in self.setting("cleanup.policy"):
            return Retention(None, None)
        ms, size = int(self.setting("retention.ms")), int(self.setting("retention.bytes"))
        return Retention(None if ms < 0 else ms / 1000, None if size < 0 else size)

    @property
    def records(self) -> list[Record]:
        return [record for own in require(self.traffic.recent).values() for record in own]

    @property
    def slowest(self) -> ReceiverFacts | None:
        """The receiver whose delay needs a longer retention than the stated outage, if any."""
        slowest = max(self.traffic.receivers, key=lambda receiver: receiver.delay, default=None)
        return slowest if slowest and DELAY_MARGIN * slowest.delay > self.outage else None

    @property
    def required_seconds(self) -> float:
        """How long records and commits must be kept."""
        return DELAY_MARGIN * self.slowest.delay if self.slowest else self.outage

    @property
    def changesets(self) -> list[tuple[int, Changeset]]:
        recent = require(self.traffic.recent)
        found = [(p, each.changeset) for p, own in recent.items() for each in own if each.changeset]
        if not found and any(recent.values()):
            raise CannotCheck(f"No recent record can be read as {self.stream.format}.")
        return found

    def faulty_brokers(self, fault: Callable[[Settings], _T]) -> dict[int, _T]:
        """Raises CannotCheck if no broker has the fault, but one could not be read."""
        faulty, unchecked = {}, None
        for broker, settings in require(self.brokers).items():
            try:
                if found := fault(require(settings)):
                    faulty[broker] = found
            except CannotCheck as reason:
                unchecked = reason
        if unchecked and not faulty:
            raise unchecked
        return faulty


def require(fact: _T | Problem) -> _T:
    """Returns the fact. Raises CannotCheck if it could not be read."""
    if isinstance(fact, Problem):
        raise CannotCheck(fact.message)
    return fact


def require_setting(settings: Settings, key: str) -> str:
    if key not in settings:
        raise CannotCheck(f"Kafka does not show {key}.")
    return settings[key]


def recent_count(partitions: int) -> int:
    """Returns how many of each partition's newest records the checks look at."""
    return max(10, min(RECENT_RECORDS, 5 * RECENT_RECORDS // max(partitions, 1)))


class Risk(NamedTuple):
    reason: str  # What was seen, and how it loses data.
    remedy: str
    commands: Sequence[str] = ()


def requirement_text(facts: StreamFacts) -> str:
    if slowest := facts.slowest:
        return f"twice the {duration(slowest.delay)} that {slowest.name} has been behind"
    return f"an outage of {duration(facts.outage)}"


def sufficient_text(facts: StreamFacts, seen: str) -> str:
    """Says that a retention is long enough. Raises CannotCheck if a receiver's delay is unknown."""
    for receiver in facts.traffic.receivers:
        if receiver.problem:
            reason = receiver.problem.message
            raise CannotCheck(f"{seen}, but the delay of {receiver.name} is not known. {reason}")
    return f"{seen}, enough for {requirement_text(facts)}."


def format_size(count: float) -> str:
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if count >= scale:
            return f"{count / scale:,.1f} {unit}"
    return f"{count:.0f} bytes"
