"""Reads a cluster's log bounds and commits once, in an order that cannot invent trouble."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from confluent_kafka import KafkaError

from exporter.ledger.events import Event, Extent, Group, Reading
from exporter.sources.clients import Connection, Partition
from exporter.sources.cluster import Cluster, TopicFacts


@dataclass(frozen=True)
class Watch:
    topic: str
    groups: dict[str, str]  # By receiver. An empty name stands for no group.
    isolation: str
    tell: Callable[[Event], None]
    tailed: bool = True
    known_ends: Callable[[], dict[int, tuple[int, int]]] = dict  # With their leaders' epochs.


class Round:
    def __init__(
        self,
        cluster: Cluster,
        connection: Connection,
        watches: list[Watch],
        topics: dict[str, TopicFacts],
    ) -> None:
        self._connection, self._topics = connection, topics
        by_group: defaultdict[str, set[Partition]] = defaultdict(set)
        by_isolation: defaultdict[str, set[Partition]] = defaultdict(set)
        for watch in watches:
            layouts = topics[watch.topic].layouts if watch.topic in topics else {}
            led = {(watch.topic, p) for p, layout in layouts.items() if layout.leader is not None}
            by_isolation[watch.isolation] |= led
            for group in filter(None, watch.groups.values() if layouts else ()):
                by_group[group] |= {(watch.topic, partition) for partition in layouts}

        self._began = time.time()
        self._starts = cluster.starts(set().union(*by_isolation.values()))
        self._commits = cluster.commits(by_group)
        answered = [name for name, found in self._commits.items() if isinstance(found, dict)]
        self._described = cluster.groups(answered)
        self._late_starts = cluster.starts(self._starts)
        self._ends = {
            level: cluster.led_ends(partitions & self._late_starts.keys(), level)
            for level, partitions in by_isolation.items()
        }
        self._ended = time.time()

    def reading(self, watch: Watch, settings: dict[str, str]) -> Reading:
        facts, policy = self._topics[watch.topic], settings.get("cleanup.policy")
        return Reading(
            self._began,
            self._ended,
            {p: self._extent((watch.topic, p), watch.isolation) for p in facts.layouts},
            {receiver: self._group(name, watch.topic) for receiver, name in watch.groups.items()},
            facts.cluster_id,
            facts.topic_id,
            compacted=None if policy is None else "compact" in policy,
            layouts=facts.layouts,
            brokers=facts.brokers,
        )

    def _extent(self, partition: Partition, isolation: str) -> Extent | None:
        end = self._ends[isolation].get(partition)
        if end is None:
            return None
        return Extent(self._starts[partition], self._late_starts[partition], *end)

    def _group(self, name: str, topic: str) -> Group:
        found, described = self._commits.get(name, {}), self._described.get(name)
        if isinstance(found, KafkaError):
            return Group(problem=self._connection.problem(found))
        commits = {p: found[topic, p] for p in self._topics[topic].layouts if (topic, p) in found}
        if described is None:
            return Group(commits)
        return Group(commits, described.members, membership=described.on(topic))
