"""Turns a configuration into the ledgers' settings and the workers that feed them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from threading import Event as Signal

from exporter.brakes import BRAKES, Brake, Target
from exporter.brakes.driver import Driver
from exporter.checkpoints import poller as checkpoints
from exporter.config import Config, ConfigError, schema
from exporter.engine import Engine, dead_letters_key
from exporter.formats import FORMATS, Format
from exporter.formats.dead_letters import DeadLetters
from exporter.ledger.settings import ReceiverSettings, StreamSettings
from exporter.sources.clients import Connection, check_properties
from exporter.sources.poller import Poller, Watch
from exporter.sources.tail import Tail
from exporter.store import Store

Worker = Callable[[Signal], None]


@dataclass(frozen=True)
class Feed:
    """A topic, and the ledger that it feeds."""

    settings: StreamSettings
    format: Format
    kafka: dict[str, str]

    @property
    def isolation(self) -> str:
        return self.kafka.get("isolation.level", self.format.isolation).lower()


class Wiring:
    def __init__(self, config: Config) -> None:
        """Raises ConfigError for what only the clients can tell is wrong. Nothing is contacted."""
        self.config = config
        self.streams = [_stream_feed(config, stream) for stream in config.streams]
        self.dead_letters = [
            _dead_letter_feed(config, stream, receiver)
            for stream in config.streams
            for receiver in stream.receivers
            if receiver.dead_letter_topic
        ]
        self._check_kafka()
        self._checkpoints = list(_checkpoint_sources(config))
        self._brakes = list(_brakes(config))

    def engine(self, store: Store) -> Engine:
        streams = [feed.settings for feed in self.streams]
        return Engine(streams, [feed.settings for feed in self.dead_letters], store)

    def workers(self, engine: Engine) -> Iterator[tuple[str, Worker]]:
        interval = self.config.poll_interval
        clusters: defaultdict[frozenset[tuple[str, str]], list[Watch]] = defaultdict(list)
        for feed in (*self.streams, *self.dead_letters):
            name, topic = feed.settings.name, feed.settings.topic
            tell = partial(engine.tell, name)
            connection = Connection(feed.kafka | {"isolation.level": feed.isolation})
            tail = Tail(connection, topic, feed.format, partial(engine.plan, name), tell)
            yield f"tail {topic}", tail.run
            groups = {receiver.name: receiver.group for receiver in feed.settings.receivers}
            clusters[frozenset(feed.kafka.items())].append(
                Watch(topic, groups, feed.isolation, tell)
            )
        for properties, watches in clusters.items():
            yield "poller", Poller(Connection(dict(properties)), watches, interval).run
        for stream, receiver, source in self._checkpoints:
            tell = partial(engine.tell, stream)
            yield (
                f"checkpoint {stream}",
                partial(checkpoints.poll, source, receiver, interval, tell),
            )
        for stream, receiver, name, brake in self._brakes:
            yield f"brake {name}", Driver(engine, stream, receiver, name, brake).run

    def _check_kafka(self) -> None:
        checked = []
        for index, stream in enumerate(self.config.streams):
            if stream.kafka in checked:
                continue
            checked.append(stream.kafka)
            try:
                check_properties(self.config.kafka_for(stream))
            except ValueError as error:
                key = f"kafka and streams[{index}].kafka" if stream.kafka else "kafka"
                raise ConfigError(f"{key}: {error}") from None


def _stream_feed(config: Config, stream: schema.Stream) -> Feed:
    format = FORMATS[stream.format](stream)
    settings = StreamSettings(
        name=stream.name,
        topic=stream.topic,
        bootstrap=config.kafka_for(stream)["bootstrap.servers"],
        format=stream.format,
        chained=format.chained,
        receivers=tuple(_receiver_settings(each, format) for each in stream.receivers),
        stale_after=config.stale_after,
        journal_limit=stream.journal_limit,
    )
    return Feed(settings, format, config.kafka_for(stream))


def _receiver_settings(receiver: schema.Receiver, format: Format) -> ReceiverSettings:
    checks_order = format.checks_order if receiver.checks_order is None else receiver.checks_order
    return ReceiverSettings(
        name=receiver.name,
        group=receiver.group,
        checks_order=checks_order,
        has_checkpoint=receiver.checkpoint is not None,
        grace=receiver.checkpoint.grace if receiver.checkpoint else schema.DEFAULT_GRACE,
        max_age=receiver.max_age,
        stall_after=receiver.stall_after,
        longest_back_off=format.longest_back_off if checks_order else 0,
        stop_on_gap=receiver.stop_on_gap,
        brakes=_brake_names(receiver),
    )


def _brake_names(receiver: schema.Receiver) -> tuple[str, ...]:
    kinds = [brake.kind for brake in receiver.brakes]
    numbers = [kinds[:index].count(kind) + 1 for index, kind in enumerate(kinds)]
    return tuple(k if n == 1 else f"{k}-{n}" for k, n in zip(kinds, numbers, strict=True))


def _brakes(config: Config) -> Iterator[tuple[str, str, str, Brake]]:
    for index, stream in enumerate(config.streams):
        target = Target(stream.topic, config.kafka_for(stream))
        for number, receiver in enumerate(stream.receivers):
            names = _brake_names(receiver)
            for place, (name, each) in enumerate(zip(names, receiver.brakes, strict=True)):
                try:
                    brake = BRAKES[each.kind](getattr(each, each.kind), target)
                except ValueError as error:
                    key = f"streams[{index}].receivers[{number}].brakes[{place}].{each.kind}"
                    raise ConfigError(f"{key}: {error}") from None
                yield stream.name, receiver.name, name, brake


def _dead_letter_feed(config: Config, stream: schema.Stream, receiver: schema.Receiver) -> Feed:
    # What a topic still holds is the queue of a receiver that never commits.
    settings = StreamSettings(
        name=dead_letters_key(stream.name, receiver.name),
        topic=receiver.dead_letter_topic or "",
        format="raw",
        chained=False,
        receivers=(ReceiverSettings("held"),),
        stale_after=config.stale_after,
        journal_limit=stream.journal_limit,
        read_all=True,
    )
    return Feed(settings, DeadLetters(), config.kafka_for(stream))


def _checkpoint_sources(config: Config) -> Iterator[tuple[str, str | None, checkpoints.Source]]:
    for index, stream in enumerate(config.streams):
        databases: list[tuple[str, str | None, schema.Database | None]] = [
            ("sender", None, stream.sender),
            *(
                (f"receivers[{number}].checkpoint", receiver.name, receiver.checkpoint)
                for number, receiver in enumerate(stream.receivers)
            ),
        ]
        for key, receiver, database in databases:
            if database is None:
                continue
            from exporter.checkpoints.sql import SqlCheckpoint  # SQLAlchemy takes 20 MiB.

            try:
                if not FORMATS[stream.format](stream).chained:
                    raise ValueError(f"cannot be used, as {stream.format} has no revisions")
                yield stream.name, receiver, SqlCheckpoint(database)
            except ValueError as error:
                raise ConfigError(f"streams[{index}].{key}.sql: {error}") from None
