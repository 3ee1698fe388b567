"""The relay links an outbox's committed records, sends them in order, and trims them."""

import logging
import random
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from tlsync.origins import check_name, new_instance
from tlsync.outbox.delivery import Delivery
from tlsync.outbox.outbox import Outbox
from tlsync.outbox.tables import Chain, Replaced, Tables
from tlsync.report import ChainEnd, Resend, SenderAnswer, SenderReport
from tlsync.sidecar import Attempts, Sidecar

log = logging.getLogger("tlsync.outbox")

BATCH = 1_000  # Records of one topic that are linked at once, and of one chain that are sent.
RETRY_INTERVAL = REPORT_INTERVAL = 1.0


@dataclass
class Retry:
    """A chain that has failed is sent alone, in smaller batches, so that it holds up no other."""

    batch: int
    due_at: float
    stalled_since: float
    error: str


class Relay:
    """Give it an outbox on a connection of its own, the class Producer, and that one's `config`.

    It makes its own producers, as it needs a new one after each failure. Without a `sidecar` it
    trims nothing. With one, a record is deleted once every receiver has it and it is `keep`
    seconds old. Of several relays on one outbox, one works and the others wait.
    """

    def __init__(
        self,
        outbox: Outbox,
        name: str,
        new_producer: Callable[[Any], Any],
        config: Mapping[str, Any],
        sidecar: Sidecar | None = None,
        *,
        keep: float = 3600,
        interval: float = 0.1,
        takeover_after: float = 30,
    ) -> None:
        check_name(name)
        if not (interval > 0 and takeover_after > 0 and keep >= 0):
            raise ValueError("interval and takeover_after must be above 0, and keep at least 0")
        if sidecar and not sidecar.takes_reports:
            raise ValueError("the sidecar needs a token")
        self._name, self._sidecar, self._keep, self._interval = name, sidecar, keep, interval
        self._tables, self._delivery = (
            Tables(outbox, takeover_after),
            Delivery(new_producer, config),
        )
        self._stopping, self._attempts = threading.Event(), Attempts(log)
        self._chains: list[Chain] = []
        self._retries: dict[str, Retry] = {}  # By origin.
        # By topic:
        self._began: dict[str, float] = {}  # Where this relay has made its instance.
        self._unlinked_since: dict[str, float] = {}  # While its partitions are not known.
        self._answers: dict[str, Future[SenderAnswer]] = {}
        self._resends: dict[str, tuple[Resend, str | None]] = {}  # The latest, and its refusal.

    def run(self) -> None:
        """Block until `stop`. It outlasts Kafka's outages, and raises the database's errors."""
        with ThreadPoolExecutor(1, "tlsync relay") as self._reporter:
            try:
                while not self._stopping.is_set():
                    with suppress(Replaced):
                        if self._tables.take_over():
                            self._work()
                    self._stopping.wait(self._interval)
            finally:
                self._delivery.close()
                with suppress(Exception):  # The database may be why it ends.
                    self._tables.release()

    def stop(self) -> None:
        """From any thread, or a signal's handler. `run` returns after the present round."""
        self._stopping.set()

    def _work(self) -> None:
        self._chains, self._resends, reported_at = self._tables.chains(), {}, 0.0
        while not self._stopping.is_set():
            has_linked = [self._link(topic) for topic in self._tables.new_topics()]
            has_sent = self._send()
            if time.monotonic() - reported_at >= REPORT_INTERVAL:
                reported_at = time.monotonic()
                self._report_and_follow()
            if not (any(has_linked) or has_sent):
                self._stopping.wait(self._interval)

    def _link(self, topic: str) -> bool:
        with self._tables.transaction():  # Asking Kafka may take a while, so show that it lives.
            pass
        if self._attempts.run(f"send to {topic}", partial(self._delivery.update_layout, topic)):
            self._unlinked_since.setdefault(topic, time.monotonic())
            return False
        self._unlinked_since.pop(topic, None)
        layout, own = self._delivery.layouts[topic], {c.partition: c for c in self._of(topic)}
        if own:
            instance = next(iter(own.values())).instance
        else:
            instance = new_instance(self._name, is_outbox=True)
            self._began[topic] = time.monotonic()
        places, any_partition = [], random.choice(layout.available)
        for id, key in self._tables.new_records(topic, BATCH):
            hashed = self._delivery.partitioner(key)
            partition = any_partition if hashed is None else hashed % layout.partitions
            if partition not in own:
                own[partition] = Chain(topic, partition, instance)
                self._chains.append(own[partition])
            own[partition].linked += 1
            places.append((partition, own[partition].linked, id))
        with self._tables.transaction():
            self._tables.link(places)
            for partition in {partition for partition, _, _ in places}:
                self._tables.save(own[partition])
        return True

    def _send(self) -> bool:
        """Returns whether any chain has moved on."""
        waiting = [chain for chain in self._chains if chain.sent < chain.linked]
        before = [chain.sent for chain in waiting]
        self._deliver([chain for chain in waiting if chain.origin not in self._retries], BATCH)
        for chain in waiting:
            retry = self._retries.get(chain.origin)
            if retry and retry.due_at <= time.monotonic() and not self._stopping.is_set():
                self._deliver([chain], retry.batch)
        return before != [chain.sent for chain in waiting]

    def _deliver(self, chains: list[Chain], batch: int) -> None:
        if not chains:
            return
        before = {chain.origin: chain.sent for chain in chains}
        errors = self._delivery.send(chains, lambda chain: self._tables.unsent(chain, batch))
        with self._tables.transaction():
            for chain in chains:
                self._tables.save(chain)
        now = time.monotonic()
        for chain in chains:
            origin, retry = chain.origin, self._retries.pop(chain.origin, None)
            if error := errors.get(origin):
                if not retry or retry.error != error:
                    log.warning("Cannot send revision %d of %s: %s", chain.sent + 1, origin, error)
                since = retry.stalled_since if retry and chain.sent == before[origin] else now
                smaller = max(1, min(batch, chain.linked - chain.sent) // 2)
                self._retries[origin] = Retry(smaller, now + RETRY_INTERVAL, since, error)
            elif retry and chain.sent < chain.linked and 2 * batch < BATCH:
                self._retries[origin] = Retry(2 * batch, now, now, retry.error)

    def _report_and_follow(self) -> None:
        """Another thread makes the request, so that a sidecar that is away holds up nothing."""
        with self._tables.transaction():
            for topic, answer in list(self._answers.items()):
                if answer.done():
                    del self._answers[topic]
                    if not self._attempts.run(f"report {topic}", answer.result):
                        self._follow(topic, answer.result())
        for topic in {chain.topic for chain in self._chains} - self._answers.keys():
            if self._sidecar:
                report = self._report(topic)
                self._answers[topic] = self._reporter.submit(self._sidecar.report_sent, report)

    def _report(self, topic: str) -> SenderReport:
        chains, now, now_ms = self._of(topic), time.monotonic(), time.time_ns() // 1_000_000
        oldest_ms = self._tables.oldest_undelivered_ms(topic, chains)
        stalls = [
            self._retries[c.origin].stalled_since for c in chains if c.origin in self._retries
        ]
        resend, refusal = self._resends.get(topic, (None, None))
        asked = [chain for chain in chains if resend and chain.origin in resend.after]
        has_resent = refusal is not None or all(each.sent >= each.delivered for each in asked)
        return SenderReport(
            topic,
            chains[0].instance,
            [ChainEnd(c.origin, c.partition, c.delivered) for c in chains if c.delivered],
            layout.cluster_id if (layout := self._delivery.layouts.get(topic)) else None,
            age_seconds=now - self._began[topic] if topic in self._began else None,
            through_ms=min(now_ms, oldest_ms or now_ms) - 1,
            stalled_seconds=now - min([*stalls, self._unlinked_since.get(topic, now)]),
            resent=resend.id if resend and has_resent else None,
            refusal=refusal,
        )

    def _follow(self, topic: str, answer: SenderAnswer) -> None:
        chains, known = {chain.origin: chain for chain in self._of(topic)}, self._resends.get(topic)
        if answer.resend and not (known and known[0].id == answer.resend.id):
            self._resends[topic] = answer.resend, self._rewind(chains, answer.resend)
        before_ms = int((time.time() - self._keep) * 1000)
        for origin, revision in answer.committed.items():
            if origin in chains and int(revision) > chains[origin].trimmed:
                self._tables.trim(chains[origin], int(revision), before_ms)

    def _rewind(self, chains: dict[str, Chain], resend: Resend) -> str | None:
        """Returns why it cannot be done, in which case nothing has changed."""
        points = {origin: max(0, int(after)) for origin, after in resend.after.items()}
        for origin, after in points.items():
            if origin not in chains:
                return f"the outbox has no origin {origin}"
            if after < (trimmed := chains[origin].trimmed):
                return f"the outbox has trimmed origin {origin} through revision {trimmed}"
        for origin, after in points.items():
            log.warning("Sending %s again, after revision %d", origin, after)
            chains[origin].sent = min(chains[origin].sent, after)
            self._tables.save(chains[origin])
        return None

    def _of(self, topic: str) -> list[Chain]:
        return [chain for chain in self._chains if chain.topic == topic]
