"""Samples of the last ten minutes, for the monitor page's charts. They are kept in memory only."""

from collections import deque
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from exporter.status.views import Status

STEP = 5  # Seconds between samples.
MAX_SAMPLES = 600 // STEP + 1


class ReceiverHistory(Struct):
    name: str
    queue: list[int | None]
    gap: list[bool]


class StreamHistory(Struct):
    name: str
    rate: list[float | None]  # Changesets a second, since the sample before.
    receivers: list[ReceiverHistory]


class HistoryView(Struct):
    """Each list has a value for each of `times`. What was unknown is None."""

    now: float  # The page ages the status by this, as the browser's clock may be wrong.
    step: float
    times: list[float]
    streams: list[StreamHistory]


class _Sample(NamedTuple):
    at: float
    changesets: dict[str, int]
    queues: dict[tuple[str, str], int | None]
    gaps: set[tuple[str, str]]


class History:
    def __init__(self) -> None:
        self._samples: deque[_Sample] = deque(maxlen=MAX_SAMPLES)

    def record(self, status: Status) -> None:
        if self._samples and status.at < self._samples[-1].at:
            self._samples.clear()  # The clock was set back.
        if self._samples and status.at // STEP == self._samples[-1].at // STEP:
            return
        receivers = {(s.name, r.name): r for s in status.streams for r in s.receivers}
        sample = _Sample(
            status.at,
            {stream.name: stream.changesets for stream in status.streams if stream.up},
            {key: receiver.queue.depth for key, receiver in receivers.items()},
            {key for key, receiver in receivers.items() if receiver.gaps},
        )
        self._samples.append(sample)

    def view(self, status: Status, now: float) -> HistoryView:
        samples = list(self._samples)

        def of_receiver(stream: str, name: str) -> ReceiverHistory:
            queue = [each.queues.get((stream, name)) for each in samples]
            return ReceiverHistory(name, queue, [(stream, name) in each.gaps for each in samples])

        streams = [
            StreamHistory(
                stream.name,
                [_rate(stream.name, *pair) for pair in pairwise(samples[:1] + samples)],
                [of_receiver(stream.name, receiver.name) for receiver in stream.receivers],
            )
            for stream in status.streams
        ]
        return HistoryView(now, STEP, [each.at for each in samples], streams)


def _rate(stream: str, before: _Sample, after: _Sample) -> float | None:
    if before is after or stream not in before.changesets or stream not in after.changesets:
        return None
    count = after.changesets[stream] - before.changesets[stream]
    return round(count / (after.at - before.at), 2) if count >= 0 else None
