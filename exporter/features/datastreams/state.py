"""What is saved and shown of a stream that is read from GoldenGate Data Streams.

A position may be sensitive. Only `SocketState.begin` holds one; everywhere else its hash does.
"""

from enum import StrEnum
from typing import Literal

from msgspec import Struct, field

from exporter.api.bodies import ReasonBody
from exporter.status.views import Section
from exporter.storage.parts import Part, Stored

Keyword = Literal["earliest", "now"]


class Halt(StrEnum):
    """Why the sidecar has given up connecting."""

    CREDENTIALS = "credentials"
    POSITION = "position"
    SIZE = "size"


class PositionSearch(Struct):
    """The search for one receiver's position hash in the journal. See positions.py."""

    latest: int | None = None  # The hash that was last read or reported.
    read_at: float = 0
    problem: str | None = None  # Why none has been read since.
    found: int | None = None  # The hash that was last found.
    offset: int = 0  # Where the receiver goes on from, by that.
    searching_for: int | None = None
    search_began_at: float = 0
    searched_ahead: int = 0  # It is not between `offset` and here,
    searched_behind: int = 0  # nor below this.
    has_failed: bool = False  # A search has failed, and none has succeeded since.


class ServiceInfo(Struct):
    """What the service's REST interface says of the stream."""

    status: str | None = None
    quality: str | None = None
    problem: str | None = None
    fingerprints: dict[str, int] | None = None  # A checksum of each key of its configuration.
    changes: int = 0
    changed_keys: list[str] = []
    changed_at: float = 0


class SocketState(Struct):
    name: str = ""  # The service's name for the stream. A position is good for no other.
    begin: str = ""  # Where to connect from: a position, a time or a keyword. Empty: as configured.
    position_hash: int | None = None  # Of `begin`, if that is a position which has arrived,
    records: int = 0  # and how many records have carried it.
    is_confirmed: bool = True  # A change has come since the connection was resumed.
    change_at: float | None = None  # When the latest change arrived.
    quiet_since: float | None = None
    halt: Halt | None = None
    reconnect_requests: int = 0
    skipped_before: int | None = None  # The offset before which the sidecar last skipped records.
    searches: dict[str, PositionSearch] = {}  # By receiver.
    service: ServiceInfo = field(default_factory=ServiceInfo)


class StoredPositionSearch(Stored):
    latest: int | None
    read_at: float
    problem: str | None
    found: int | None
    offset: int
    searching_for: int | None
    search_began_at: float
    searched_ahead: int
    searched_behind: int
    has_failed: bool


class StoredServiceInfo(Stored):
    status: str | None
    quality: str | None
    problem: str | None
    fingerprints: dict[str, int] | None
    changes: int
    changed_keys: list[str]
    changed_at: float


class StoredSocketState(Stored):
    name: str
    begin: str
    position_hash: int | None
    records: int
    is_confirmed: bool
    change_at: float | None
    quiet_since: float | None
    halt: str | None
    reconnect_requests: int
    skipped_before: int | None
    searches: dict[str, StoredPositionSearch]
    service: StoredServiceInfo


PART = Part("datastreams", StoredSocketState, SocketState)


class SocketView(Struct, frozen=True):
    position: str | None
    change_at: float | None
    silent: bool | None  # None while it is not connected.
    halt: Halt | None
    orders: int  # How often a person has asked to reconnect.
    rest_up: bool | None
    status: str | None
    quality: str | None
    config_changes: int | None


class PositionView(Struct, frozen=True):
    position: str | None
    placed: bool  # It has been found among the records that have arrived.
    # Only a receiver's reports tell the rest.
    has_rival: bool | None  # Two of its instances write its position by turns.
    connected: bool | None
    record_at: float | None


SOCKET = Section[SocketView | None]("socket", None)
POSITION = Section[PositionView | None]("position", None, per_receiver=True)


class ReconnectBody(ReasonBody):
    begin: Keyword | None = None


def hash_text(position_hash: int | None) -> str | None:
    """The hash as `b2sum -l 64` prints it."""
    return None if position_hash is None else position_hash.to_bytes(8, signed=True).hex()
