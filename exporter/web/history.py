"""The last minutes, for the page's charts. Kept in memory only."""

from collections import deque
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from exporter.ledger.picture.views import Snapshot

STEP = 5
KEPT = 600 // STEP + 1


class ReceiverHistory(Struct):
    name: str
    queue: list[int | None]
    gap: list[bool]


class StreamHistory(Struct):
    name: str
    rate: list[float | None]  # Changesets a second, since the time before.
    receivers: list[ReceiverHistory]


class HistoryView(Struct):
    """Each list has a value for each of `times`. What was unknown is None."""

    now: float  # By this the page tells a snapshot's age, whatever the browser's clock says.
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
        self._samples: deque[_Sample] = deque(maxlen=KEPT)

    def record(self, snapshot: Snapshot) -> None:
        if self._samples and snapshot.at < self._samples[-1].at:
            self._samples.clear()  # The clock was set back.
        if self._samples and snapshot.at // STEP == self._samples[-1].at // STEP:
            return
        receivers = {(s.name, r.name): r for s in snapshot.streams for r in s.receivers}
        sample = _Sample(
            snapshot.at,
            {stream.name: stream.changesets for stream in snapshot.streams if stream.up},
            {key: receiver.queue.depth for key, receiver in receivers.items()},
            {key for key, receiver in receivers.items() if receiver.gaps},
        )
        self._samples.append(sample)

    def view(self, snapshot: Snapshot, now: float) -> HistoryView:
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
            for stream in snapshot.streams
        ]
        return HistoryView(now, STEP, [each.at for each in samples], streams)


def _rate(stream: str, before: _Sample, after: _Sample) -> float | None:
    if before is after or stream not in before.changesets or stream not in after.changesets:
        return None
    count = after.changesets[stream] - before.changesets[stream]
    return round(count / (after.at - before.at), 2) if count >= 0 else None
