"""A record between `send` and the producer's answer, and after it has failed."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tlsync.producers import Header
from tlsync.sender.chains import Chain

log = logging.getLogger("tlsync.sender")

OnDelivery = Callable[[Any, Any], object]  # Takes confluent-kafka's error and message.
OnFailure = Callable[["FailedRecord"], object]


@dataclass(eq=False, slots=True)
class QueuedRecord:
    """It is also the record's delivery callback, as a second object for each would cost speed."""

    chain: Chain
    revision: int
    replaces: tuple[int, ...]  # The revisions under which it has failed.
    headers: Sequence[Header]  # The user's own.
    on_delivery: OnDelivery | None
    on_failure: OnFailure

    def __call__(self, error: Any, message: Any) -> None:
        chain, revision = self.chain, self.revision
        del chain.pending[revision]
        if error is None:
            offset = message.offset() or 0
            if revision < chain.delivered_revision and offset > chain.delivered_offset > 0:
                log.error(
                    "The producer has reordered records of %s, which receivers take for a gap."
                    " Set enable.idempotence to true",
                    chain.origin,
                )
            chain.delivered_revision, chain.delivered_offset = revision, offset
        try:
            if self.on_delivery:
                self.on_delivery(error, message)
        finally:
            if error is not None:
                content = message.topic(), message.value(), message.key(), list(self.headers)
                self.on_failure(FailedRecord(error, *content, len(self.replaces) + 1, self))


@dataclass(eq=False)
class FailedRecord:
    """A record that the producer has given up on. It is a gap, unless it is passed to `resend`."""

    error: Any  # A KafkaError.
    topic: str
    value: bytes | None = field(repr=False)
    key: bytes | None = field(repr=False)
    headers: list[Header] = field(repr=False)
    attempts: int
    _queued: QueuedRecord = field(repr=False)


def log_failure(record: FailedRecord) -> None:
    place = record._queued.revision, record._queued.chain.origin
    log.error("Revision %d of %s is lost: %s", *place, record.error.str())
