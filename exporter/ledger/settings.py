"""The part of the configuration that the ledger needs. Durations are in seconds."""

from msgspec import Struct

from exporter.ledger.completeness.settings import CompletenessSettings
from exporter.ledger.datastreams.socket_state import SocketSettings

RECENT = 900  # How long a blind spot, dead letter or unreadable record is warned of.


class ReceiverSettings(Struct, frozen=True):
    name: str
    group: str = ""
    checks_order: bool = True
    has_checkpoint: bool = False
    grace: float = 10
    max_age: float = 300
    stall_after: float = 120
    longest_back_off: float = 0  # How long it may sleep on after its way is clear again.
    stop_on_gap: bool = False
    brakes: tuple[str, ...] = ()
    discovered: bool = False
    quiet: bool = False  # It is measured, but pages no one and is stopped by no alert.


class StreamSettings(Struct, frozen=True):
    name: str
    topic: str = ""
    bootstrap: str = ""
    format: str = "tlsync"
    chained: bool = True
    receivers: tuple[ReceiverSettings, ...] = ()
    stale_after: float = 30
    journal_limit: int = 50_000_000
    read_all: bool = False  # Begin at the log start, whatever has been committed.
    tailed: bool = True  # If not, only its offsets are read.
    discovered: bool = False
    quiet: bool = False
    sums_partitions: bool = False
    completeness: CompletenessSettings = CompletenessSettings()
    socket: SocketSettings | None = None  # It is a data stream, and `topic` its address.


def dead_letters_key(stream: str, receiver: str) -> str:
    return f"{stream}\t{receiver}"  # No name can hold a tab.
