"""Reads a cluster's log bounds and commits, in an order that cannot invent trouble."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event as Signal

from confluent_kafka import KafkaError, KafkaException

from exporter.backoff import Backoff
from exporter.ledger.events import Event, Extent, Group, Outage, Problem, Reading
from exporter.sources.clients import Connection, Partition
from exporter.sources.cluster import Cluster, TopicFacts

SETTINGS_INTERVAL = 30
FAILURES_PER_CLIENT = 3  # A client can cling to a cluster that has been made anew.

_MISSING = {KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_TOPIC}


@dataclass(frozen=True)
class Watch:
    topic: str
    groups: dict[str, str]  # By receiver. An empty name stands for no group.
    isolation: str
    tell: Callable[[Event], None]


class Poller:
    def __init__(self, connection: Connection, watches: list[Watch], interval: float) -> None:
        self._connection, self._watches, self._interval = connection, watches, interval
        self._cluster: Cluster | None = None
        self._facts: dict[str, TopicFacts | KafkaError] = {}
        self._settings: dict[str, dict[str, str]] = {}
        self._settings_at = 0.0

    def run(self, stopping: Signal) -> None:
        backoff = Backoff()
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
        self._drop_clients()

    def _drop_clients(self) -> None:
        if self._cluster:
            self._cluster.close()
        self._cluster, self._facts = None, {}

    def _round(self) -> bool:
        """Offsets count only if the same topic was there before and after they were read."""
        cluster = self._cluster = self._cluster or Cluster(self._connection)
        names = {watch.topic for watch in self._watches}
        before = self._facts or cluster.topics(names)
        known = {name: facts for name, facts in before.items() if isinstance(facts, TopicFacts)}
        if known and (time.time() - self._settings_at > SETTINGS_INTERVAL or not self._facts):
            self._settings, self._settings_at = cluster.topic_settings(known), time.time()
        readings = self._read(cluster, known)
        self._facts = cluster.topics(names)
        cluster.hear_errors()
        self._connection.note_success()

        is_steady = True
        for watch, reading in zip(self._watches, readings, strict=True):
            facts, old = self._facts[watch.topic], before[watch.topic]
            if isinstance(facts, KafkaError):
                watch.tell(self._outage(watch.topic, facts))
            elif reading and isinstance(old, TopicFacts) and _identity(old) == _identity(facts):
                watch.tell(reading)
            else:
                is_steady = False
        if not is_steady:
            self._drop_clients()
        return is_steady

    def _read(self, cluster: Cluster, topics: dict[str, TopicFacts]) -> list[Reading | None]:
        watches = [watch for watch in self._watches if watch.topic in topics]
        by_group: defaultdict[str, set[Partition]] = defaultdict(set)
        by_isolation: defaultdict[str, set[Partition]] = defaultdict(set)
        for watch in watches:
            leaders = topics[watch.topic].has_leader
            by_isolation[watch.isolation] |= {(watch.topic, p) for p in leaders if leaders[p]}
            for group in filter(None, watch.groups.values()):
                by_group[group] |= {(watch.topic, partition) for partition in leaders}

        began = time.time()
        starts = cluster.starts(set().union(*by_isolation.values()))
        commits = cluster.commits(by_group)
        members = cluster.members([g for g, found in commits.items() if isinstance(found, dict)])
        late_starts = cluster.starts(starts)
        ends = {
            level: cluster.ends(partitions & late_starts.keys(), level)
            for level, partitions in by_isolation.items()
        }
        ended = time.time()

        def extent(partition: Partition, isolation: str) -> Extent | None:
            end = ends[isolation].get(partition)
            return None if end is None else Extent(starts[partition], late_starts[partition], end)

        def group_on(name: str, topic: str) -> Group:
            answer = commits.get(name, {})
            if isinstance(answer, KafkaError):
                return Group(problem=self._connection.problem(answer))
            own = {partition: value for (of, partition), value in answer.items() if of == topic}
            return Group(own, members.get(name))

        def reading(watch: Watch, facts: TopicFacts) -> Reading:
            policy = self._settings.get(watch.topic, {}).get("cleanup.policy")
            return Reading(
                began,
                ended,
                {p: extent((watch.topic, p), watch.isolation) for p in facts.has_leader},
                {receiver: group_on(name, watch.topic) for receiver, name in watch.groups.items()},
                facts.cluster_id,
                facts.topic_id,
                compacted=None if policy is None else "compact" in policy,
            )

        return [reading(w, topics[w.topic]) if w.topic in topics else None for w in self._watches]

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
    return facts.cluster_id, facts.topic_id, len(facts.has_leader)
