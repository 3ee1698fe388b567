"""Links the records of a confluent-kafka producer, so that the loss of any can be proven."""

from tlsync.sender.records import FailedRecord
from tlsync.sender.sender import Sender

__all__ = ["FailedRecord", "Sender"]
