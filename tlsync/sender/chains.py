"""One sender's chains on one topic. The sender's lock guards all of it but `Chain.pending`."""

import random
import time

from tlsync.changeset import NOTHING
from tlsync.origins import new_instance
from tlsync.partitioners import Layout
from tlsync.producers import NAMES
from tlsync.report import ChainEnd, SenderReport

UNASSIGNED = -1  # To librdkafka: its partitioner chooses.
STICKY_MS = 10  # Records with no key keep to one partition for so long, to fill its batches.


class Chain:
    __slots__ = ("delivered", "header", "origin", "partition", "pending", "previous", "revision")

    def __init__(self, origin: str, partition: int) -> None:
        self.origin, self.partition = origin, partition
        self.header = NAMES.origin, origin.encode()
        self.revision, self.previous = 0, b"%d" % NOTHING  # Of its last record; the next's link.
        self.pending: dict[int, int] = {}  # By revision: the commit times of unanswered records.
        self.delivered = 0, -1  # The revision and offset of the last acknowledgement.


class TopicChains:
    def __init__(self, name: str, topic: str, layout: Layout) -> None:
        self.topic, self.layout, self._instance = topic, layout, new_instance(name)
        self.by_partition: dict[int, Chain] = {}
        self._probes: list[Chain] = []
        self._began = time.monotonic()
        self._sticky_partition = self._sticky_slot = 0
        # By origin and last answered revision: since when the next one has waited for its answer.
        self._waiting: dict[tuple[str, int], float] = {}

    def begin(self, partition: int) -> Chain:
        chain = self.by_partition[partition] = Chain(f"{self._instance}/{partition}", partition)
        return chain

    def begin_probe(self) -> Chain:
        """A chain for one record whose partition is left to the producer."""
        self._probes.append(Chain(f"{self._instance}/k{len(self._probes)}", UNASSIGNED))
        return self._probes[-1]

    def drop_probe(self) -> None:
        self._probes.pop()

    def any_partition(self, now_ms: int) -> int:
        if (slot := now_ms // STICKY_MS) != self._sticky_slot:
            self._sticky_slot, self._sticky_partition = slot, random.choice(self.layout.available)
        return self._sticky_partition

    def report(self, closed: bool) -> SenderReport:
        """Once the sender is closed, a record that is still unanswered counts as failed."""
        now, through_ms = time.monotonic(), time.time_ns() // 1_000_000 - 1
        ends, waiting = [], {}
        for chain in (*self.by_partition.values(), *self._probes):
            revision, pending = chain.revision, chain.pending.copy()
            if pending and not closed:
                revision, through_ms = min(pending) - 1, min(through_ms, min(pending.values()) - 1)
                waiting[chain.origin, revision] = self._waiting.get((chain.origin, revision), now)
            if revision:
                ends.append(ChainEnd(chain.origin, max(chain.partition, 0), revision))
        self._waiting = waiting
        return SenderReport(
            self.topic,
            self._instance,
            ends,
            self.layout.cluster_id,
            age_seconds=now - self._began,
            through_ms=through_ms,
            stalled_seconds=now - min(waiting.values(), default=now),
            closed=closed,
        )
