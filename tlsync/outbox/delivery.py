"""Writes an outbox's records to Kafka, so that none ever lands behind one that has failed."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from math import inf
from typing import Any

from tlsync.changeset import NOTHING, Changeset
from tlsync.outbox.tables import Chain, Row
from tlsync.partitioners import Layout, partitioner_of, read_layout
from tlsync.producers import NAMES, settings_of

DELIVERY_TIMEOUT = 10  # Seconds. The relay then starts again with a new producer.
LAYOUT_INTERVAL = 30

# With these, a producer retries for ever, and gives up altogether at a record that is refused.
_REQUIRED = {
    "enable.idempotence": True,
    "enable.gapless.guarantee": True,
    "delivery.report.only.error": False,
    "message.timeout.ms": 0,
}
_FORBIDDEN = ("transactional.id", "delivery.timeout.ms", "retries")


class Delivery:
    def __init__(self, new_producer: Callable[[Any], Any], config: Mapping[str, Any]) -> None:
        """Raises ValueError, or the client's error for a configuration that it refuses."""
        settings, required = settings_of(config), settings_of(_REQUIRED)
        for name in settings:
            if name in _FORBIDDEN or required.get(name, settings[name]) != settings[name]:
                raise ValueError(f"remove {name}: the relay sets it, so that no record is skipped")
        self.partitioner = partitioner_of(settings)
        config = {"queue.buffering.max.kbytes": 65_536, **config, **_REQUIRED}
        self._new_producer = partial(new_producer, config)
        self._producer = self._new_producer()
        self.layouts: dict[str, Layout] = {}  # By topic, as are the times at which they were read.
        self._read_at: dict[str, float] = {}

    def update_layout(self, topic: str) -> None:
        """Blocks, and raises as `read_layout` does."""
        if time.monotonic() - self._read_at.get(topic, -inf) > LAYOUT_INTERVAL:
            self.layouts[topic] = read_layout(self._producer, topic)
            self._read_at[topic] = time.monotonic()

    def send(self, chains: list[Chain], read: Callable[[Chain], list[Row]]) -> dict[str, str]:
        """Block, and move each chain on as far as Kafka has acknowledged it.

        Returns by origin why a chain did not get to the end of the rows that were read.
        """
        acknowledged: set[tuple[str, int]] = set()
        errors: dict[str, str] = {}

        def on_delivery(origin: str, revision: int, error: Any, message: Any) -> None:
            if error is None:
                acknowledged.add((origin, revision))
            else:
                errors.setdefault(origin, error.str())

        queued = {c.origin: self._queue(c, read(c), on_delivery, errors) for c in chains}
        with suppress(Exception):  # A fatal error, which the records' own errors explain.
            self._producer.flush(DELIVERY_TIMEOUT)
        for chain in chains:
            while (chain.origin, chain.sent + 1) in acknowledged:
                chain.sent += 1
            chain.delivered = max(chain.delivered, chain.sent)
            if chain.sent < queued[chain.origin]:
                errors.setdefault(chain.origin, "Kafka has not acknowledged it")
        found = dict(errors)
        if found:
            self.close()
            self._producer, self._read_at = self._new_producer(), {}
        return found

    def close(self) -> None:
        with suppress(Exception):
            self._producer.purge()
            self._producer.poll(0)

    def _queue(
        self,
        chain: Chain,
        rows: list[Row],
        on_delivery: Callable[..., None],
        errors: dict[str, str],
    ) -> int:
        """Returns the last revision that was queued."""
        origin, last = chain.origin, chain.sent
        for row in rows:
            if row.revision != last + 1:
                break
            link = Changeset(origin, row.revision, last or NOTHING, row.time_ms)
            answered = partial(on_delivery, origin, row.revision)
            headers = [*row.headers, *NAMES.encode(link)]
            try:
                self._producer.produce(
                    chain.topic, row.value, row.key, chain.partition, answered, headers=headers
                )
            except BufferError:  # The rest goes with the next round.
                return last
            except Exception as error:
                errors[origin] = str(error)
                return last
            last = row.revision
        if last == chain.sent:
            errors[origin] = "its row has been deleted from the outbox"
        return last
