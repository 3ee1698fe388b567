"""Runs a thread for each task. One that fails is started again, and disturbs no other."""

import threading
import time
from collections.abc import Iterable

import structlog

from exporter.backoff import Backoff
from exporter.workers import EngineClient, Task

JOIN_TIMEOUT = 3.0  # A worker that still waits for a dead broker holds nothing that needs saving.
FIRST_RETRY_DELAY, MAX_RETRY_DELAY = 1.0, 30.0

log = structlog.get_logger()


class Supervisor:
    """One thread at a time may use it. Only `join` blocks."""

    def __init__(self, engine: EngineClient) -> None:
        self._engine = engine
        self._workers: dict[str, _Worker] = {}

    def stop_all_but(self, tasks: Iterable[Task]) -> None:
        """Tell each worker to stop, unless one of these tasks has its name and its settings."""
        wanted = {task.name: task.settings for task in tasks}
        for name, worker in self._workers.items():
            if name not in wanted or wanted[name] != worker.task.settings:
                worker.stopping.set()

    def start(self, tasks: Iterable[Task]) -> None:
        """Start a worker for each task that has none, or whose worker was told to stop."""
        workers = {name: worker for name, worker in self._workers.items() if worker.is_alive()}
        for task in tasks:
            known = workers.get(task.name)
            if known is None or known.stopping.is_set():
                workers[task.name] = _Worker(task, self._engine, predecessor=known)
                workers[task.name].start()
        self._workers = workers

    def join(self) -> None:
        deadline = time.monotonic() + JOIN_TIMEOUT
        for worker in self._workers.values():
            worker.join(max(0, deadline - time.monotonic()))


class _Worker(threading.Thread):
    def __init__(
        self, task: Task, engine: EngineClient, predecessor: threading.Thread | None
    ) -> None:
        super().__init__(name=task.name, daemon=True)
        self.task, self.stopping = task, threading.Event()
        self._engine, self._predecessor = engine, predecessor

    def run(self) -> None:
        if self._predecessor:  # Two workers of one task at once could submit events out of order.
            self._predecessor.join()
            self._predecessor = None
        backoff = Backoff(FIRST_RETRY_DELAY, MAX_RETRY_DELAY)
        while not self.stopping.is_set():
            try:
                self.task.run(self._engine, self.stopping)
            except Exception:
                if not self.stopping.is_set():
                    log.exception("worker failed", worker=self.name)
                self.stopping.wait(backoff.next())
