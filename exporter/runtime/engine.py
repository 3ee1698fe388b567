"""The one thread that owns the ledgers.

It takes events and commands from a queue. Every so often it has a *turn*: it evaluates the streams
that are due (schedule.py), saves them, publishes a snapshot, and only then answers the commands.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import Empty, Full, Queue
from typing import Any, NamedTuple

import structlog
from msgspec.structs import replace

from exporter import logs
from exporter.core.snapshot import LedgerSnapshot
from exporter.model.clock import Clock
from exporter.model.commands import Command, Result
from exporter.model.events import Batch, Event
from exporter.runtime.handover import Handover
from exporter.runtime.registry import LedgerRegistry
from exporter.runtime.wiring import StreamSpec, Wiring
from exporter.status.views import KnownReceiver, Status
from exporter.status.wording import unreadable_groups
from exporter.storage.archive import Position
from exporter.storage.archive_entries import Row
from exporter.storage.backend import Backend
from exporter.storage.store import Store
from exporter.workers import ProcessNotes, Snapshot

QUEUE_SIZE = 8  # A full queue holds the tails back, which keeps memory flat.
MAX_UNSAVED_RECORDS = 20_000  # They take memory until they are saved.
MIN_TURN_INTERVAL = 0.02
MAX_TURN_INTERVAL = 1.5
MAX_DISCOVERY_WAIT = 60.0  # Then /metrics answers with what there is.

log = structlog.get_logger()


class _QueuedEvent(NamedTuple):
    stream: str
    event: Event
    cancelled: threading.Event | None


class _QueuedCommand(NamedTuple):
    stream: str
    command: Command[Any]
    cancelled: threading.Event | None
    answer: Future[Any]


class _QueuedStreams(NamedTuple):
    specs: list[StreamSpec]
    discovery_has_run: bool
    answer: Future[None]


class _QueuedRead(NamedTuple):
    after: Position
    answer: Future[list[Row]]


_Message = _QueuedEvent | _QueuedCommand | _QueuedStreams | _QueuedRead


class Engine:
    """Implements `EngineClient`, which says what other threads may call."""

    def __init__(
        self,
        wiring: Wiring,
        state: Path | Backend,
        clock: Clock | None = None,
        notes: ProcessNotes | None = None,
    ) -> None:
        self.clock, self.notes = clock or Clock(), notes or ProcessNotes()
        # Called on the engine's thread after each turn, with the statuses before and after it.
        self.listeners: list[Callable[[Status, Status], None]] = []
        self._store = Store(state, [each.part for each in wiring.features if each.part])
        self.lease = self._store.lease
        self._registry = LedgerRegistry(wiring, self._store, self.clock)
        self._failures = wiring.failures
        self._started_at = self.clock.instant().wall
        self._awaits_discovery = self._is_discovering = bool(wiring.config.discover)
        self._discovery_deadline = self.clock.now() + MAX_DISCOVERY_WAIT
        self._is_reconfigured = False
        self._queue: Queue[_Message] = Queue(QUEUE_SIZE)
        self._results: list[tuple[Future[Any], object]] = []  # Held back until the next turn.
        self._unsaved_records = 0
        self._stopped, self._published = threading.Event(), threading.Condition()
        self.snapshot = self._take_snapshot()

    def submit(self, stream: str, event: Event, cancelled: threading.Event | None = None) -> None:
        self._enqueue(_QueuedEvent(stream, event, cancelled))

    def execute(
        self, stream: str, command: Command[Result], cancelled: threading.Event | None = None
    ) -> Future[Result]:
        answer: Future[Result] = Future()
        self._enqueue(_QueuedCommand(stream, command, cancelled, answer))
        return answer

    def read_archive(self, after: Position) -> Future[list[Row]]:
        answer: Future[list[Row]] = Future()
        self._enqueue(_QueuedRead(after, answer))
        return answer

    def configure(self, specs: list[StreamSpec], discovery_has_run: bool) -> None:
        """Block until the engine keeps exactly these streams. See LedgerRegistry.configure."""
        self.submit_streams(specs, discovery_has_run).result()

    def submit_streams(self, specs: list[StreamSpec], discovery_has_run: bool) -> Future[None]:
        answer: Future[None] = Future()
        self._enqueue(_QueuedStreams(specs, discovery_has_run, answer))
        return answer

    def wait_for_snapshot(self, after: Snapshot) -> None:
        with self._published:
            self._published.wait_for(lambda: self.snapshot is not after, 2 * MAX_TURN_INTERVAL)

    def run(self, stopping: threading.Event) -> None:
        """Work until `stopping` is set, then save and close the state."""
        earliest = latest = 0.0
        try:
            while not stopping.is_set():
                began, is_full = time.monotonic(), self._unsaved_records >= MAX_UNSAVED_RECORDS
                due_in = 0 if self._results else self._registry.due_at - self.clock.now()
                if (wait := max(earliest - began, min(due_in, latest - began))) > 0 and not is_full:
                    self.handle_next(timeout=wait)
                    continue
                is_urgent = is_full or bool(self._results) or self._registry.due_at == 0
                self.turn(all_changed=is_full or self._is_reconfigured)
                ended = time.monotonic()
                # Urgent streams do not rest, so this keeps two thirds of the time for events.
                earliest = ended + max(MIN_TURN_INTERVAL, 2 * (ended - began) if is_urgent else 0)
                latest = max(earliest, ended + MAX_TURN_INTERVAL)
            self.turn()
        finally:
            self.close()

    def handle_next(self, timeout: float) -> None:
        with suppress(Empty):
            self._handle(self._queue.get(timeout=timeout))

    def close(self) -> None:
        """Cancel what is queued, and let go of the state without saving."""
        self._stopped.set()
        self._cancel_queued()
        for answer, _ in self._results:  # A turn has failed, and their callers still wait.
            answer.cancel()
        self._store.close()

    @property
    def storage_error(self) -> str:
        return self._store.error or ""

    def handovers(self) -> dict[str, Handover]:
        """By stream, what was done and never saved. Call it once the engine has stopped."""
        saved_at = self._store.saved_at.monotonic if self._store.saved_at else 0
        found = {
            name: Handover.of(name, stream.saved.ledger, saved_at, self.lease)
            for name, stream in self._registry.streams.items()
        }
        return {name: each for name, each in found.items() if each}

    def adopt(self, handovers: dict[str, Handover]) -> None:
        """Call it before the engine runs. Later, `execute` each."""
        for name, handover in handovers.items():
            self._registry.adopt(name, handover)

    def turn(self, all_changed: bool = True) -> None:
        self._registry.evaluate_and_save(all_changed)
        if all_changed:
            self._unsaved_records, self._is_reconfigured = 0, False
        before, self.snapshot = self.snapshot, self._take_snapshot()
        with self._published:
            self._published.notify_all()
        for listener in self.listeners:
            try:
                listener(before.status, self.snapshot.status)
            except Exception:
                log.exception("listener failed")
        results, self._results = self._results, []
        for answer, result in results:
            answer.set_result(result)

    def _enqueue(self, message: _Message) -> None:
        is_queued = False
        while not is_queued:
            with suppress(Full):
                self._queue.put(message, timeout=0.2)
                is_queued = True
            if self._stopped.is_set():  # No other thread will empty the queue any more.
                self._cancel_queued()

    def _cancel_queued(self) -> None:
        with suppress(Empty):
            while True:
                if not isinstance(message := self._queue.get_nowait(), _QueuedEvent):
                    message.answer.cancel()

    def _handle(self, message: _Message) -> None:
        if isinstance(message, _QueuedEvent):
            if not (message.cancelled and message.cancelled.is_set()):
                self._registry.apply(message.stream, message.event)
                if isinstance(message.event, Batch):
                    self._unsaved_records += len(message.event.records)
            return
        try:
            if isinstance(message, _QueuedStreams):
                self._registry.configure(message.specs, message.discovery_has_run)
                self._awaits_discovery &= not message.discovery_has_run
                self._is_reconfigured = True
                self._results.append((message.answer, None))
            elif isinstance(message, _QueuedRead):
                message.answer.set_result(self._store.archive.page(message.after))
            elif message.cancelled and message.cancelled.is_set():
                message.answer.cancel()
            else:
                result = self._registry.execute(message.stream, message.command)
                self._results.append((message.answer, result))
        except Exception as error:
            message.answer.set_exception(error)

    def _take_snapshot(self) -> Snapshot:
        registry = self._registry
        streams, unresolved, now = registry.describe(), registry.unresolved, self.clock.instant()
        status = replace(
            status_without_streams(self.notes, self._started_at, registry.storage_problem),
            at=now.wall,
            streams=streams,
            state_loaded=self._store.is_open,
            is_leader=self._store.is_open and self.lease.is_confirmed,
            fault=registry.recent_crash,
            unfinished=unresolved,
            warnings=[*self._warnings(unresolved), *self._failures.warnings()],
            discovery_problems=list(self.notes.discovery_problems.values()),
            discoveries=list(self.notes.discoveries.values()),
        )
        ledgers = dict(registry.snapshots)
        self._is_discovering = self._is_discovering and self._lacks_streams(ledgers.values())
        return Snapshot(now.monotonic, status, ledgers, registry.remembered, self._is_discovering)

    def _lacks_streams(self, ledgers: Iterable[LedgerSnapshot]) -> bool:
        """A failure ends the wait, since the metrics must then say so."""
        has_failed = any(self.notes.discovery_problems.values())
        if has_failed or self.clock.now() > self._discovery_deadline:
            return False
        discovered = (each for each in ledgers if each.settings.discovered)
        return self._awaits_discovery or not all(each.logs or each.problem for each in discovered)

    def _warnings(self, unresolved: list[KnownReceiver]) -> Iterator[str]:
        if problem := self.notes.reload_problem:
            yield f"The old configuration is in force, as the new one is wrong: {problem}"
        for problem in filter(None, self.notes.discovery_problems.values()):
            yield f"Discovery fails. {problem}"
        yield from unreadable_groups(self.notes.discoveries.values())
        for each in unresolved:
            ledger = self._registry.snapshots.get(each.stream)
            if not each.discovered and not (ledger and each.receiver in ledger.receivers):
                yield (
                    f"{each.stream}/{each.receiver} has an open gap or a stop, but is no longer"
                    " configured. Configure it again to end that."
                )


def status_without_streams(
    notes: ProcessNotes, started_at: float, storage_problem: str | None
) -> Status:
    """What is true of the process. A standby has no more to say."""
    return Status(
        at=time.time(),
        started_at=started_at,
        streams=[],
        storage_problem=storage_problem,
        state_loaded=False,
        is_leader=False,
        fault=None,
        unmatched_stops=dict(notes.unmatched_stops),
        reload_problem=notes.reload_problem,
        serves_kafka_exporter=notes.serves_kafka_exporter,
        labels=notes.labels,
        external_url=notes.external_url,
        dropped_log_lines=logs.dropped_lines(),
    )
