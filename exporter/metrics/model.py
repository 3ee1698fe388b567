"""What a metric is: a name, its labels, and how to read its samples from a status."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from exporter.model.records import OVERFLOW
from exporter.status.views import LatencyView, ReceiverView, Section, Status, StreamView

PREFIX = "tlsync_"
MAX_ORIGIN_LABELS = 100
ALL_PARTITIONS = "all"

_T = TypeVar("_T")
Kind = Literal["gauge", "counter", "histogram"]
Value = float | LatencyView
Sample = tuple[tuple[str, ...], Value]
# One value, or one for each value of the metric's own labels. None is unknown, and is left out.
Values = Value | dict[Any, Any] | None


@dataclass(frozen=True)
class Metric:
    name: str
    kind: Kind
    labels: tuple[str, ...]
    help: str
    samples: Callable[[Status], Iterable[Sample]]  # Stream by stream. Its name is the first label.
    is_of_process: bool = False  # If not, a stream's samples depend on its view alone.


def of_stream(name: str, help: str, read: Callable[[StreamView], Values], *labels: str) -> Metric:
    def samples(status: Status) -> Iterator[Sample]:
        for stream in status.streams:
            yield from _samples((stream.name,), _summed(stream, labels, read(stream)))

    return Metric(PREFIX + name, _kind(name), ("stream", *labels), help, samples)


def of_records(name: str, help: str, read: Callable[[StreamView], Values], *labels: str) -> Metric:
    """A stream's metric that is absent where the stream is not tailed."""
    return of_stream(name, help, lambda stream: read(stream) if stream.tailed else None, *labels)


def of_receiver(
    name: str, help: str, read: Callable[[ReceiverView], Values], *labels: str
) -> Metric:
    def samples(status: Status) -> Iterator[Sample]:
        for stream in status.streams:
            for receiver in stream.receivers:
                values = _summed(stream, labels, read(receiver))
                yield from _samples((stream.name, receiver.name), values)

    return Metric(PREFIX + name, _kind(name), ("stream", "receiver", *labels), help, samples)


def of_section(
    section: Section[_T | None], name: str, help: str, read: Callable[[_T], Values], *labels: str
) -> Metric:
    """A feature's metric, which is absent for each stream or receiver that lacks its section."""

    def values(view: StreamView | ReceiverView) -> Values:
        own = section.of(view)
        return None if own is None else read(own)

    declare = of_receiver if section.per_receiver else of_stream
    return declare(name, help, values, *labels)


def of_process(name: str, help: str, read: Callable[[Status], Values], *labels: str) -> Metric:
    """The process's metric is repeated for every stream, so that queries can join on that."""

    def samples(status: Status) -> Iterator[Sample]:
        values = read(status)
        for stream in [stream.name for stream in status.streams] or [""]:
            yield from _samples((stream,), values)

    return Metric(PREFIX + name, _kind(name), ("stream", *labels), help, samples, True)


def by_origin(revisions: Iterable[tuple[str, str]]) -> dict[str, float]:
    values: dict[str, float] = {}
    for origin, revision in revisions:
        label = origin if len(values) < MAX_ORIGIN_LABELS else OVERFLOW
        values[label] = max(float(revision), values.get(label, -1))
    return values


def _summed(stream: StreamView, labels: tuple[str, ...], values: Values) -> Values:
    if not (stream.sums_partitions and "partition" in labels and isinstance(values, dict)):
        return values
    numbers = [value for value in values.values() if isinstance(value, int | float)]
    return {ALL_PARTITIONS: sum(numbers)} if numbers and labels == ("partition",) else None


def _kind(name: str) -> Kind:
    if name.endswith("_latency_seconds"):
        return "histogram"
    return "counter" if name.endswith("_total") else "gauge"


def _samples(labels: tuple[str, ...], values: Values) -> list[Sample]:
    if not isinstance(values, dict):
        return [] if values is None else [(labels, values)]
    return [
        ((*labels, *map(str, key)) if isinstance(key, tuple) else (*labels, str(key)), value)
        for key, value in values.items()
        if value is not None
    ]
