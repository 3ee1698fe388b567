"""All that the checks of one stream go by. Asking for what could not be read raises Unchecked."""

from collections.abc import Mapping
from typing import TypeVar

from msgspec import Struct

from exporter.ledger.events import Problem
from exporter.ledger.prevention.risks import Retention
from exporter.ledger.records import Record
from exporter.ledger.settings import StreamSettings

RECENT_RECORDS = 1_000  # Of each partition, and of a whole topic no more than five times that.
DELAY_MARGIN = 2

_T = TypeVar("_T")

Settings = Mapping[str, str]


class Unchecked(Exception):
    """Says why a check cannot be made."""


class TopicSetup(Struct, frozen=True):
    replicas: dict[int, list[int]] | Problem  # The brokers of each partition.
    settings: Settings | Problem
    lacking_rights: list[str] | Problem
    inflow: float | Problem  # Records a second into the busiest partition, if size is limited.


class Reader(Struct, frozen=True):
    """A receiver."""

    name: str
    group: str
    delay: float = 0  # The age of its oldest queued record, at worst.
    has_commits: bool = False
    members: int | None = None
    problem: Problem | None = None


class Traffic(Struct, frozen=True):
    recent: dict[int, list[Record]] | Problem  # By partition.
    readers: list[Reader]
    sent: dict[str, int] | Problem | None = None  # By origin. None: no database is given.
    arrived: dict[str, int] = {}  # The highest revision of each origin, read after `sent`.
    is_unused: bool = False  # The topic has never held a record.


class Case(Struct, frozen=True):
    stream: StreamSettings
    kafka: Settings
    outage: float
    topic: TopicSetup
    brokers: dict[int, Settings | Problem] | Problem
    traffic: Traffic

    def setting(self, key: str) -> str:
        return setting_in(known(self.topic.settings), key)

    @property
    def retention(self) -> Retention:
        if "delete" not in self.setting("cleanup.policy"):
            return Retention(None, None)
        ms, size = int(self.setting("retention.ms")), int(self.setting("retention.bytes"))
        return Retention(None if ms < 0 else ms / 1000, None if size < 0 else size)

    @property
    def records(self) -> list[Record]:
        return [record for own in known(self.traffic.recent).values() for record in own]

    @property
    def slowest(self) -> Reader | None:
        """The receiver whose delay asks for more than the stated outage does."""
        slowest = max(self.traffic.readers, key=lambda reader: reader.delay, default=None)
        return slowest if slowest and DELAY_MARGIN * slowest.delay > self.outage else None

    @property
    def needed(self) -> float:
        """How long records and commits must be kept."""
        return DELAY_MARGIN * self.slowest.delay if self.slowest else self.outage


def known(fact: _T | Problem) -> _T:
    if isinstance(fact, Problem):
        raise Unchecked(fact.message)
    return fact


def setting_in(settings: Settings, key: str) -> str:
    if key not in settings:
        raise Unchecked(f"Kafka does not show {key}.")
    return settings[key]


def recent_count(partitions: int) -> int:
    return max(10, min(RECENT_RECORDS, 5 * RECENT_RECORDS // max(partitions, 1)))
