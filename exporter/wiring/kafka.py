"""A tail for each topic whose records are read, and a poller for each cluster."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from threading import Event as Signal

from exporter.config import Config, ConfigError, DiscoveryRule, StreamConfig
from exporter.crew import Task
from exporter.engine import Engine
from exporter.sources.clients import Connection, check_properties
from exporter.sources.cluster import PollTarget
from exporter.sources.poller import Poller
from exporter.sources.tail import Tail
from exporter.wiring.feeds import Feed, feeds


def tasks(config: Config) -> Iterator[Task]:
    _check(config, "streams", config.streams)
    _check(config, "discover", config.discover)
    clusters: defaultdict[frozenset[tuple[str, str]], list[Feed]] = defaultdict(list)
    for feed in feeds(config):
        clusters[frozenset(feed.kafka.items())].append(feed)
        if feed.settings.tailed:
            made_from = (feed.kafka, feed.settings.topic, feed.format_settings)
            yield Task(f"tail {feed.settings.name}", made_from, partial(_tail, feed))
    for properties, own in clusters.items():
        poll = partial(_poll, own, config.poll_interval)
        yield Task(f"poller {hash(properties):x}", (own, config.poll_interval), poll)


def _tail(feed: Feed, engine: Engine, stopping: Signal) -> None:
    name, topic = feed.settings.name, feed.settings.topic
    connection = Connection(feed.kafka | {"isolation.level": feed.isolation})
    tell = partial(engine.tell, name, unless=stopping)
    try:
        Tail(connection, topic, feed.format, partial(engine.plan, name), tell).run(stopping)
    finally:  # The next tail must not begin where this one did.
        engine.ask(name, lambda ledger: ledger.tailing.lose_place(time.time()))


def _poll(feeds: list[Feed], interval: float, engine: Engine, stopping: Signal) -> None:
    watches = [
        PollTarget(
            feed.settings.topic,
            {receiver.name: receiver.group for receiver in feed.settings.receivers},
            feed.isolation,
            partial(engine.tell, feed.settings.name, unless=stopping),
            feed.settings.tailed,
            partial(engine.known_ends, feed.settings.name),
        )
        for feed in feeds
    ]
    Poller(Connection(feeds[0].kafka), watches, interval).run(stopping)


def _check(config: Config, key: str, sections: Sequence[StreamConfig | DiscoveryRule]) -> None:
    checked = []
    for index, section in enumerate(sections):
        if section.kafka in checked:
            continue
        checked.append(section.kafka)
        try:
            check_properties(config.kafka_for(section))
        except ValueError as error:
            place = f"kafka and {key}[{index}].kafka" if section.kafka else "kafka"
            raise ConfigError(f"{place}: {error}") from None
