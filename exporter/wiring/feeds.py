"""The topics that are read, each with the settings of its ledger."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from exporter.config import DEFAULT_GRACE, Config, ReceiverConfig, StreamConfig
from exporter.formats import FORMATS, Format
from exporter.formats.dead_letters import DeadLetters
from exporter.ledger.settings import ReceiverSettings, StreamSettings, dead_letters_key
from exporter.wiring.jobs import completeness_settings


@dataclass(frozen=True)
class Feed:
    settings: StreamSettings
    kafka: dict[str, str]
    format: Format = field(compare=False)
    format_settings: object = None

    @property
    def isolation(self) -> str:
        return self.kafka.get("isolation.level", self.format.isolation).lower()


def feeds(config: Config) -> Iterator[Feed]:
    for stream in config.streams:
        if not stream.url:
            yield _stream_feed(config, stream)
        for receiver in stream.receivers:
            if receiver.dead_letter_topic:
                yield _dead_letter_feed(config, stream, receiver)


def _stream_feed(config: Config, stream: StreamConfig) -> Feed:
    format, kafka = FORMATS[stream.format](stream), config.kafka_for(stream)
    settings = StreamSettings(
        name=stream.name,
        topic=stream.topic,
        bootstrap=kafka["bootstrap.servers"],
        format=stream.format,
        chained=format.chained,
        tailed=stream.format != "raw" or stream.read_all,
        receivers=tuple(_receiver_settings(each, format) for each in stream.receivers),
        stale_after=config.stale_after,
        journal_limit=stream.journal_limit,
        read_all=stream.read_all,
        discovered=stream.discovered,
        quiet=stream.discovered and all(each.quiet for each in stream.receivers),
        sums_partitions=config.metrics.sum_partitions,
        completeness=completeness_settings(config, stream),
    )
    return Feed(settings, kafka, format, stream.model_dump(exclude={"receivers"}))


def _receiver_settings(receiver: ReceiverConfig, format: Format) -> ReceiverSettings:
    checks_order = format.checks_order if receiver.checks_order is None else receiver.checks_order
    return ReceiverSettings(
        name=receiver.name,
        group=receiver.group,
        checks_order=checks_order,
        has_checkpoint=receiver.checkpoint is not None,
        grace=receiver.checkpoint.grace if receiver.checkpoint else DEFAULT_GRACE,
        max_age=receiver.max_age,
        stall_after=receiver.stall_after,
        longest_back_off=format.max_retry_delay if checks_order else 0,
        stop_on_gap=receiver.stop_on_gap,
        brakes=tuple(receiver.named_brakes),
        discovered=receiver.discovered,
        quiet=receiver.quiet,
    )


def _dead_letter_feed(config: Config, stream: StreamConfig, receiver: ReceiverConfig) -> Feed:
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
    return Feed(settings, config.kafka_for(stream), DeadLetters())
