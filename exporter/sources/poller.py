"""Polls a cluster for its watches, and tells each what was read or why nothing was."""

import time
from threading import Event as Signal

from confluent_kafka import KafkaError, KafkaException

from exporter.backoff import Backoff
from exporter.ledger.events import Outage, Problem, Reading
from exporter.sources.clients import Connection
from exporter.sources.cluster import Cluster, TopicFacts
from exporter.sources.heads import Heads, with_heads
from exporter.sources.rewrites import with_rewrites
from exporter.sources.round import Round, Watch

SETTINGS_INTERVAL = 30
FAILURES_PER_CLIENT = 3  # A client can cling to a cluster that has been made anew.
LONGEST_PROBE = 2.0

_MISSING = {KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_TOPIC}


class Poller:
    def __init__(self, connection: Connection, watches: list[Watch], interval: float) -> None:
        self._connection, self._watches, self._interval = connection, watches, interval
        self._cluster: Cluster | None = None
        self._heads: dict[str, Heads] = {}  # By isolation level.
        self._facts: dict[str, TopicFacts | KafkaError] = {}
        self._settings: dict[str, dict[str, str]] = {}
        self._settings_at = 0.0

    def run(self, stopping: Signal) -> None:
        backoff = Backoff()
        try:
            while not stopping.is_set():
                began = time.monotonic()
                try:
                    is_steady = self._round()
                except KafkaException as error:
                    self._fail(error.args[0])
                    delay = backoff.next()
                    if backoff.failures % FAILURES_PER_CLIENT == 0:
                        self._drop_clients()
                else:
                    backoff.reset()
                    delay = self._interval - (time.monotonic() - began) if is_steady else 0.02
                stopping.wait(max(delay, 0.01))
        finally:
            self._drop_clients()

    def _drop_clients(self) -> None:
        for client in filter(None, (self._cluster, *self._heads.values())):
            client.close()
        self._cluster, self._heads, self._facts = None, {}, {}

    def _round(self) -> bool:
        """Offsets count only if the same topic was there before and after they were read."""
        cluster = self._cluster = self._cluster or Cluster(self._connection)
        names = {watch.topic for watch in self._watches}
        before = self._facts or cluster.topics(names)
        known = {name: facts for name, facts in before.items() if isinstance(facts, TopicFacts)}
        if known and (time.time() - self._settings_at > SETTINGS_INTERVAL or not self._facts):
            self._settings, self._settings_at = cluster.topic_settings(known), time.time()
        round = Round(cluster, self._connection, self._watches, known)
        self._facts = cluster.topics(names)
        cluster.hear_errors()
        self._connection.note_success()

        is_steady = True
        untailed: list[tuple[Watch, Reading]] = []
        for watch in self._watches:
            facts, old = self._facts[watch.topic], known.get(watch.topic)
            if isinstance(facts, KafkaError):
                watch.tell(self._outage(watch.topic, facts))
            elif old is None or _identity(old) != _identity(facts):
                is_steady = False
            elif watch.tailed:
                watch.tell(round.reading(watch, self._settings.get(watch.topic, {})))
            else:
                untailed.append((watch, round.reading(watch, self._settings.get(watch.topic, {}))))
        self._tell_with_heads(untailed)
        if not is_steady:
            self._drop_clients()
        return is_steady

    def _tell_with_heads(self, readings: list[tuple[Watch, Reading]]) -> None:
        for level in {watch.isolation for watch, _ in readings}:
            if level not in self._heads:
                properties = self._connection.properties | {"isolation.level": level}
                self._heads[level] = Heads(Connection(properties))
            own = [(watch, reading) for watch, reading in readings if watch.isolation == level]
            own = with_rewrites(self._heads[level], own, LONGEST_PROBE)
            for watch, reading in with_heads(self._heads[level], own, LONGEST_PROBE):
                watch.tell(reading)

    def _outage(self, topic: str, error: KafkaError) -> Outage:
        if error.code() in _MISSING:
            return Outage(time.time(), Problem(f"The topic {topic} does not exist."), True)
        return Outage(time.time(), self._connection.problem(error))

    def _fail(self, error: KafkaError) -> None:
        if self._cluster:
            self._cluster.hear_errors()
        self._facts = {}
        outage = Outage(time.time(), self._connection.problem(error))
        for watch in self._watches:
            watch.tell(outage)


def _identity(facts: TopicFacts) -> tuple[str | None, str | None, int]:
    return facts.cluster_id, facts.topic_id, len(facts.layouts)
