"""Where a queue is heading: into retention, or to its end.

Kafka deletes whole segments, oldest first: one whose newest record is older than `retention.ms`,
or one without which the partition still holds `retention.bytes`. No client can see where segments
end, so the oldest queued record is taken to be the last of its own. That is the earliest that it
can go.
"""

import math
from collections import deque

from msgspec import Struct

from exporter.ledger.judging.queue import Queue, measure, position
from exporter.ledger.judging.receiver import Receiver
from exporter.ledger.log.journal import Log
from exporter.ledger.prevention.risks import Checkup

STEP = 5.0  # Seconds between samples.
WINDOW = 300.0
SHORTEST_SPAN = 60.0  # Over less, one message would pass for a flood.
DELAY_KEPT = 7 * 86400
# What a record takes on disk beside its value, in a batch of its own and with TL-Sync's header.
RECORD_OVERHEAD = 128


class Outlook(Struct, frozen=True):
    """In seconds. None is unknown, and for a headroom also no limit or nothing queued."""

    headroom_by_time: float | None = None
    headroom_by_size: float | None = None
    catch_up: float | None = None  # Infinite, and null as JSON, while the queue does not shrink.

    @property
    def headroom(self) -> float | None:
        both = (self.headroom_by_time, self.headroom_by_size)
        return min((each for each in both if each is not None), default=None)


class Delay(Struct):
    """The greatest age that a receiver's oldest queued record has lately had."""

    seconds: float = 0
    at: float = 0


class _Sample(Struct, frozen=True, gc=False):
    at: float
    depth: int
    ends: dict[int, int]


class Pace:
    """How one receiver's queue has moved since it was last empty, for `WINDOW` at most."""

    def __init__(self, receiver: Receiver, worst: Delay) -> None:
        self._receiver, self.worst = receiver, worst
        self._samples: deque[_Sample] = deque(maxlen=int(WINDOW / STEP))
        self._noted_at = 0.0

    def note(self) -> None:
        """Time counts only up to the last commits read: a silent broker delays no one."""
        state, now = self._receiver.state, self._receiver.state.commits_at
        if now - self._noted_at < STEP:
            return
        queue = measure(self._receiver)
        if not queue.depth or now - self._noted_at > WINDOW:
            self._samples.clear()
        self._noted_at = now
        if queue.depth:
            logs = self._receiver.topic.logs if queue.bytes is not None else {}
            self._samples.append(_Sample(now, queue.depth, {p: logs[p].end for p in logs}))
        delay = now - queue.oldest_at if queue.oldest_at and state.has_committed else 0
        if delay >= self.worst.seconds or now - self.worst.at > DELAY_KEPT:
            self.worst.seconds, self.worst.at = max(delay, 0), now

    def outlook(self, queue: Queue, checkup: Checkup | None, now: float) -> Outlook:
        if not queue.depth:
            return Outlook(catch_up=queue.depth)
        retention = checkup.retention if checkup else None
        by_time = by_size = None
        if retention and retention.seconds is not None:
            by_time = self._by_time(queue, retention.seconds, now)
        if retention and retention.bytes is not None and queue.bytes is not None:
            logs, limit = self._receiver.topic.logs, retention.bytes
            each = (self._by_size(partition, log, limit, now) for partition, log in logs.items())
            by_size = min((seconds for seconds in each if seconds is not None), default=None)
        return Outlook(by_time, by_size, self._catch_up(queue.depth, now))

    def _by_time(self, queue: Queue, limit: float, now: float) -> float | None:
        receiver = self._receiver
        is_older = queue.bytes is not None and any(
            position(receiver, partition) < log.first
            for partition, log in receiver.topic.logs.items()
        )
        if queue.oldest_at is None or is_older:  # Older than any record in the journal.
            return None
        return max(0, queue.oldest_at + limit - now)

    def _by_size(self, partition: int, log: Log, limit: int, now: float) -> float | None:
        """Reckoned in records of the mean size, as the tail may not have read them all."""
        journal, offset = self._receiver.topic.journal, position(self._receiver, partition)
        oldest = journal.record_from(partition, offset)
        if oldest is None:
            return None
        count_before, bytes_before = journal.totals(partition, offset)
        seen = log.count - count_before
        size = (log.bytes - bytes_before) / seen + RECORD_OVERHEAD
        queued = seen + log.unseen_between(offset, log.end)
        # The faster of two: since the oldest record came, and lately.
        rate = queued / max(now - oldest.time_ms / 1000, SHORTEST_SPAN)
        if self._samples:
            then = self._samples[0]
            arrived = log.end - then.ends.get(partition, log.end)
            rate = max(rate, arrived / max(now - then.at, STEP))
        return max(0, limit / size - queued) / rate

    def _catch_up(self, depth: int, now: float) -> float | None:
        """From the queue's peak, so that the calm before a burst does not hide its draining."""
        if self._receiver.state.stops.latch:
            return math.inf
        if not self._samples:
            return None
        peak = self._latest_peak(depth, now)
        if peak.depth > depth:
            return depth * (now - peak.at) / (peak.depth - depth)
        return math.inf if len(self._samples) > 2 else None

    def _latest_peak(self, depth: int, now: float) -> _Sample:
        """A queue that has doubled since its lowest is in a new burst, with its own peak."""
        peak = lowest = self._samples[0]
        for sample in (*self._samples, _Sample(now, depth, {})):
            if sample.depth >= min(peak.depth, 2 * lowest.depth):
                peak = lowest = sample
            elif sample.depth < lowest.depth:
                lowest = sample
        return peak
