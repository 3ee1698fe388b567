"""How long until retention deletes a queued record, and until the queue is empty.

Kafka deletes whole segments, oldest first: one whose newest record is older than `retention.ms`,
or one without which the partition still holds `retention.bytes`. No client can see where segments
end, so the oldest queued record is assumed to end its segment. That is the earliest it can go.
"""

import math
from collections import deque

from msgspec import Struct

from exporter.core.log.journal import JournalReader
from exporter.core.snapshot import ReceiverSnapshot
from exporter.features.doctor.views import Outlook, Retention
from exporter.model.clock import Instant
from exporter.model.records import Offsets
from exporter.status.views import QueueView

STEP = 5.0  # Seconds between samples.
WINDOW = 300.0
RECENT_SAMPLES = 3  # A receiver keeps up while its queue holds no more than came during these.
SMALL_QUEUE = 10  # Records. A longer queue must also be no more than it committed meanwhile.
MIN_RATE_SPAN = 60.0  # Over a shorter time, a single message would look like a high rate.
DELAY_KEPT = 7 * 86400
# What a record takes on disk beside its value, in a batch of its own and with TL-Sync's header.
RECORD_OVERHEAD = 128


class Delay(Struct):
    """The greatest age that a receiver's oldest queued record has had in the last week."""

    seconds: float = 0
    at: float = 0


class _Sample(Struct, frozen=True, gc=False):
    at: float
    depth: int
    ends: Offsets


class _Totals(Struct, frozen=True, gc=False):
    """Offsets, summed over the partitions."""

    written: int
    committed: int


class DrainRate:
    """How one receiver's queue has moved since it was last empty, for `WINDOW` at most."""

    def __init__(self, journal: JournalReader, worst: Delay) -> None:
        self._journal, self._worst = journal, worst
        self._samples: deque[_Sample] = deque(maxlen=int(WINDOW / STEP))
        self._recent: deque[_Totals] = deque(maxlen=RECENT_SAMPLES)
        self._sampled_at = 0.0

    def sample(self, receiver: ReceiverSnapshot, now: Instant) -> None:
        """Samples are dated by the last poll, so that an unreachable broker delays no one."""
        queue, at = receiver.queue, receiver.commits_read_at
        if at - self._sampled_at < STEP:
            return
        if not queue.depth or at - self._sampled_at > WINDOW:
            self._samples.clear()
        if at - self._sampled_at > WINDOW:
            self._recent.clear()
        self._sampled_at = at
        self._recent.append(self._totals(receiver))
        if queue.depth:
            logs = self._journal.logs if queue.bytes is not None else {}
            self._samples.append(_Sample(at, queue.depth, {p: logs[p].end for p in logs}))
        has_delay = queue.oldest_at and receiver.has_committed
        delay = now.to_wall(at) - queue.oldest_at if has_delay and queue.oldest_at else 0
        if delay >= self._worst.seconds or at - self._worst.at > DELAY_KEPT:
            self._worst.seconds, self._worst.at = max(delay, 0), at

    def outlook(
        self,
        receiver: ReceiverSnapshot,
        queue: QueueView,
        retention: Retention | None,
        now: Instant,
    ) -> Outlook:
        if not queue.depth:
            return Outlook(catch_up=queue.depth)
        starts, by_time, by_size = receiver.queue_starts.items(), None, None
        if retention and retention.seconds is not None and queue.oldest_at is not None:
            # If the queue begins before the journal, its oldest record's age is not known.
            is_older = any(start < self._journal.logs[p].journal_start for p, start in starts)
            if queue.bytes is None or not is_older:
                by_time = max(0, queue.oldest_at + retention.seconds - now.wall)
        if retention and retention.bytes is not None and queue.bytes is not None:
            each = (self._by_size(*start, retention.bytes, now) for start in starts)
            by_size = min((seconds for seconds in each if seconds is not None), default=None)
        if receiver.stops.active:
            return Outlook(by_time, by_size, math.inf)
        if self._keeps_up(receiver, queue.depth):
            return Outlook(by_time, by_size, 0)
        catch_up = self._catch_up(queue.depth, now.monotonic)
        return Outlook(by_time, by_size, catch_up, is_not_shrinking=catch_up == math.inf)

    def _totals(self, receiver: ReceiverSnapshot) -> _Totals:
        written = sum(log.end for log in self._journal.logs.values())
        return _Totals(written, sum(receiver.commits.values()))

    def _keeps_up(self, receiver: ReceiverSnapshot, depth: int) -> bool:
        """On a busy topic, the queue of a healthy receiver is never empty and does not shrink."""
        may_be_asleep = receiver.unblocked_at > 0  # Its offset may have moved only by a repair.
        if not self._recent or receiver.stalled_partitions or may_be_asleep:
            return False
        then, now = self._recent[0], self._totals(receiver)
        arrived, committed = now.written - then.written, now.committed - then.committed
        return depth <= min(arrived, max(committed, SMALL_QUEUE))

    def _by_size(self, partition: int, start: int, limit: int, now: Instant) -> float | None:
        """Counts in records of the mean size, since the tail may not have read them all."""
        log, oldest = self._journal.logs[partition], self._journal.record_from(partition, start)
        if oldest is None:
            return None
        count_before, bytes_before = self._journal.totals(partition, start)
        seen = log.count - count_before
        size = (log.bytes - bytes_before) / seen + RECORD_OVERHEAD
        queued = seen + log.unseen_between(start, log.end)
        # Assume the higher of two rates: since the oldest record came, and within the window.
        rate = queued / max(now.wall - oldest.time_ms / 1000, MIN_RATE_SPAN)
        if self._samples:
            then = self._samples[0]
            arrived = log.end - then.ends.get(partition, log.end)
            rate = max(rate, arrived / max(now.monotonic - then.at, STEP))
        return max(0, limit / size - queued) / rate

    def _catch_up(self, depth: int, now: float) -> float | None:
        """Measures from the queue's peak, so that the time before a burst does not count."""
        if not self._samples:
            return None
        peak = lowest = self._samples[0]
        for sample in (*self._samples, _Sample(now, depth, {})):
            # A queue that has doubled since its lowest point is in a new burst, with a new peak.
            if sample.depth >= min(peak.depth, 2 * lowest.depth):
                peak = lowest = sample
            elif sample.depth < lowest.depth:
                lowest = sample
        if peak.depth > depth:
            return depth * (now - peak.at) / (peak.depth - depth)
        return math.inf if len(self._samples) > 2 else None
