"""The part of the configuration that a ledger needs. Durations are in seconds."""

from msgspec import Struct

REPORTED_FOR = 900  # A blind spot, a dead letter, an unreadable record or a crash, in seconds.
KAFKA = "Kafka"


class ReceiverSettings(Struct, frozen=True):
    name: str
    group: str = ""
    checks_order: bool = True  # It refuses a changeset whose previous revision it lacks.
    has_checkpoint: bool = False
    # How long its checkpoint may trail its commits, a hole waits for that checkpoint to be read,
    # and it may go on committing after a stop.
    grace: float = 10
    max_age: float = 300
    stall_after: float = 120
    max_retry_delay: float = 0  # How long it may go on sleeping after its gap is repaired.
    stop_on_gap: bool = False
    brakes: tuple[str, ...] = ()
    discovered: bool = False
    quiet: bool = False  # It is measured, but pages no one and no alert stops it.


class StreamSettings(Struct, frozen=True):
    name: str
    topic: str = ""  # Or the address of a source other than Kafka.
    bootstrap: str = ""
    format: str = "tlsync"
    chained: bool = True  # Its changesets name their previous revision.
    receivers: tuple[ReceiverSettings, ...] = ()
    stale_after: float = 30
    journal_limit: int = 50_000_000
    read_all: bool = False  # Read from the log start, whatever has been committed.
    tailed: bool = True  # If not, only its offsets are polled and no record is read.
    discovered: bool = False
    quiet: bool = False
    sums_partitions: bool = False
    source: str = KAFKA
    parent: str | None = None  # The stream that shows this topic, if it is no stream of its own.

    def has_source_of(self, other: "StreamSettings") -> bool:
        return (self.bootstrap, self.topic) == (other.bootstrap, other.topic)
