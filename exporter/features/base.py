"""What a feature is. The runtime makes every call into one so that an exception costs it alone."""

from collections.abc import Iterable
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

from flask import Blueprint

from exporter.api.gateway import CommandGateway
from exporter.config import Config, StreamConfig
from exporter.core.log.journal import JournalReader
from exporter.core.snapshot import LedgerSnapshot
from exporter.metrics.model import Metric
from exporter.model.clock import Instant
from exporter.model.commands import Command, Result
from exporter.model.events import Batch, Event, TailPlan
from exporter.model.settings import StreamSettings
from exporter.sources.topics import KafkaTopic
from exporter.status.views import Section, StreamView
from exporter.storage.parts import Part
from exporter.workers import Task

_Settings = TypeVar("_Settings")
_State = TypeVar("_State")


class StreamAccess(Protocol):
    """What a feature sees of its stream. It changes the ledger only by events and commands."""

    @property
    def settings(self) -> StreamSettings: ...
    @property
    def snapshot(self) -> LedgerSnapshot: ...
    @property
    def journal(self) -> JournalReader: ...
    @property
    def tail_plan(self) -> TailPlan | None: ...
    def apply(self, event: Event) -> None: ...
    def execute(self, command: Command[Result], now: Instant) -> Result: ...
    def describe(self, now: Instant) -> StreamView: ...
    def state_of(self, feature: "type[Feature[Any, _State]]") -> _State: ...
    def other_stream(self, name: str) -> "StreamAccess | None": ...


class Feature(Generic[_Settings, _State]):
    """The class is what a feature adds to the process. An instance is its part of one stream.

    Instances are called on the engine's thread, and must not block. A feature does its I/O in
    `tasks`, which pass their results to the instance as commands.
    """

    name: ClassVar[str]
    title: ClassVar[str]  # Heads its metrics in the manual.
    part: ClassVar[Part | None] = None  # How its state is stored, under its name.
    commands: ClassVar[tuple[type, ...]] = ()  # Those that `execute` takes.
    sections: ClassVar[tuple[Section[Any], ...]] = ()  # The keys that `describe` adds.
    metrics: ClassVar[tuple[Metric, ...]] = ()

    @staticmethod
    def settings_for(config: Config, stream: StreamConfig) -> Any:
        """Its settings for one stream, or None if it does not apply to that stream."""
        return ()

    @staticmethod
    def topics(config: Config) -> Iterable[KafkaTopic]:
        """Further Kafka topics to read, each with a ledger of its own."""
        return ()

    @staticmethod
    def streams(config: Config) -> Iterable[StreamSettings]:
        """The configured streams whose source it reads, in place of Kafka."""
        return ()

    @staticmethod
    def tasks(config: Config) -> Iterable[Task]:
        """Its workers. Contacts nothing, and raises ConfigError for settings that cannot work."""
        return ()

    @staticmethod
    def add_routes(routes: Blueprint, gateway: CommandGateway) -> None:
        pass

    def __init__(self, stream: StreamAccess, settings: _Settings, state: _State, now: Instant):
        """`state` is changed in place, and saved in one transaction with the ledger's."""
        self.stream, self.settings, self.state = stream, settings, state
        self.start(now)

    @property
    def ends_gaps_unseen(self) -> bool:
        """Whether it may end a gap in one replica before another can see that on the topic."""
        return False

    def start(self, now: Instant) -> None:
        """Called once, to fit the saved state to the present settings, or to replace it."""

    def take_over(self, previous: Self) -> None:
        """Called after a reload that kept the stream's source, to keep what is not saved."""

    def on_records(self, batch: Batch) -> None:
        """Called once for each batch of new records, after it was added to the journal."""

    def evaluate(self, now: Instant) -> None:
        """Called after each evaluation of the ledger."""

    def execute(self, command: Any, now: Instant) -> Any:
        """Carry out one of its `commands`. Raises CommandRefused or InvalidCommand."""
        raise NotImplementedError

    def describe(self, view: StreamView, now: Instant) -> StreamView:
        """Return the stream's view with its sections and warnings added. Changes no state."""
        return view


AnyFeature = type[Feature[Any, Any]]
