"""The worker threads. Each fails alone, and is replaced when its configuration changes."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from threading import Event as Signal
from threading import Thread

import structlog

from exporter.backoff import Backoff
from exporter.engine import Engine

STOP_WITHIN = 3.0  # A worker that waits on a dead broker holds nothing that needs saving.

log = structlog.get_logger()


@dataclass(frozen=True)
class Task:
    name: str
    made_from: object  # It runs on for as long as this stays equal.
    run: Callable[[Engine, Signal], None]  # Until the signal is set.


class Crew:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._workers: dict[str, _Worker] = {}

    def dismiss_all_but(self, tasks: Iterable[Task]) -> None:
        wanted = {task.name: task.made_from for task in tasks}
        for name, worker in self._workers.items():
            if name not in wanted or wanted[name] != worker.task.made_from:
                worker.stopping.set()

    def hire(self, tasks: Iterable[Task]) -> None:
        workers = {name: worker for name, worker in self._workers.items() if worker.is_alive()}
        for task in tasks:
            known = workers.get(task.name)
            if known is None or known.stopping.is_set():
                workers[task.name] = _Worker(task, self._engine, predecessor=known)
                workers[task.name].start()
        self._workers = workers

    def join(self) -> None:
        deadline = time.monotonic() + STOP_WITHIN
        for worker in self._workers.values():
            worker.join(max(0, deadline - time.monotonic()))


class _Worker(Thread):
    def __init__(self, task: Task, engine: Engine, predecessor: Thread | None) -> None:
        super().__init__(name=task.name, daemon=True)
        self.task, self.stopping = task, Signal()
        self._engine, self._predecessor = engine, predecessor

    def run(self) -> None:
        if self._predecessor:  # Or their readings could arrive out of order.
            self._predecessor.join()
            self._predecessor = None
        backoff = Backoff(first=1, cap=30)
        while not self.stopping.is_set():
            try:
                self.task.run(self._engine, self.stopping)
            except Exception:
                if not self.stopping.is_set():
                    log.exception("worker failed", worker=self.name)
                self.stopping.wait(backoff.next())
