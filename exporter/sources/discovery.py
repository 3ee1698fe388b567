"""Finds the topics and groups that a discovery rule matches."""

import threading
from collections.abc import Callable

from confluent_kafka import KafkaException

from exporter.config import DiscoveryRule
from exporter.model.events import Problem
from exporter.sources.clients import Connection
from exporter.sources.lister import lister_of

# Each receiver takes about 60 series and 40 KiB. Beyond these limits, one process is not enough.
MAX_TOPICS = 2_000
MAX_RECEIVERS = 10_000

Matches = dict[str, list[str]]  # Each topic, with the groups that have committed on it.


def poll_matches(
    connection: Connection,
    rule: DiscoveryRule,
    submit: Callable[[Matches | Problem], None],
    stopping: threading.Event,
) -> None:
    """Submits the rule's matches, or a problem, at each interval until `stopping` is set."""
    lister = lister_of(connection)
    earlier: list[str] = []  # Keep a missing topic for one more poll: it may be recreated.
    try:
        while not stopping.is_set():
            try:
                topics, groups = lister.names()
                topics_of = lister.topics_of(list(filter(rule.wants_group, groups)), rule.interval)
            except KafkaException as error:
                submit(connection.problem(error.args[0]))
            else:
                submit(_matches(sorted(filter(rule.wants_topic, {*topics, *earlier})), topics_of))
                earlier = topics
            stopping.wait(rule.interval)
    finally:
        lister.close()


def _matches(topics: list[str], topics_of: dict[str, set[str]]) -> Matches | Problem:
    found: Matches = {topic: [] for topic in topics}
    for group in sorted(topics_of):
        for topic in topics_of[group] & found.keys():
            found[topic].append(group)
    receivers = sum(map(len, found.values()))
    if len(found) > MAX_TOPICS or receivers > MAX_RECEIVERS:
        return Problem(
            f"{len(found):,} topics with {receivers:,} receivers match, and the limits are"
            f" {MAX_TOPICS:,} and {MAX_RECEIVERS:,}. Narrow the patterns.",
            retryable=False,
        )
    return found
