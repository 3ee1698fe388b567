"""Records that are written in the application's transaction, and relayed to Kafka from there."""

from tlsync.outbox.outbox import Outbox
from tlsync.outbox.relay import Relay

__all__ = ["Outbox", "Relay"]
