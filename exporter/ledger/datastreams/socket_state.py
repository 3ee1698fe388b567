"""What is kept and shown of a stream that is read from GoldenGate Data Streams.

To the ledger it is a log of one partition, whose offsets are the order of arrival. Only
`SocketState.begin` holds a position itself. Everywhere else its hash, the *mark*, stands for it.
"""

from enum import StrEnum

from msgspec import Struct, field

from tlsync.goldengate import mark

PARTITION = 0


class Halt(StrEnum):
    """Why the sidecar has given up connecting."""

    CREDENTIALS = "credentials"
    POSITION = "position"
    SIZE = "size"


class SocketSettings(Struct, frozen=True):
    name: str  # The service's name for the stream. A position is good for no other.
    silent_after: float = 600
    rest: bool = True
    polled: tuple[str, ...] = ()  # The receivers whose position is read, and not reported.


class Resume(Struct, frozen=True):
    """The latest position, and how many records have come with it."""

    position: str
    records: int


class Placing(Struct):
    """The search for one receiver's position in the order of arrival."""

    latest: int | None = None  # The mark last read or reported,
    read_at: float = 0
    problem: str | None = None  # and why there has been none since.
    placed: int | None = None  # The last mark that was found,
    offset: int = 0  # and where the receiver goes on from.
    sought: int | None = None
    sought_at: float = 0
    ahead: int = 0  # It is not between `offset` and here,
    behind: int = 0  # nor below this.
    is_lost: bool = False  # A search has failed, and none has succeeded since.


class Described(Struct):
    """What the service says of the stream over REST."""

    status: str | None = None
    quality: str | None = None
    problem: str | None = None
    fingerprints: dict[str, int] | None = None  # Of each key of its configuration.
    changes: int = 0
    changed_keys: list[str] = []
    changed_at: float = 0


class SocketState(Struct):
    name: str = ""
    begin: str = ""  # A position, a time or a keyword. Empty: as configured.
    mark: int | None = None  # Where `begin` is a position that has arrived,
    records: int = 0  # with so many records.
    is_confirmed: bool = True  # A change has come since the connection was resumed.
    change_at: float | None = None  # When the latest arrived.
    quiet_since: float | None = None
    halt: Halt | None = None
    orders: int = 0  # How often a person has asked to connect again.
    hole: int | None = None  # The offset before which records were last skipped.
    placings: dict[str, Placing] = {}
    described: Described = field(default_factory=Described)

    def note(self, resume: Resume, at: float) -> None:
        self.begin, self.mark, self.records = resume.position, mark(resume.position), resume.records
        self.change_at = self.quiet_since = at
        self.is_confirmed = True


class SocketView(Struct, frozen=True):
    position: str | None
    change_at: float | None
    silent: bool | None  # None while it is not connected.
    halt: Halt | None
    orders: int
    rest_up: bool | None
    status: str | None
    quality: str | None
    config_changes: int | None


class PositionView(Struct, frozen=True):
    position: str | None
    placed: bool
    # Only a receiver's reports tell the rest.
    has_rival: bool | None
    connected: bool | None
    record_at: float | None


def shown(mark: int | None) -> str | None:
    """As `b2sum -l 64` prints the position's hash."""
    return None if mark is None else mark.to_bytes(8, signed=True).hex()
