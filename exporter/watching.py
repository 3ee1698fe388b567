"""The engine and its workers, kept in step with a configuration and with what is discovered."""

from collections.abc import Iterator
from functools import partial
from threading import Event as Signal
from threading import Lock, Thread
from typing import Self

from exporter import discovery
from exporter.config import Config, DiscoveryRule
from exporter.crew import Crew, Task
from exporter.engine import Engine
from exporter.ledger.events import Problem
from exporter.sources.clients import Connection
from exporter.sources.discovery import Matches, poll_matches
from exporter.store import Store
from exporter.wiring import Wiring


class Watching:
    def __init__(self, config: Config, wiring: Wiring, store: Store) -> None:
        self._config = self._running = config
        self._wiring = wiring
        self.engine = Engine(self._wiring.ledgers, store, config.poll_interval)
        self._crew = Crew(self.engine)
        self._found: dict[int, Matches] = {}  # By the rule's place.
        self._changing = Lock()
        self._stopping = Signal()
        self._thread = Thread(target=self.engine.run, args=[self._stopping], name="ledger")

    def __enter__(self) -> Self:
        self._thread.start()
        with self._changing:
            self._crew.hire(self._tasks())
        return self

    def __exit__(self, *exception: object) -> None:
        with self._changing:
            self._crew.dismiss_all_but([])
            self._stopping.set()
        self._thread.join()
        self._crew.join()

    def reconfigure(self, config: Config, wiring: Wiring) -> None:
        with self._changing:
            # What a rule has found stands until it has looked again, unless it now looks elsewhere.
            self._found = {
                place: self._found[place]
                for place, rule in enumerate(config.discover)
                if place in self._found
                and config.kafka_for(rule) == self._config.kafka_for(self._config.discover[place])
            }
            self._config = self._running = config
            self._wiring, notes = wiring, self.engine.notes
            notes.discovery = {p: n for p, n in notes.discovery.items() if p in self._found}
            self._apply()

    def _apply(self) -> None:
        config, rules = self._config, self._config.discover
        remembered = self.engine.remembered()
        found = [
            (rules[place], discovery.with_remembered(config, rules[place], topics, remembered))
            for place, topics in sorted(self._found.items())
        ]
        wanted = discovery.extended(config, found, self.engine.snapshot.unfinished)
        if wanted != self._running:
            self._wiring, self._running = Wiring(wanted), wanted
        tasks = self._tasks()
        self._crew.dismiss_all_but(tasks)
        self.engine.configure(self._wiring.ledgers, is_complete=len(found) == len(rules))
        self._crew.hire(tasks)

    def _tasks(self) -> list[Task]:
        return [*self._wiring.tasks, *self._surveys()]

    def _surveys(self) -> Iterator[Task]:
        for place, rule in enumerate(self._config.discover):
            kafka = self._config.kafka_for(rule)
            yield Task(
                f"discovery {place}", (rule, kafka), partial(self._survey, place, rule, kafka)
            )

    def _survey(
        self,
        place: int,
        rule: DiscoveryRule,
        kafka: dict[str, str],
        engine: Engine,
        stopping: Signal,
    ) -> None:
        def note(found: Matches | Problem) -> None:
            with self._changing:
                if stopping.is_set():
                    return
                problem = found.message if isinstance(found, Problem) else None
                engine.notes.discovery = engine.notes.discovery | {place: problem}
                if not isinstance(found, Problem):
                    self._found[place] = found
                    self._apply()

        poll_matches(Connection(kafka), rule, note, stopping)
