"""What senders' reports say of the time up to which nothing more is to come."""

from collections.abc import Mapping
from typing import NamedTuple

from exporter.core.snapshot import InstanceSnapshot


class SentThrough(NamedTuple):
    """The topic has carried every record of the reporting senders up to this commit time."""

    time_ms: int
    slowest: str | None  # The instance that holds it there. None: all have ended.


def sent_through(instances: Mapping[str, InstanceSnapshot]) -> SentThrough | None:
    running, ended = [], []
    for name, instance in instances.items():
        sent = instance.confirmed
        if sent is None or sent.through_ms is None:
            continue
        if instance.has_ended:
            ended.append(sent.through_ms)
        else:
            running.append(SentThrough(sent.through_ms, name))
    if running:
        return min(running)
    return SentThrough(max(ended), None) if ended else None
