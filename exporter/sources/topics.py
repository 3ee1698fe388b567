"""From the configuration to the Kafka topics that are read, and the tasks that read them."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any

from exporter.config import (
    DEFAULT_GRACE,
    Config,
    ConfigError,
    DiscoveryRule,
    ReceiverConfig,
    StreamConfig,
)
from exporter.formats import FORMATS, Format
from exporter.model.settings import ReceiverSettings, StreamSettings
from exporter.sources.clients import Connection, check_properties
from exporter.sources.cluster import PollTarget
from exporter.sources.poller import Poller
from exporter.sources.reader import TopicReader
from exporter.sources.tail import Tail
from exporter.workers import EngineClient, StreamClient, Task

CLIENTS_PER_CLUSTER = 2  # Among which the streams are shared out.


@dataclass(frozen=True)
class KafkaTopic:
    settings: StreamSettings
    kafka: dict[str, str]
    format: Format = field(compare=False)
    format_settings: object = None  # Compared in place of `format`.
    isolation: str = "read_committed"

    @property
    def consumer_properties(self) -> dict[str, str]:
        return self.kafka | {"isolation.level": self.isolation}


def stream_topics(config: Config) -> list[KafkaTopic]:
    return [kafka_topic(config, stream) for stream in config.streams if not stream.url]


def by_cluster(topics: Iterable[KafkaTopic]) -> dict[str, list[KafkaTopic]]:
    """Group the topics that share all client properties, under a name that shows no secret."""
    clusters = defaultdict(list)
    for topic in topics:
        clusters[frozenset(topic.kafka.items())].append(topic)
    return {f"{hash(properties):x}": own for properties, own in clusters.items()}


def kafka_tasks(config: Config, topics: list[KafkaTopic]) -> list[Task]:
    """The tails and the pollers of each cluster. Raises ConfigError."""
    _check_properties(config, "streams", config.streams)
    _check_properties(config, "discover", config.discover)
    return [*_tails(topics), *_pollers(topics)]


def kafka_topic(config: Config, stream: StreamConfig) -> KafkaTopic:
    format, kafka = FORMATS[stream.format](stream), config.kafka_for(stream)
    poll_interval, stale_after = config.intervals_of(stream)
    settings = StreamSettings(
        name=stream.name,
        topic=stream.topic,
        bootstrap=kafka["bootstrap.servers"],
        format=stream.format,
        chained=format.chained,
        # Only a tail can tell the vault which records a loss took.
        tailed=format.decodes_records or stream.read_all or stream.vault is not None,
        receivers=tuple(
            _receiver_settings(each, stream.topic, format) for each in stream.receivers
        ),
        poll_interval=poll_interval,
        stale_after=stale_after,
        late_after=format.late_after if stream.late_after is None else stream.late_after,
        transaction_topic=stream.debezium.transaction_topic,
        sender_grace=stream.sender.grace if stream.sender else DEFAULT_GRACE,
        journal_limit=stream.journal_limit,
        read_all=stream.read_all,
        discovered=stream.discovered,
        quiet=stream.discovered and all(each.quiet for each in stream.receivers),
        sums_partitions=config.metrics.sum_partitions,
        labels=stream.labels,
    )
    format_settings = stream.model_dump(exclude={"labels", "receivers", "vault", "repair"})
    return KafkaTopic(settings, kafka, format, format_settings, config.isolation_for(stream))


def feature_topic(
    config: Config,
    stream: StreamConfig,
    name: str,
    topic: str,
    format: Format,
    format_settings: object,
    **settings: Any,
) -> KafkaTopic:
    """A further topic that a feature reads for a stream. Its ledger, `name`, has no receivers."""
    own = StreamSettings(
        name=name,
        topic=topic,
        format="raw",
        chained=False,
        poll_interval=config.poll_interval,
        stale_after=config.stale_after,
        parent=stream.name,
        **settings,
    )
    kafka, isolation = config.kafka_for(stream), config.isolation_for(stream)
    return KafkaTopic(own, kafka, format, format_settings, isolation)


def _receiver_settings(receiver: ReceiverConfig, topic: str, format: Format) -> ReceiverSettings:
    checks_order = False if receiver.idempotent else receiver.checks_order
    if checks_order is None and format.checks_order:
        checks_order = True
    return ReceiverSettings(
        name=receiver.name,
        group=receiver.group,
        checks_order=checks_order,
        idempotent=receiver.idempotent,
        resets_to_latest=receiver.auto_offset_reset == "latest",
        # Kafka Streams names its repartition topics so, and purges them right after a commit.
        purges=topic.startswith(f"{receiver.group}-") and topic.endswith("-repartition"),
        has_checkpoint=receiver.checkpoint is not None,
        grace=receiver.checkpoint.grace if receiver.checkpoint else DEFAULT_GRACE,
        max_age=receiver.max_age,
        max_depth=receiver.max_depth,
        stall_after=receiver.stall_after,
        max_retry_delay=format.max_retry_delay if checks_order else 0,
        stop_on_gap=receiver.stop_on_gap,
        brakes=receiver.brake_names,
        discovered=receiver.discovered,
        quiet=receiver.quiet,
    )


def _tails(topics: list[KafkaTopic]) -> Iterator[Task]:
    for cluster, own in by_cluster(topics).items():
        shares: defaultdict[str, dict[str, KafkaTopic]] = defaultdict(dict)
        for index, topic in enumerate(each for each in own if each.settings.tailed):
            # A client has one position in a topic, so two streams of one topic need two.
            numbers = count(index % CLIENTS_PER_CLUSTER)
            # A registry that hangs holds a client up once, so other streams do not share it.
            kind = f"{topic.isolation} {topic.settings.poll_interval} {topic.format.may_block}"
            names = (f"tail {cluster} {kind} {number}" for number in numbers)
            name = next(each for each in names if topic.settings.topic not in shares[each])
            shares[name][topic.settings.topic] = topic
        for name, share in shares.items():
            settings = [(each.settings.name, each.format_settings) for each in share.values()]
            yield Task(name, settings, partial(_tail, list(share.values())))


def _pollers(topics: list[KafkaTopic]) -> Iterator[Task]:
    for interval in {topic.settings.poll_interval for topic in topics}:
        due = (topic for topic in topics if topic.settings.poll_interval == interval)
        for cluster, own in by_cluster(due).items():
            yield Task(f"poller {cluster} {interval}", own, partial(_poll, own, interval))


def _tail(topics: list[KafkaTopic], engine: EngineClient, stopping: threading.Event) -> None:
    connection = Connection(topics[0].consumer_properties)
    readers = [
        TopicReader(t.settings.topic, t.format, StreamClient(engine, t.settings.name, stopping))
        for t in topics
    ]
    for reader in readers:  # An earlier tail may have read a part of the present plan.
        reader.plan = reader.wanted_plan()
        reader.end()
    Tail(connection, readers, stopping).run()


def _poll(
    topics: list[KafkaTopic], interval: float, engine: EngineClient, stopping: threading.Event
) -> None:
    targets = []
    for topic in topics:
        settings, client = topic.settings, StreamClient(engine, topic.settings.name, stopping)
        groups = {receiver.name: receiver.group for receiver in settings.receivers}
        known_ends = partial(_known_ends, client)
        targets.append(
            PollTarget(
                settings.topic, groups, topic.isolation, client.submit, settings.tailed, known_ends
            )
        )
    Poller(Connection(topics[0].kafka), targets, interval, engine.clock).run(stopping)


def _known_ends(client: StreamClient) -> dict[int, tuple[int, int]]:
    logs = ledger.logs if (ledger := client.ledger) else {}
    return {partition: log.known_end for partition, log in logs.items() if log.known_end}


def _check_properties(
    config: Config, key: str, sections: Sequence[StreamConfig | DiscoveryRule]
) -> None:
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
