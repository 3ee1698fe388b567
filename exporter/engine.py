"""The one thread that owns the ledgers: it applies events, saves, and publishes a snapshot."""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, Full, Queue
from threading import Condition
from threading import Event as Signal
from typing import Any, TypeVar

import structlog

from exporter.ledger.describe import describe
from exporter.ledger.events import Event, TailPlan
from exporter.ledger.settings import RECENT, StreamSettings
from exporter.ledger.stream import StreamLedger, StreamState
from exporter.ledger.views import Snapshot, StreamView
from exporter.store import StorageError, Store

QUEUED_EVENTS = 16  # A full queue holds the tails back, which keeps memory flat.
SHORTEST_TURN = 0.02
LONGEST_TURN = 1.0  # States change with time alone, as when work has waited too long.
REOPEN_INTERVAL = 2.0

_T = TypeVar("_T")
_Work = tuple[str, Event | tuple[Callable[[StreamLedger], Any], Future[Any]]]

log = structlog.get_logger()


def dead_letters_key(stream: str, receiver: str) -> str:
    return f"{stream}\t{receiver}"  # No name can hold a tab.


class Engine:
    def __init__(
        self, streams: list[StreamSettings], dead_letters: list[StreamSettings], store: Store
    ) -> None:
        self.started_at = time.time()
        self.listeners: list[Callable[[Snapshot, Snapshot], None]] = []
        self.unmatched_stops: Counter[str] = Counter()
        self._streams, self._store = streams, store
        self._settings = {settings.name: settings for settings in (*streams, *dead_letters)}
        self._work: Queue[_Work] = Queue(QUEUED_EVENTS)
        self._stopped = Signal()
        self._published = Condition()
        self._ledgers: dict[str, StreamLedger] = {}
        self._changed: set[str] = set()
        self._unsaved: set[str] = set()
        self._answers: list[Callable[[], None]] = []
        self._views: dict[str, StreamView] = {}
        self._milestones: dict[str, tuple[int, object]] = {}
        self._fault: tuple[str, float] | None = None
        self._opened_at = self._all_reviewed_at = time.monotonic()
        saved = store.open()
        for name in self._settings:
            self._begin(name, saved.get(name, StreamState()))
        self.snapshot = self._picture(set(self._settings))

    def tell(self, stream: str, event: Event) -> None:
        self._put((stream, event))

    def ask(self, stream: str, command: Callable[[StreamLedger], _T]) -> Future[_T]:
        """The answer comes once the command's effect is saved and published."""
        answer: Future[_T] = Future()
        self._put((stream, (command, answer)))
        return answer

    def await_snapshot(self, after: Snapshot) -> None:
        with self._published:
            self._published.wait_for(lambda: self.snapshot is not after, 2 * LONGEST_TURN)

    def plan(self, stream: str) -> TailPlan | None:
        return self._ledgers[stream].tailing.plan

    def run(self, stopping: Signal) -> None:
        earliest = 0.0
        try:
            while not stopping.is_set():
                due = earliest if self._changed else self._all_reviewed_at + LONGEST_TURN
                if (wait := due - time.monotonic()) > 0:
                    with suppress(Empty):
                        self._do(*self._work.get(timeout=wait))
                    continue
                began = time.monotonic()
                self._turn()
                # However costly a turn is, reading keeps two thirds of the thread.
                earliest = time.monotonic() + max(SHORTEST_TURN, 2 * (time.monotonic() - began))
            self._turn()
        finally:
            self._stopped.set()
            self._store.close()

    def _put(self, work: _Work) -> None:
        while not self._stopped.is_set():
            with suppress(Full):
                return self._work.put(work, timeout=0.2)
        return None

    def _do(
        self, stream: str, work: Event | tuple[Callable[[StreamLedger], Any], Future[Any]]
    ) -> None:
        self._changed.add(stream)
        if not isinstance(work, tuple):
            self._guarded(stream, lambda ledger: ledger.apply(work))
            return
        command, answer = work
        self._guarded(stream, lambda ledger: ledger.review(time.time()))
        try:
            result = command(self._ledgers[stream])
        except Exception as error:
            answer.set_exception(error)
        else:
            self._answers.append(lambda: answer.set_result(result))

    def _turn(self) -> None:
        if time.monotonic() - self._all_reviewed_at >= LONGEST_TURN:
            self._all_reviewed_at, self._changed = time.monotonic(), set(self._ledgers)
        if not self._store.is_open and time.monotonic() - self._opened_at > REOPEN_INTERVAL:
            self._reopen()
        changed, self._changed = self._changed, set()
        for name in changed:
            self._guarded(name, lambda ledger: ledger.review(time.time()))
        self._save(changed)
        before, self.snapshot = self.snapshot, self._picture(changed)
        with self._published:
            self._published.notify_all()
        for listener in self.listeners:
            listener(before, self.snapshot)
        while self._answers:
            self._answers.pop()()

    def _save(self, changed: set[str]) -> None:
        self._unsaved |= changed
        states = {name: self._ledgers[name].state for name in self._unsaved}
        milestones = {name: (s.gaps_opened, s.acts[-1:]) for name, s in states.items()}
        is_momentous = any(self._milestones.get(name) != new for name, new in milestones.items())
        try:
            if self._store.save(states, durably=is_momentous):
                self._unsaved.clear()
                self._milestones |= milestones
        except StorageError as error:
            self._abandon(error)

    def _picture(self, changed: set[str]) -> Snapshot:
        now = time.time()
        for settings in self._streams:
            name = settings.name
            keys = {r.name: dead_letters_key(name, r.name) for r in settings.receivers}

            def take(ledger: StreamLedger, keys: dict[str, str] = keys) -> None:
                letters = {r: self._ledgers[key] for r, key in keys.items() if key in self._ledgers}
                self._views[ledger.settings.name] = describe(ledger, now, letters)

            if not changed.isdisjoint({name, *keys.values()}) and not self._guarded(name, take):
                take(self._ledgers[name])
        fault = self._fault[0] if self._fault and now - self._fault[1] < RECENT else None
        views = [self._views[settings.name] for settings in self._streams]
        store, unmatched = self._store, dict(self.unmatched_stops)
        return Snapshot(now, self.started_at, store.problem, store.is_open, fault, views, unmatched)

    def _guarded(self, name: str, step: Callable[[StreamLedger], None]) -> bool:
        """A sidecar that crashes takes its pod out of service, so a stream fails alone."""
        try:
            step(self._ledgers[name])
        except StorageError as error:
            self._abandon(error)
        except Exception as error:
            log.exception("ledger failed", stream=name)
            self._fault = (
                f"The ledger of {name} failed ({type(error).__name__}) and began to read afresh."
                " Its gaps and stops are kept. Please report this, with the log.",
                time.time(),
            )
            self._read_afresh(name)
        else:
            return True
        return False

    def _abandon(self, error: StorageError) -> None:
        self._store.abandon(error)
        for name in self._ledgers:
            self._read_afresh(name)

    def _read_afresh(self, name: str) -> None:
        self._begin(name, self._ledgers[name].state)
        self._ledgers[name].forget_journal()

    def _reopen(self) -> None:
        """As when the sidecar that this one replaces lets go of the file."""
        self._opened_at = time.monotonic()
        for name, saved in self._store.open().items():
            if name in self._ledgers:
                saved.keep_stops_of(self._ledgers[name].state)
                self._begin(name, saved)

    def _begin(self, name: str, state: StreamState) -> None:
        blocks, old = self._store.blocks(name), self._ledgers.get(name)
        ledger = StreamLedger(self._settings[name], state, blocks, time.time())
        ledger.tailing.epoch = old.tailing.epoch if old else 0
        self._ledgers[name] = ledger
        self._changed.add(name)
