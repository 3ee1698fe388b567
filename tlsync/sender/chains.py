"""One sender's chains on one topic. The sender's lock guards all of it but `Chain.pending`."""

import random
import time
from dataclasses import dataclass, field

from tlsync.changeset import NOTHING
from tlsync.origins import new_instance
from tlsync.partitioners import Layout
from tlsync.producers import NAMES, Header
from tlsync.report import ChainEnd, SenderReport

UNASSIGNED = -1  # To librdkafka: its partitioner chooses.
STICKY_MS = 10  # Records with no key keep to one partition for so long, to fill its batches.


@dataclass(eq=False, slots=True)
class Chain:
    origin: str
    partition: int
    revision: int = 0  # Of its last record,
    previous: bytes = b"%d" % NOTHING  # which the next one links to.
    pending: dict[int, int] = field(default_factory=dict)  # Unanswered revisions' commit times.
    delivered_revision: int = 0  # Of the last acknowledgement.
    delivered_offset: int = -1
    header: Header = field(init=False)

    def __post_init__(self) -> None:
        self.header = NAMES.origin, self.origin.encode()


class TopicChains:
    def __init__(self, name: str, topic: str, layout: Layout) -> None:
        self.topic, self.layout, self._instance = topic, layout, new_instance(name)
        self._by_partition: dict[int, Chain] = {}
        self._probes: list[Chain] = []
        self._began = time.monotonic()
        self._sticky_partition = self._sticky_slot = 0
        # By origin and last answered revision: since when the next one has waited for its answer.
        self._waiting: dict[tuple[str, int], float] = {}

    def chain_for(self, hashed: int | None) -> Chain:
        """Takes what a Partitioner returns."""
        partition = self._any_partition() if hashed is None else hashed % self.layout.partitions
        if partition not in self._by_partition:
            self._by_partition[partition] = Chain(f"{self._instance}/{partition}", partition)
        return self._by_partition[partition]

    def begin_probe(self) -> Chain:
        """A chain for one record whose partition is left to the producer."""
        self._probes.append(Chain(f"{self._instance}/k{len(self._probes)}", UNASSIGNED))
        return self._probes[-1]

    def drop_probe(self) -> None:
        self._probes.pop()

    def report(self, closed: bool) -> SenderReport:
        """Once the sender is closed, a record that is still unanswered counts as failed."""
        now, through_ms = time.monotonic(), time.time_ns() // 1_000_000 - 1
        ends, waiting = [], {}
        for chain in (*self._by_partition.values(), *self._probes):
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

    def _any_partition(self) -> int:
        if (slot := time.time_ns() // 1_000_000 // STICKY_MS) != self._sticky_slot:
            self._sticky_slot, self._sticky_partition = slot, random.choice(self.layout.available)
        return self._sticky_partition
