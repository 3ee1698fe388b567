"""The streams of a process, with their store. Only the engine's thread may use it."""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import cast

import structlog

from exporter.core.log.journal import MemoryBlocks
from exporter.core.snapshot import LedgerSnapshot
from exporter.core.state import LedgerState
from exporter.model.clock import Clock, Instant
from exporter.model.commands import (
    Acknowledge,
    AnnounceMoves,
    Command,
    Result,
    Resume,
    StateInUse,
    StopForAlert,
    UnknownStream,
)
from exporter.model.events import Checkpoint, Event, JournalLost, OffsetPoll
from exporter.model.settings import REPORTED_FOR
from exporter.runtime.handover import Handover
from exporter.runtime.schedule import Schedule
from exporter.runtime.stream import Stream, StreamContext
from exporter.runtime.wiring import StreamSpec, Wiring
from exporter.status.views import KnownReceiver, StreamView
from exporter.storage.parts import StorageError
from exporter.storage.store import EncodedStream, SavedStream, Store

REOPEN_INTERVAL = 2.0

log = structlog.get_logger()


class LedgerRegistry:
    def __init__(self, wiring: Wiring, store: Store, clock: Clock) -> None:
        self.store, self._clock = store, clock
        self.streams: dict[str, Stream] = {}
        self.snapshots: dict[str, LedgerSnapshot] = {}
        self._context = StreamContext(wiring.features, wiring.failures, self._find_stream)
        self._unconfigured = store.open()  # Saved streams that the configuration lacks.
        if store.saved_at:
            clock.restore(store.saved_at)
        self._opened_at = clock.now()
        self._taken_over_at = 0.0
        self._views: dict[str, StreamView] = {}
        self._known: dict[str, _KnownReceivers] = {}
        self._schedules: dict[str, Schedule] = {}
        self.due_at = 0.0  # The earliest of those.
        # An evaluation leads to both of these.
        self._undescribed: set[str] = set()
        self._unsaved: dict[str, Stream] = {}
        self._flushed: dict[str, object] = {}  # Each stream's latest gap and action on the disk.
        self._unencodable: dict[str, str] = {}  # By stream: why its state cannot be saved.
        self._crash: tuple[str, float] | None = None
        self._index_unconfigured()
        for name, saved in self._unconfigured.items():  # Before removed receivers are dropped.
            self._archive(name, saved)
        self.configure(wiring.streams, discovery_has_run=False)

    @property
    def unresolved(self) -> list[KnownReceiver]:
        names = [name for name in (*self._unconfigured, *self.streams) if name in self._known]
        return [receiver for name in names for receiver in self._known[name].unresolved]

    @property
    def remembered(self) -> dict[str, list[KnownReceiver]]:
        return {name: known.remembered for name, known in self._known.items()}

    @property
    def storage_problem(self) -> str | None:
        unencodable = (
            f"The state of {name} cannot be saved ({cause}): report this, with the log."
            for name, cause in self._unencodable.items()
            if name in self.streams
        )
        return self.store.problem or next(unencodable, None)

    @property
    def recent_crash(self) -> str | None:
        crash = self._crash
        return crash[0] if crash and self._clock.now() - crash[1] < REPORTED_FOR else None

    def apply(self, name: str, event: Event) -> None:
        if isinstance(event, OffsetPoll | Checkpoint) and event.began < self._taken_over_at:
            return  # The file may hold later readings, beside which it would look like a loss.
        if name in self.streams:
            with self._restart_on_failure(name):
                self.streams[name].apply(event)
            if self.streams[name].is_urgent:
                self._note_urgent(name)
            else:
                self._schedules[name].note_event(event)
                self.due_at = min(self.due_at, self._schedules[name].due_at)

    def execute(self, name: str, command: Command[Result]) -> Result:
        """Evaluate first, so that the command acts on every event before it."""
        if isinstance(command, Handover):
            self.adopt(name, command)
            return cast(Result, None)
        if name not in self.streams:
            raise UnknownStream(name)
        if not self._is_allowed(command, self.streams[name]):
            raise StateInUse
        if self._schedules[name].has_changed:
            self._evaluate(name)
        self._note_urgent(name)
        return self.streams[name].execute(command, self._clock.instant())

    def adopt(self, name: str, handover: Handover) -> None:
        """With no evaluation first: a hold in it must count before a gap stops anything."""
        now = self._clock.now()
        if stream := self.streams.get(name):
            handover.apply(stream.saved.ledger.control, now)
            for loss in handover.losses_at(now):
                stream.apply(loss)
            self._note_urgent(name)
        elif saved := self._unconfigured.get(name):  # It may yet be discovered.
            handover.apply(saved.ledger.control, now)

    def configure(self, specs: list[StreamSpec], discovery_has_run: bool) -> None:
        """Once discovery has run, a discovered stream that is not among `specs` is gone."""
        wanted = {spec.settings.name: spec for spec in specs}
        for name in self.streams.keys() - wanted.keys():
            self._remove(name)
        for name, spec in wanted.items():
            if name not in self.streams:
                self._start(spec, self._unconfigured.pop(name, SavedStream()))
            elif self.streams[name].spec != spec:
                self._start(spec, self.streams[name].saved, is_reload=True)
        self.streams = {name: self.streams[name] for name in wanted}
        self._index_unconfigured()
        for name, saved in list(self._unconfigured.items()) if discovery_has_run else ():
            if saved.ledger.stream.is_discovered and not self._known[name].unresolved:
                del self._unconfigured[name], self._known[name]
                self._unsaved.pop(name, None)
                self.store.forget(name)

    def evaluate_and_save(self, all_changed: bool = True) -> None:
        """Evaluate the streams that are due, and with `all_changed` any other that has changed."""
        now = self._clock.now()
        if not self.store.is_open and now - self._opened_at > REOPEN_INTERVAL:
            self._reopen()
        for name, schedule in list(self._schedules.items()):
            if schedule.due_at <= now or (all_changed and schedule.has_changed):
                began = time.thread_time()
                self._evaluate(name)
                schedule.note_evaluated(now, time.thread_time() - began)
                self._undescribed.add(name)
                self._unsaved[name] = self.streams[name]
        if (self._unsaved or self.store.archive.unsaved) and self.store.is_open:
            self._save()

    def describe(self) -> list[StreamView]:
        """Bring `snapshots` and the views up to date, and return the views."""
        due, self._undescribed = self._undescribed & self.streams.keys(), set()
        parents = {self.streams[name].settings.parent for name in due}
        for name in due | (self.streams.keys() & parents):
            began = time.thread_time()
            # After a crash the stream has started again, so a second try may well succeed.
            if not self._describe(name) and not self._describe(name) and name not in self._views:
                now = self._clock.instant()
                blank = Stream(
                    self.streams[name].spec, SavedStream(), MemoryBlocks(), self._context, now
                )
                self._views[name] = blank.describe(now)
            self._schedules[name].add_cost(time.thread_time() - began)
        self.due_at = min((each.due_at for each in self._schedules.values()), default=math.inf)
        return [
            self._views[name] for name, each in self.streams.items() if not each.settings.parent
        ]

    def _is_allowed(self, command: Command[Result], stream: Stream) -> bool:
        if self.store.is_in_use and _needs_saved_state(command, stream):
            return False
        if isinstance(command, Resume | Acknowledge | AnnounceMoves):
            return self.store.lease.may_resume
        return not isinstance(command, StopForAlert) or self._may_stop_for_gap(stream)

    def _may_stop_for_gap(self, stream: Stream) -> bool:
        """Not if another leader may have repaired the gap, and resumed the receiver."""
        lease = self.store.lease
        return lease.may_stop and not (lease.may_be_replaced and stream.may_be_repaired_unseen)

    def _find_stream(self, name: str) -> Stream | None:
        return self.streams.get(name)

    def _note_urgent(self, name: str) -> None:
        self._schedules[name].note_urgent()
        self.due_at = 0

    def _evaluate(self, name: str) -> None:
        with self._restart_on_failure(name):
            # The other process may have a hold or an acknowledgement that this one cannot read.
            may_stop = not self.store.is_in_use and self._may_stop_for_gap(self.streams[name])
            self.streams[name].evaluate(self._clock.instant(), may_stop)
        self._archive(name, self.streams[name].saved)

    def _archive(self, name: str, saved: SavedStream) -> None:
        """Only the report of incidents needs the archive, so a failure counts as that feature's."""
        with self._context.failures.isolate("incidents"):
            self.store.archive_changes(name, saved.ledger, self._clock.instant())

    def _describe(self, name: str) -> bool:
        with self._restart_on_failure(name):
            stream = self.streams[name]
            self.snapshots[name] = stream.snapshot
            self._known[name] = _KnownReceivers(name, stream.saved.ledger)
            self._views[name] = stream.describe(self._clock.instant())
            return True
        return False

    def _index_unconfigured(self) -> None:
        for name, saved in self._unconfigured.items():
            self._known[name] = _KnownReceivers(name, saved.ledger)

    def _save(self) -> None:
        # A new gap or a person's action is flushed to the disk, so that it survives a power loss.
        marks = {
            name: (each.saved.ledger.stream.gaps_opened, each.saved.ledger.control.audit_log[-1:])
            for name, each in self._unsaved.items()
        }
        durably = any(self._flushed.get(name) != mark for name, mark in marks.items())
        encoded = {}
        for name, stream in list(self._unsaved.items()):
            try:
                encoded[name] = EncodedStream(stream.encode(), self.store.blocks(name).encode())
                self._unencodable.pop(name, None)
            except Exception as error:
                self._skip_saving(name, error)
        try:
            if self.store.save(encoded, self._clock.instant(), durably):
                self._unsaved.clear()
                self._flushed |= {name: marks[name] for name in encoded}
        except StorageError as error:
            self._abandon_file(error)

    def _skip_saving(self, name: str, error: Exception) -> None:
        """The file keeps the stream's last state. Its next evaluation tries again."""
        if name not in self._unencodable:
            log.error("saving failed", stream=name, exc_info=error)
        self._unencodable[name] = type(error).__name__
        self.store.blocks(name).is_failing = True
        del self._unsaved[name]

    @contextmanager
    def _restart_on_failure(self, name: str) -> Iterator[None]:
        """Let a stream fail alone: a sidecar that crashes takes its whole pod out of service."""
        try:
            yield
        except StorageError as error:
            self._abandon_file(error)
        except Exception as error:
            log.exception("ledger failed", stream=name)
            message = (
                f"The ledger of {name} failed ({type(error).__name__}), and reads its topic again."
                " Its gaps and stops are kept. Please report this, with the log."
            )
            self._crash = (message, self._clock.now())
            self._restart_without_journal(name)

    def _abandon_file(self, error: StorageError) -> None:
        self.store.abandon(error)
        for name in self.streams:
            self._restart_without_journal(name)

    def _restart_without_journal(self, name: str) -> None:
        self.store.blocks(name, keep_unsaved=False)
        self._start(self.streams[name].spec, self.streams[name].saved)
        self.streams[name].apply(JournalLost())

    def _reopen(self) -> None:
        """Try the file again. The sidecar that this one replaces may have let go of it."""
        streams = self.store.open()
        if self.store.is_open and self.store.saved_at:
            self._join_clocks(self.store.saved_at, streams.values())
            self._taken_over_at = self._clock.now()
        self._opened_at = self._clock.now()
        for name, saved in streams.items():
            self._archive(name, saved)
            is_configured = name in self.streams
            # One that was removed meanwhile is still unsaved, and must not replace the file's.
            if in_memory := self.streams.get(name) or self._unsaved.get(name):
                saved.ledger.merge_control(in_memory.saved.ledger.control)
                self.store.blocks(name, keep_unsaved=False)
                self._start(in_memory.spec, saved)
                if not is_configured:
                    self._remove(name)
            else:
                self._unconfigured[name] = saved
        self._index_unconfigured()

    def _join_clocks(self, saved_at: Instant, saved: Iterable[SavedStream]) -> None:
        """Go on from the later of this process's time and the file's, and shorten no hold by it.

        The two differ by every step of the wall clock that only one of them has seen.
        """
        own = self._clock.instant()
        in_file = max(saved_at.monotonic, own.wall - saved_at.wall_offset)
        joined = max(own.monotonic, in_file)
        self._clock.advance_to(joined)
        for each in saved:
            each.ledger.control.shift_hold(joined - in_file)
        for stream in (self._unsaved | self.streams).values():
            stream.saved.ledger.control.shift_hold(joined - own.monotonic)

    def _start(self, spec: StreamSpec, saved: SavedStream, is_reload: bool = False) -> None:
        name, now = spec.settings.name, self._clock.instant()
        blocks, previous = self.store.blocks(name), self.streams.get(name)
        self.streams[name] = Stream(spec, saved, blocks, self._context, now, previous, is_reload)
        self._unsaved.pop(name, None)  # It is saved after its next evaluation.
        self._schedules[name], self.due_at = Schedule(spec.settings), 0
        self._undescribed.add(name)

    def _remove(self, name: str) -> None:
        """Stop running a stream. Its state is kept, and saved once more."""
        self._unsaved[name] = stream = self.streams.pop(name)
        self._unconfigured[name] = stream.saved
        self._archive(name, stream.saved)
        for by_stream in (self.snapshots, self._views, self._schedules, self._flushed):
            by_stream.pop(name, None)


def _needs_saved_state(command: Command[Result], stream: Stream) -> bool:
    """A person's stop and a hold outlive a takeover. What is done about a gap would not."""
    if isinstance(command, Resume):
        stops = stream.saved.ledger.control.stops.get(command.receiver)
        return stops is not None and stops.active is None
    return isinstance(command, StopForAlert | Acknowledge)


class _KnownReceivers:
    """The receivers of one stream that must not be forgotten, whether or not it is configured."""

    def __init__(self, stream: str, state: LedgerState) -> None:
        self.unresolved: list[KnownReceiver] = []
        self.remembered: list[KnownReceiver] = []
        source = state.stream.bootstrap, state.log.identity.topic or ""
        for name, progress in state.progress.items():
            known = KnownReceiver(stream, name, *source, name in state.stream.discovered_receivers)
            if state.is_unresolved(name):
                self.unresolved.append(known)
            has_history = progress.commits or progress.unidentified_losses or progress.blind_spots
            if known.discovered and has_history:
                self.remembered.append(known)
