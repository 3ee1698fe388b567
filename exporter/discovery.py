"""Adds what was discovered to a configuration."""

from collections.abc import Iterator
from typing import ClassVar

from exporter.config import Config, DiscoveryRule, ReceiverConfig, StreamConfig
from exporter.ledger.picture.views import Unfinished
from exporter.sources.discovery import Matches


class _Stream(StreamConfig):
    discovered: ClassVar[bool] = True


class _Receiver(ReceiverConfig):
    discovered: ClassVar[bool] = True


def extended(
    config: Config, found: list[tuple[DiscoveryRule, Matches]], kept: list[Unfinished]
) -> Config:
    """What is configured comes first, then each rule in its turn. `kept` may not be forgotten."""
    streams = {stream.name: stream for stream in config.streams}
    names = {_place(config, s, s.topic): s.name for s in config.streams if not s.url}
    for rule, topics in found:
        for topic, groups in _with_kept(config, rule, topics, kept):
            place, name = _place(config, rule, topic), rule.prefix + topic
            if place not in names and name not in streams:
                names[place] = name
                streams[name] = _Stream.model_construct(
                    name=name, topic=topic, format=rule.format, kafka=rule.kafka, receivers=[]
                )
            if place in names:
                streams[names[place]] = _with_groups(streams[names[place]], rule, groups)
    return config.model_copy(update={"streams": list(streams.values())})


def with_remembered(
    config: Config, rule: DiscoveryRule, found: Matches, known: list[Unfinished]
) -> Matches:
    """Commits vanish with a topic that is made anew. The ledger must first see what that took."""
    groups = {topic: list(own) for topic, own in found.items()}
    for each in known:
        is_here = _place(config, rule, each.topic) == (each.bootstrap, each.topic)
        if is_here and each.topic in groups and rule.wants_group(each.receiver):
            groups[each.topic].append(each.receiver)
    return groups


def _place(config: Config, section: StreamConfig | DiscoveryRule, topic: str) -> tuple[str, str]:
    return config.kafka_for(section)["bootstrap.servers"], topic


def _with_kept(
    config: Config, rule: DiscoveryRule, found: Matches, kept: list[Unfinished]
) -> Iterator[tuple[str, list[str]]]:
    groups = {topic: set(own) for topic, own in found.items()}
    for each in kept:
        is_here = _place(config, rule, each.topic) == (each.bootstrap, each.topic)
        if is_here and each.discovered and rule.wants_topic(each.topic):
            groups.setdefault(each.topic, set()).add(each.receiver)
    return ((topic, sorted(own)) for topic, own in sorted(groups.items()))


def _with_groups(stream: StreamConfig, rule: DiscoveryRule, groups: list[str]) -> StreamConfig:
    taken = {word for receiver in stream.receivers for word in (receiver.name, receiver.group)}
    new = [
        _Receiver.model_construct(
            name=group,
            group=group,
            quiet=rule.quiet,
            max_age=rule.max_age,
            stall_after=rule.stall_after,
        )
        for group in groups
        if group not in taken and group.isprintable()
    ]
    return stream.model_copy(update={"receivers": [*stream.receivers, *new]})
