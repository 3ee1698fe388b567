"""What a thread other than the engine's may do: submit events, execute commands, read snapshots."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Protocol, Self, TypeVar

from msgspec import Struct

from exporter.backoff import Backoff
from exporter.core.snapshot import LedgerSnapshot
from exporter.model.clock import Clock
from exporter.model.commands import Command, Result
from exporter.model.events import Event, Problem, TailPlan
from exporter.model.lease import Lease
from exporter.status.views import DiscoveryView, KnownReceiver, Status
from exporter.storage.archive import Position
from exporter.storage.archive_entries import Row

_T = TypeVar("_T")


class Snapshot(Struct, frozen=True):
    """All that the engine knows. It never changes.

    It is published after the state is saved, or has failed to save: `status.storage_problem`.
    """

    at: float  # Monotonic.
    status: Status
    ledgers: dict[str, LedgerSnapshot]
    # By stream: the discovered receivers of which a commit, a loss or a blind spot is still known.
    remembered: dict[str, list[KnownReceiver]] = {}
    is_discovering: bool = False  # At the start: not all streams are found and polled yet.


@dataclass
class ProcessNotes:
    """What other threads have to say of the process. The next status shows it."""

    unmatched_stops: Counter[str] = field(default_factory=Counter)
    reload_problem: str | None = None
    external_url: str | None = None
    serves_kafka_exporter: bool = False
    discovery_problems: dict[int, str | None] = field(default_factory=dict)  # By index of the rule.
    discoveries: dict[int, DiscoveryView] = field(default_factory=dict)  # Likewise.
    labels: dict[str, str] = field(default_factory=dict)


class EngineClient(Protocol):
    clock: Clock
    lease: Lease
    notes: ProcessNotes
    snapshot: Snapshot

    def submit(self, stream: str, event: Event, cancelled: threading.Event | None = None) -> None:
        """Queue an event. Blocks while the queue is full.

        It is dropped if `cancelled` is set by its turn, as it may be for an earlier configuration.
        """

    def execute(
        self, stream: str, command: Command[Result], cancelled: threading.Event | None = None
    ) -> Future[Result]:
        """Queue a command. Blocks while the queue is full.

        The future resolves once the effect is saved and published, or fails with CommandRefused.
        It is cancelled if that event is set, or the engine stops, before the command's turn.
        """

    def read_archive(self, after: Position) -> Future[list[Row]]:
        """Queue the reading of the archive's next page. The future may fail with StorageError."""

    def wait_for_snapshot(self, after: Snapshot) -> None:
        """Block until a later snapshot is published, for three seconds at most."""


@dataclass(frozen=True)
class StreamClient:
    """A worker's access to one stream, which ends when the worker is told to stop."""

    engine: EngineClient
    stream: str
    stopping: threading.Event

    @property
    def ledger(self) -> LedgerSnapshot | None:
        return self.engine.snapshot.ledgers.get(self.stream)

    def plan(self) -> TailPlan | None:
        return ledger.tail_plan if (ledger := self.ledger) else None

    def now(self) -> float:
        return self.engine.clock.now()

    def submit(self, event: Event) -> None:
        self.engine.submit(self.stream, event, cancelled=self.stopping)

    def execute(self, command: Command[Result]) -> Result:
        """Block until the effect is saved and published. Raises CancelledError when stopping."""
        return self.engine.execute(self.stream, command, cancelled=self.stopping).result()

    def poll(
        self, read: Callable[[], _T | Problem], interval: float
    ) -> Iterator[tuple[float, _T | Problem]]:
        """Yield each answer with the time that its reading began, and back off after a problem."""
        backoff = Backoff(first=interval, cap=max(interval, 10))
        while not self.stopping.is_set():
            began, answer = self.now(), read()
            yield began, answer
            if isinstance(answer, Problem):
                self.stopping.wait(backoff.next())
            else:
                backoff.reset()
                self.stopping.wait(interval)


@dataclass(frozen=True)
class Task:
    """What one worker thread does."""

    name: str
    settings: object  # After a reload, the worker goes on running only if these are equal.
    run: Callable[[EngineClient, threading.Event], None]  # It returns once the event is set.

    @classmethod
    def of_stream(
        cls, stream: str, name: str, settings: object, run: Callable[[StreamClient], None]
    ) -> Self:
        """A task that serves one stream. `run` returns once its client is stopping."""
        return cls(name, settings, lambda engine, stop: run(StreamClient(engine, stream, stop)))
