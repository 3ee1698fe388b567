"""The engine and its workers, kept in step with the configuration and with what is discovered."""

import threading
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Self

from exporter.config import DiscoveryRule
from exporter.model.events import Problem
from exporter.runtime.discovery import with_discovered
from exporter.runtime.engine import Engine
from exporter.runtime.supervisor import Supervisor
from exporter.runtime.tuning import return_freed_memory
from exporter.runtime.wiring import Wiring
from exporter.sources.clients import Connection
from exporter.sources.discovery import Discovery, Matches, poll_matches
from exporter.storage.backend import Backend
from exporter.workers import EngineClient, ProcessNotes, Task


class Runtime:
    """Runs from `start` to `stop`, or for the duration of a `with` block."""

    def __init__(
        self, wiring: Wiring, state: Path | Backend, notes: ProcessNotes | None = None
    ) -> None:
        self._config, self._wiring = wiring.config, wiring  # The wiring has what is discovered too.
        self.engine = Engine(wiring, state, notes=notes)
        self._supervisor = Supervisor(self.engine)
        self._matches: dict[int, Matches] = {}  # By index of the discovery rule.
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._thread = threading.Thread(
            target=self.engine.run, args=[self._stopping], name="engine"
        )

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        self._thread.start()
        with self._lock:
            self._supervisor.start(self._tasks())

    def stop(self) -> None:
        with self._lock:
            self._supervisor.stop_all_but([])
            self._stopping.set()
        self._thread.join()
        self._supervisor.join()

    def reconfigure(self, wiring: Wiring) -> None:
        """Block until the engine has the new streams, and the new workers are started."""
        old, new, notes = self._config, wiring.config, self.engine.notes
        with self._lock:
            # A rule's matches stand until its next poll, unless it is now for another cluster.
            self._matches = {
                index: self._matches[index]
                for index, rule in enumerate(new.discover)
                if index in self._matches
                if new.kafka_for(rule) == old.kafka_for(old.discover[index])
            }
            problems = notes.discovery_problems.items()
            notes.discovery_problems = {i: each for i, each in problems if i in self._matches}
            notes.discoveries = {i: d for i, d in notes.discoveries.items() if i in self._matches}
            self._config = new
            self._update(wiring)

    def _update(self, wiring: Wiring) -> None:
        rules, snapshot = self._config.discover, self.engine.snapshot
        matches = [(rules[index], found) for index, found in sorted(self._matches.items())]
        remembered = list(chain.from_iterable(snapshot.remembered.values()))
        wanted = with_discovered(self._config, matches, remembered, snapshot.status.unfinished)
        if wanted != wiring.config:
            wiring = wiring.rewired(wanted)
        has_changed, self._wiring = wiring is not self._wiring, wiring
        tasks = self._tasks()
        self._supervisor.stop_all_but(tasks)
        self.engine.configure(self._wiring.streams, discovery_has_run=len(matches) == len(rules))
        self._supervisor.start(tasks)
        if has_changed:
            return_freed_memory()

    def _tasks(self) -> list[Task]:
        return [*self._wiring.tasks, *self._discovery_tasks()]

    def _discovery_tasks(self) -> Iterator[Task]:
        for index, rule in enumerate(self._config.discover):
            kafka = self._config.kafka_for(rule)
            run = partial(self._discover, index, rule, kafka)
            yield Task(f"discovery {index}", (rule, kafka), run)

    def _discover(
        self,
        index: int,
        rule: DiscoveryRule,
        kafka: dict[str, str],
        engine: EngineClient,
        stopping: threading.Event,
    ) -> None:
        def record(found: Discovery | Problem) -> None:
            with self._lock:
                if stopping.is_set():
                    return
                problem = found.message if isinstance(found, Problem) else None
                engine.notes.discovery_problems = engine.notes.discovery_problems | {index: problem}
                others = {i: each for i, each in engine.notes.discoveries.items() if i != index}
                if isinstance(found, Problem):
                    engine.notes.discoveries = others
                else:
                    engine.notes.discoveries = others | {index: found.view}
                    self._matches[index] = found.matches
                    self._update(self._wiring)

        poll_matches(Connection(kafka), rule, record, stopping)
