"""The sender writes each record's link, and hands it to the user's producer.

Every sender has origins that no other has ever had, one for each partition, and counts from 1 on
each. So it stores nothing, and neither a restart nor a replica nor a clock can reuse a revision.

A producer does not tell its settings. If they are not given, the sender lets the producer place the
first record whose key the known partitioners disagree on, the *probe*, and learns from that.
"""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

from tlsync.headers import MAX_REPLACED, REPLACES
from tlsync.origins import check_name
from tlsync.partitioners import CANDIDATES, METADATA_TIMEOUT, narrow, partitioner_of, read_layout
from tlsync.producers import (
    NAMES,
    Header,
    Headers,
    as_bytes,
    check_settings,
    own_headers,
    settings_of,
)
from tlsync.sender.chains import Chain, TopicChains
from tlsync.sender.threads import POLL_INTERVAL, Poller, on_other_thread, start
from tlsync.sidecar import Attempts, Sidecar

log = logging.getLogger("tlsync.sender")

LAYOUT_INTERVAL = 30  # Seconds between looks for added partitions.
PROBE_TIMEOUT = 60
RECORDS_BETWEEN_WAITS = 1_000  # After so many, `send` waits for a running poll.

OnDelivery = Callable[[Any, Any], object]  # Takes confluent-kafka's error and message.
_REVISION, _PREVIOUS, _TIME = NAMES.revision, NAMES.previous, NAMES.time


@dataclass(eq=False)
class FailedRecord:
    """A record that the producer has given up on. It is a gap, unless it is passed to `resend`."""

    error: Any  # A KafkaError.
    topic: str
    value: bytes | None = field(repr=False)
    key: bytes | None = field(repr=False)
    headers: Sequence[Header] = field(repr=False)
    attempts: int
    _chain: Chain = field(repr=False)
    _revisions: tuple[int, ...] = field(repr=False)
    _on_delivery: OnDelivery | None = field(repr=False)


class Sender:
    """Sends records through a confluent-kafka Producer. Any thread may call any method.

    Give the producer's `config` to have it checked: settings that could reorder records raise
    ValueError. With a `sidecar`, it reports each `interval` how far its chains have come.
    The producer's callbacks, and `on_failure`, are called on threads of the sender.
    """

    def __init__(
        self,
        producer: Any,
        name: str,
        sidecar: Sidecar | None = None,
        *,
        config: Mapping[str, Any] | None = None,
        on_failure: Callable[[FailedRecord], object] | None = None,
        interval: float = 1,
    ) -> None:
        check_name(name)
        if not all(hasattr(producer, each) for each in ("produce", "poll", "list_topics")):
            raise TypeError("producer must be a confluent_kafka.Producer")
        if not interval > 0 or (sidecar and not sidecar.takes_reports):
            raise ValueError("interval must be above 0, and the sidecar needs a token")
        self._partitioners, self._on_delivery = CANDIDATES, None
        if config is not None:
            check_settings(settings := settings_of(config))
            self._partitioners = [partitioner_of(settings)]
            self._on_delivery = config.get("on_delivery")
        self._producer, self._name = producer, name
        self._on_failure, self._interval = on_failure, interval
        self._topics: dict[str, TopicChains] = {}
        self._lock = threading.Lock()
        self._sent_count, self._is_closed = 0, False
        self._no_probe, self._stopping, self._report_due = (threading.Event() for _ in range(3))
        self._no_probe.set()
        self._poller = Poller(producer)
        self._threads = [
            start(partial(self._poller.run, self._stopping)),
            start(self._keep_layouts),
        ]
        if sidecar:
            self._threads.append(start(partial(self._keep_reporting, sidecar)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def send(
        self,
        topic: str,
        value: bytes | str | None,
        key: bytes | str | None = None,
        headers: Headers | None = None,
        *,
        on_delivery: OnDelivery | None = None,
    ) -> None:
        """Queue a record, as `produce` does. If it raises, nothing was sent and nothing is missing.

        It blocks for a topic's partitions the first time, and for the answer to a probe. It raises
        LookupError or TimeoutError if those do not come, and whatever `produce` raises.
        """
        own = own_headers(headers) if headers else ()
        key = as_bytes(key, "key")
        chains = self._topics.get(topic) or self._begin_topic(topic)
        while not self._try_to_send(chains, value, key, own, on_delivery or self._on_delivery):
            self._wait_for_probe()
        self._sent_count += 1
        if self._sent_count % RECORDS_BETWEEN_WAITS == 0:
            self._poller.wait_for_poll()

    def resend(self, record: FailedRecord) -> None:
        """Queue a failed record again, behind the later ones. Its first place is then no gap."""
        if record.attempts > MAX_REPLACED:
            raise ValueError(f"a record cannot be sent again more than {MAX_REPLACED} times")
        with self._lock:
            self._produce(
                record.topic,
                record._chain,
                record.value,
                record.key,
                record.headers,
                record._on_delivery,
                record._revisions,
            )

    def flush(self, timeout: float | None = None) -> int:
        """Block until every record is delivered or has failed. Returns how many still wait."""
        waiting: int = self._producer.flush(-1 if timeout is None else timeout)
        return waiting

    def close(self, timeout: float | None = None) -> int:
        """Flush, and tell the sidecar that the chains have ended. The producer stays open.

        Returns how many records still wait. The sidecar expects those too.
        """
        if self._is_closed:
            return 0
        try:
            return self.flush(timeout)
        finally:
            with self._lock:
                self._is_closed = True
            self._stopping.set()
            self._report_due.set()
            for thread in self._threads:
                thread.join()

    def _begin_topic(self, topic: str) -> TopicChains:
        layout = on_other_thread(partial(read_layout, self._producer, topic), 2 * METADATA_TIMEOUT)
        with self._lock:
            chains = self._topics.setdefault(topic, TopicChains(self._name, topic, layout))
        self._report_due.set()  # The sidecar can then tell that it sees these chains begin.
        return chains

    def _try_to_send(
        self,
        chains: TopicChains,
        value: bytes | str | None,
        key: bytes | None,
        headers: Sequence[Header],
        on_delivery: OnDelivery | None,
    ) -> bool:
        """Returns False if the record must wait for the answer to a probe."""
        with self._lock:
            partitioners, count = self._partitioners, chains.layout.partitions
            hashed = partitioners[0](key)
            if len(partitioners) > 1 and key is not None:
                hashes = [each for choose in partitioners if (each := choose(key)) is not None]
                if len({each % count for each in hashes}) > 1:
                    return self._try_probe(chains, value, key, headers, on_delivery)
                hashed = hashes[0]
            if hashed is None:
                partition = chains.any_partition(time.time_ns() // 1_000_000)
            else:
                partition = hashed % count
            chain = chains.by_partition.get(partition) or chains.begin(partition)
            self._produce(chains.topic, chain, value, key, headers, on_delivery)
        return True

    def _try_probe(
        self,
        chains: TopicChains,
        value: bytes | str | None,
        key: bytes,
        headers: Sequence[Header],
        on_delivery: OnDelivery | None,
    ) -> bool:
        def learn(error: Any, message: Any) -> None:
            if (partition := message.partition()) is not None and partition >= 0:
                with self._lock:
                    chain.partition = partition
                    self._partitioners = narrow(self._partitioners, key, partition, count)
            self._no_probe.set()
            if on_delivery:
                on_delivery(error, message)

        if not self._no_probe.is_set():
            return False
        chain, count = chains.begin_probe(), chains.layout.partitions
        self._no_probe.clear()
        try:
            self._produce(chains.topic, chain, value, key, headers, learn)
        except Exception:
            chains.drop_probe()
            self._no_probe.set()
            raise
        return True

    def _wait_for_probe(self) -> None:
        deadline = time.monotonic() + PROBE_TIMEOUT
        while not self._no_probe.wait(POLL_INTERVAL):
            if time.monotonic() > deadline:
                raise TimeoutError(
                    "Kafka has not answered for the first record with a key, so the producer's"
                    " partitioner is not known. Give the sender the producer's config"
                )
            self._poller.poll_now()

    def _produce(
        self,
        topic: str,
        chain: Chain,
        value: bytes | str | None,
        key: bytes | None,
        headers: Sequence[Header],
        on_delivery: OnDelivery | None,
        replaces: tuple[int, ...] = (),
    ) -> None:
        """Call it with the lock, so that records are queued in the order of their revisions."""
        if self._is_closed:
            raise RuntimeError("the sender is closed")
        revision, now_ms = chain.revision + 1, time.time_ns() // 1_000_000
        text = b"%d" % revision
        linked = [
            *headers,
            chain.header,
            (_REVISION, text),
            (_PREVIOUS, chain.previous),
            (_TIME, b"%d" % now_ms),
        ]
        if replaces:
            linked.append((REPLACES, ",".join(map(str, replaces))))
        answered = partial(self._answered, chain, revision, replaces, headers, on_delivery)
        chain.pending[revision] = now_ms
        try:
            self._producer.produce(topic, value, key, chain.partition, answered, headers=linked)
        except Exception:
            del chain.pending[revision]
            raise
        except BaseException:
            # A signal's handler runs only after `produce` has returned, so the record is queued.
            chain.revision, chain.previous = revision, text
            raise
        chain.revision, chain.previous = revision, text

    def _answered(
        self,
        chain: Chain,
        revision: int,
        replaces: tuple[int, ...],
        headers: Sequence[Header],
        on_delivery: OnDelivery | None,
        error: Any,
        message: Any,
    ) -> None:
        del chain.pending[revision]
        if error is None:
            last, offset = chain.delivered, message.offset() or 0
            chain.delivered = revision, offset
            if revision < last[0] and offset > last[1] > 0:
                log.error(
                    "The producer has reordered records of %s, which receivers take for a gap."
                    " Set enable.idempotence to true",
                    chain.origin,
                )
        try:
            if on_delivery:
                on_delivery(error, message)
        finally:
            if error is not None:
                record = message.topic(), message.value(), message.key(), headers
                revisions = *replaces, revision
                self._fail(
                    FailedRecord(error, *record, len(revisions), chain, revisions, on_delivery)
                )

    def _fail(self, record: FailedRecord) -> None:
        if self._on_failure:
            self._on_failure(record)
        else:
            place = record._revisions[-1], record._chain.origin
            log.error("Revision %d of %s is lost: %s", *place, record.error.str())

    def _keep_layouts(self) -> None:
        while not self._stopping.wait(LAYOUT_INTERVAL):
            for chains in list(self._topics.values()):
                with suppress(Exception):  # The producer logs why Kafka is away.
                    chains.layout = read_layout(self._producer, chains.topic)

    def _keep_reporting(self, sidecar: Sidecar) -> None:
        attempts, is_closed = Attempts(log), False
        while not is_closed:
            self._report_due.wait(self._interval)
            self._report_due.clear()
            with self._lock:
                is_closed = self._is_closed
                reports = [chains.report(is_closed) for chains in self._topics.values()]
            for each in reports:
                attempts.run(f"report {each.topic}", partial(sidecar.report_sent, each))
