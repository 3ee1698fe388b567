"""Adds discovered topics and groups to a configuration, as if they had been written there."""

from typing import ClassVar

from exporter.config import Config, DiscoveryRule, ReceiverConfig, StreamConfig
from exporter.sources.discovery import Matches
from exporter.status.views import KnownReceiver


class _DiscoveredStream(StreamConfig):
    discovered: ClassVar[bool] = True


class _DiscoveredReceiver(ReceiverConfig):
    discovered: ClassVar[bool] = True


def with_discovered(
    config: Config,
    matches: list[tuple[DiscoveryRule, Matches]],
    remembered: list[KnownReceiver],
    unresolved: list[KnownReceiver],
) -> Config:
    """What is configured comes first, and then each rule in its turn."""
    streams = {stream.name: stream for stream in config.streams}
    names = {(config.bootstrap_for(s), s.topic): s.name for s in config.streams if not s.url}
    for rule, found in matches:
        bootstrap = config.bootstrap_for(rule)
        groups = {topic: set(own) for topic, own in found.items()}
        # A recreated topic has no commits, so discovery finds no group on it. Its receivers stay,
        # or the ledger could not tell what they lost.
        for each in remembered:
            is_found = each.bootstrap == bootstrap and each.topic in groups
            if is_found and rule.wants_group(each.receiver):
                groups[each.topic].add(each.receiver)
        for each in unresolved:
            if each.bootstrap == bootstrap and each.discovered and rule.wants_topic(each.topic):
                groups.setdefault(each.topic, set()).add(each.receiver)
        for topic, own in sorted(groups.items()):
            key, name = (bootstrap, topic), rule.prefix + topic
            if key not in names and name not in streams:
                names[key] = name
                streams[name] = _DiscoveredStream.model_construct(
                    name=name,
                    topic=topic,
                    format=rule.format,
                    kafka=rule.kafka,
                    labels=rule.labels,
                    receivers=[],
                )
            if key in names:
                streams[names[key]] = _with_groups(streams[names[key]], rule, sorted(own))
    return config.model_copy(update={"streams": list(streams.values())})


def _with_groups(stream: StreamConfig, rule: DiscoveryRule, groups: list[str]) -> StreamConfig:
    in_use = {word for receiver in stream.receivers for word in (receiver.name, receiver.group)}
    new = [
        _DiscoveredReceiver.model_construct(
            name=group,
            group=group,
            quiet=rule.quiet,
            max_age=rule.max_age,
            max_depth=rule.max_depth,
            stall_after=rule.stall_after,
            auto_offset_reset=rule.auto_offset_reset,
        )
        for group in groups
        if group not in in_use and group.isprintable()
    ]
    return stream.model_copy(update={"receivers": [*stream.receivers, *new]})
