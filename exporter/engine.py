"""The one thread that owns the ledgers: it applies events, saves, and publishes a snapshot."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, Full, Queue
from threading import Condition
from threading import Event as Signal
from typing import TypeVar

from exporter.ledger.events import Batch, Event, TailPlan
from exporter.ledger.picture.views import Snapshot, Unfinished
from exporter.ledger.settings import StreamSettings
from exporter.ledger.stream import StreamLedger
from exporter.shelf import Shelf
from exporter.store import Store

QUEUED_EVENTS = 8  # A full queue holds the tails back, which keeps memory flat.
MOST_UNSAVED = 20_000  # Records, which take memory until they are.
SHORTEST_TURN = 0.02
LONGEST_TURN = 1.0  # A snapshot is never older.
LONGEST_REST = 10.0  # States change with time alone, so a ledger is reviewed with no event too.

_T = TypeVar("_T")


@dataclass
class Notes:
    """What other threads have to say of the process, for the next snapshot."""

    unmatched_stops: Counter[str] = field(default_factory=Counter)
    reload_problem: str | None = None
    serves_kafka_exporter: bool = False
    discovery: dict[int, str | None] = field(default_factory=dict)  # Each rule's problem.


class Engine:
    def __init__(self, ledgers: list[StreamSettings], store: Store, poll_interval: float) -> None:
        self.started_at = time.time()
        self.notes = Notes()
        self.listeners: list[Callable[[Snapshot, Snapshot], None]] = []
        self._shelf = Shelf(ledgers, store)
        self._rest = min(LONGEST_REST, max(LONGEST_TURN, 2 * poll_interval))
        self._work: Queue[Callable[[], None]] = Queue(QUEUED_EVENTS)
        self._stopped = Signal()
        self._published = Condition()
        self._answers: list[Callable[[], None]] = []
        self._unsaved = 0
        self.snapshot = self._picture()

    def tell(self, stream: str, event: Event, unless: Signal | None = None) -> None:
        """Once `unless` is set, the event may be meant for another configuration, so is dropped."""

        def apply() -> None:
            if not (unless and unless.is_set()):
                self._shelf.change(stream, lambda ledger: ledger.apply(event))
                self._unsaved += len(event.records) if isinstance(event, Batch) else 0

        self._put(apply)

    def ask(self, stream: str, command: Callable[[StreamLedger], _T]) -> Future[_T]:
        """The answer comes once the command's effect is saved and published."""

        def carry_out() -> _T:
            self._shelf.change(stream, lambda ledger: ledger.review(time.time()))
            return command(self._shelf.ledgers[stream])

        return self._call(carry_out)

    def configure(self, ledgers: list[StreamSettings], is_complete: bool) -> None:
        """Unless the list is complete, a discovered stream that it lacks may yet be found."""
        self._call(lambda: self._shelf.configure(ledgers, is_complete)).result()

    def remembered(self) -> list[Unfinished]:
        return self._call(self._shelf.remembered).result()

    def await_snapshot(self, after: Snapshot) -> None:
        with self._published:
            self._published.wait_for(lambda: self.snapshot is not after, 2 * LONGEST_TURN)

    def plan(self, stream: str) -> TailPlan | None:
        ledger = self._shelf.ledgers.get(stream)
        return ledger.tailing.plan if ledger else None

    def known_ends(self, stream: str) -> dict[int, tuple[int, int]]:
        ledger = self._shelf.ledgers.get(stream)
        logs = ledger.topic.logs.copy() if ledger else {}
        return {partition: end for partition, log in logs.items() if (end := log.known_end)}

    def run(self, stopping: Signal) -> None:
        earliest = latest = 0.0
        try:
            while not stopping.is_set():
                due = earliest if self._shelf.has_changed or self._answers else latest
                if (wait := due - time.monotonic()) > 0 and self._unsaved < MOST_UNSAVED:
                    with suppress(Empty):
                        self._work.get(timeout=wait)()
                    continue
                began = time.monotonic()
                self._turn()
                ended = time.monotonic()
                # However costly a turn is, reading keeps two thirds of the thread.
                earliest = ended + max(SHORTEST_TURN, 2 * (ended - began))
                latest = max(earliest, ended + LONGEST_TURN)
            self._turn()
        finally:
            self._stopped.set()
            self._shelf.store.close()

    def _call(self, function: Callable[[], _T]) -> Future[_T]:
        answer: Future[_T] = Future()

        def call() -> None:
            try:
                self._answers.append(partial(answer.set_result, function()))
            except Exception as error:
                answer.set_exception(error)

        if not self._put(call):
            answer.cancel()
        return answer

    def _put(self, work: Callable[[], None]) -> bool:
        while not self._stopped.is_set():
            with suppress(Full):
                self._work.put(work, timeout=0.2)
                return True
        return False

    def _turn(self) -> None:
        self._shelf.review_and_save(self._rest)
        self._unsaved = 0
        before, self.snapshot = self.snapshot, self._picture()
        with self._published:
            self._published.notify_all()
        for listener in self.listeners:
            listener(before, self.snapshot)
        while self._answers:
            self._answers.pop()()

    def _picture(self) -> Snapshot:
        shelf, notes, now = self._shelf, self.notes, time.time()
        unfinished = shelf.unfinished()
        return Snapshot(
            at=now,
            started_at=self.started_at,
            streams=shelf.views(now),
            storage_problem=shelf.store.problem,
            state_loaded=shelf.store.is_open,
            fault=shelf.fault(now),
            unfinished=unfinished,
            warnings=list(self._warnings(unfinished)),
            unmatched_stops=dict(notes.unmatched_stops),
            reload_problem=notes.reload_problem,
            serves_kafka_exporter=notes.serves_kafka_exporter,
            discovery_problems=list(notes.discovery.values()),
        )

    def _warnings(self, unfinished: list[Unfinished]) -> Iterator[str]:
        if problem := self.notes.reload_problem:
            yield f"The old configuration is in force, as the new one is wrong: {problem}"
        for problem in filter(None, self.notes.discovery.values()):
            yield f"Discovery fails. {problem}"
        for each in unfinished:
            ledger = self._shelf.ledgers.get(each.stream)
            if not each.discovered and not (ledger and each.receiver in ledger.receivers):
                yield (
                    f"{each.stream}/{each.receiver} has an open gap or a stop, but is no longer"
                    " configured. Configure it again to end that."
                )
