"""The part of the configuration that a ledger needs. Durations are in seconds."""

from msgspec import Struct

REPORTED_FOR = 900  # A blind spot, a dead letter, an unreadable record or a crash, in seconds.
DEFAULT_STALL_AFTER = 120
KAFKA = "Kafka"


class ReceiverSettings(Struct, frozen=True):
    name: str
    group: str = ""
    # It refuses a changeset whose previous revision it lacks. None: only if a guard reports.
    checks_order: bool | None = True
    idempotent: bool = False  # It skips no record, and applying one again does no harm.
    resets_to_latest: bool = True  # With no offset in the log, its client may begin at the end.
    purges: bool = False  # It deletes the records that it has committed.
    has_checkpoint: bool = False
    # How long its checkpoint may trail its commits, and it may go on committing after a stop.
    grace: float = 10
    max_age: float = 300
    max_depth: int | None = None
    stall_after: float = DEFAULT_STALL_AFTER
    max_retry_delay: float = 0  # How long it may go on sleeping after its gap is repaired.
    stop_on_gap: bool = False
    brakes: dict[str, str] = {}  # Their names, by id.
    discovered: bool = False
    quiet: bool = False  # It is measured, but pages no one and no alert stops it.


class StreamSettings(Struct, frozen=True):
    name: str
    topic: str = ""  # For a source other than Kafka, its address.
    bootstrap: str = ""
    format: str = "tlsync"
    chained: bool = True  # Its changesets name their previous revision.
    receivers: tuple[ReceiverSettings, ...] = ()
    poll_interval: float = 1
    stale_after: float = 30
    late_after: float = 0  # How long a changeset may be overtaken on another partition.
    transaction_topic: str | None = None
    sender_grace: float = 10  # How long the sender's checkpoint may be ahead of the topic.
    journal_limit: int = 50_000_000
    read_all: bool = False  # Read from the log start, whatever has been committed.
    keeps_last: int = 0  # Offsets of each partition that the journal keeps for a feature to read.
    tailed: bool = True  # If not, only its offsets are polled and no record is read.
    discovered: bool = False
    quiet: bool = False
    sums_partitions: bool = False
    labels: dict[str, str] = {}  # Of its series, over those of the process.
    source: str = KAFKA
    parent: str | None = None  # The stream that shows this topic, if it is no stream of its own.

    def has_source_of(self, other: "StreamSettings") -> bool:
        return (self.bootstrap, self.topic) == (other.bootstrap, other.topic)
