"""The JSON bodies of a receiver's report to the sidecar, and of the sidecar's gate."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from tlsync.changeset import MAX_REVISION, NOTHING

MAX_POSITION_LENGTH = 4_096  # A Data Streams position must fit into a URL.
LONGEST_POSITION = MAX_POSITION_LENGTH  # The released name, kept for programs that import it.

Stage = Literal["receive", "validate", "write", "checkpoint"]

_Text = Annotated[str, Meta(min_length=1, max_length=255)]
_Position = Annotated[str, Meta(min_length=1, max_length=MAX_POSITION_LENGTH)]
_Count = Annotated[int, Meta(ge=0, le=2**53)]
_Seconds = Annotated[float, Meta(ge=0, le=1e12)]
# A revision may be a string, since JSON numbers above 2^53 do not survive every language.
_Revision = (
    Annotated[int, Meta(ge=NOTHING, le=MAX_REVISION)]
    | Annotated[str, Meta(pattern=r"^(-1|[0-9]{1,19})\Z")]
)


class Socket(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A receiver's own connection to GoldenGate Data Streams."""

    connected: bool
    last_record_at: _Seconds | None = None  # Since the epoch.


class Report(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Every field is optional. Totals count from the start of the instance."""

    instance: _Text = "default"
    checkpoint: Annotated[dict[_Text, _Revision], Meta(max_length=1000)] | None = None
    stopped: bool = False  # The instance has seen the gate closed, and applies nothing.
    queue_depth: _Count | None = None
    queue_oldest_at: _Seconds | None = None  # Since the epoch.
    stage_seconds: dict[Stage, _Seconds] = {}
    reconnects: _Count = 0
    duplicates: _Count = 0
    idempotency_conflicts: _Count = 0
    dead_letters: _Count = 0
    position: _Position | None = None  # The `pos` that this instance has last saved.
    socket: Socket | None = None


class Accepted(Struct, frozen=True):
    """Revisions whose loss a person has acknowledged."""

    origin: str
    after: str
    through: str


class Gate(Struct, frozen=True):
    stopped: bool
    reason: str | None = None
    accepted: list[Accepted] = []
