"""The sender writes each record's link, and hands it to the user's producer.

Every sender has origins that no other has ever had, one for each partition, and counts from 1 on
each. So it stores nothing, and neither a restart nor a replica nor a clock can reuse a revision.

A producer does not tell its settings. If they are not given, the sender lets the producer place the
first record whose key the known partitioners disagree on, the *probe*, and learns from that.
"""

import logging
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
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
from tlsync.sender.records import FailedRecord, OnDelivery, OnFailure, QueuedRecord, log_failure
from tlsync.sender.threads import POLL_INTERVAL, Poller, on_other_thread, start
from tlsync.sidecar import Attempts, Sidecar

log = logging.getLogger("tlsync.sender")

LAYOUT_INTERVAL = 30  # Seconds between looks for added partitions.
PROBE_TIMEOUT = 60
RECORDS_BETWEEN_WAITS = 1_000  # After so many, `send` waits for a running poll.

_REVISION, _PREVIOUS, _TIME = NAMES.revision, NAMES.previous, NAMES.time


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
        on_failure: OnFailure | None = None,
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
        self._on_failure, self._interval = on_failure or log_failure, interval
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
        if not isinstance(key, bytes):
            key = as_bytes(key, "key")
        on_delivery = on_delivery or self._on_delivery
        chains = self._topics.get(topic) or self._begin_topic(topic)
        if len(self._partitioners) > 1 and key is not None:
            while not self._try_with_unknown_partitioner(chains, value, key, own, on_delivery):
                self._wait_for_probe()
        else:
            hashed = self._partitioners[0](key)
            with self._lock:
                self._produce(topic, chains.chain_for(hashed), value, key, own, on_delivery)
        self._sent_count += 1
        if self._sent_count % RECORDS_BETWEEN_WAITS == 0:
            self._poller.wait_for_poll()

    def resend(self, record: FailedRecord) -> None:
        """Queue a failed record again, behind the later ones. Its first place is then no gap."""
        if record.attempts > MAX_REPLACED:
            raise ValueError(f"a record cannot be sent again more than {MAX_REPLACED} times")
        queued = record._queued
        with self._lock:
            self._produce(
                record.topic,
                queued.chain,
                record.value,
                record.key,
                record.headers,
                queued.on_delivery,
                (*queued.replaces, queued.revision),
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

    def _try_with_unknown_partitioner(
        self,
        chains: TopicChains,
        value: bytes | str | None,
        key: bytes,
        headers: Sequence[Header],
        on_delivery: OnDelivery | None,
    ) -> bool:
        """Returns False if the record must wait for the answer to a probe."""
        with self._lock:
            hashes = [each for choose in self._partitioners if (each := choose(key)) is not None]
            if len({each % chains.layout.partitions for each in hashes}) <= 1:
                chain = chains.chain_for(hashes[0] if hashes else None)
                self._produce(chains.topic, chain, value, key, headers, on_delivery)
            elif self._no_probe.is_set():
                self._send_probe(chains, value, key, headers, on_delivery)
            else:
                return False
        return True

    def _send_probe(
        self,
        chains: TopicChains,
        value: bytes | str | None,
        key: bytes,
        headers: Sequence[Header],
        on_delivery: OnDelivery | None,
    ) -> None:
        def learn(error: Any, message: Any) -> None:
            if (partition := message.partition()) is not None and partition >= 0:
                with self._lock:
                    chain.partition = partition
                    self._partitioners = narrow(self._partitioners, key, partition, count)
            self._no_probe.set()
            if on_delivery:
                on_delivery(error, message)

        chain, count = chains.begin_probe(), chains.layout.partitions
        self._no_probe.clear()
        try:
            self._produce(chains.topic, chain, value, key, headers, learn)
        except Exception:
            chains.drop_probe()
            self._no_probe.set()
            raise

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
        queued = QueuedRecord(chain, revision, replaces, headers, on_delivery, self._on_failure)
        chain.pending[revision] = now_ms
        try:
            self._producer.produce(topic, value, key, chain.partition, queued, headers=linked)
        except Exception:
            del chain.pending[revision]
            raise
        except BaseException:
            # A signal's handler runs only after `produce` has returned, so the record is queued.
            chain.revision, chain.previous = revision, text
            raise
        chain.revision, chain.previous = revision, text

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
