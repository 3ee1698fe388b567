"""Finds the topics and groups that a rule of discovery matches."""

from collections.abc import Callable
from threading import Event as Signal

from confluent_kafka import KafkaError, KafkaException

from exporter.config import DiscoveryRule
from exporter.ledger.events import Problem
from exporter.sources.clients import Connection
from exporter.sources.lister import Lister

# Each takes about 60 series and 40 KiB, so this is where one process stops being enough.
MOST_TOPICS = 2_000
MOST_RECEIVERS = 10_000

Found = dict[str, list[str]]  # Each topic, with the groups that have committed on it.


def survey(
    connection: Connection,
    rule: DiscoveryRule,
    tell: Callable[[Found | Problem], None],
    stopping: Signal,
) -> None:
    lister = Lister(connection)
    topics_of: dict[str, set[str]] = {}
    earlier: list[str] = []  # A topic that is missing only once may be being made anew.
    try:
        while not stopping.is_set():
            try:
                topics, groups = lister.names()
                topics_of = _topics_of(lister, list(filter(rule.wants_group, groups)), topics_of)
            except KafkaException as error:
                tell(connection.problem(error.args[0]))
            else:
                tell(_found(sorted(filter(rule.wants_topic, {*topics, *earlier})), topics_of))
                earlier = topics
            stopping.wait(rule.interval)
    finally:
        lister.close()


def _topics_of(
    lister: Lister, groups: list[str], known: dict[str, set[str]]
) -> dict[str, set[str]]:
    """A group that does not answer stays as it was known."""
    return {
        group: known.get(group, set()) if isinstance(found, KafkaError) else {t for t, _ in found}
        for group, found in lister.commits(dict.fromkeys(groups)).items()
    }


def _found(topics: list[str], topics_of: dict[str, set[str]]) -> Found | Problem:
    found: Found = {topic: [] for topic in topics}
    for group in sorted(topics_of):
        for topic in topics_of[group] & found.keys():
            found[topic].append(group)
    receivers = sum(map(len, found.values()))
    if len(found) > MOST_TOPICS or receivers > MOST_RECEIVERS:
        return Problem(
            f"{len(found):,} topics with {receivers:,} receivers match, and the limits are"
            f" {MOST_TOPICS:,} and {MOST_RECEIVERS:,}. Narrow the patterns.",
            incurable=True,
        )
    return found
