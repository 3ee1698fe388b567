"""The JSON bodies of what receivers and senders report to the sidecar, and of its answers."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from tlsync.changeset import MAX_REVISION, NOTHING
from tlsync.origins import INSTANCE_PATTERN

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


class ChainEnd(Struct, frozen=True, forbid_unknown_fields=True):
    """Kafka has acknowledged each record up to this revision, or refused it for good."""

    origin: _Text
    partition: Annotated[int, Meta(ge=0, le=2**31)]
    revision: _Revision


class SenderReport(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What one instance has sent to one topic."""

    topic: _Text
    instance: Annotated[str, Meta(max_length=255, pattern=rf"^{INSTANCE_PATTERN}\Z")]
    chains: Annotated[list[ChainEnd], Meta(max_length=1000)]
    cluster_id: _Text | None = None
    age_seconds: _Seconds | None = None  # Since before its first record.
    through_ms: _Count | None = None  # `chains` covers every record with a commit time up to this.
    stalled_seconds: _Seconds = 0  # For which some partition has had work and taken none.
    closed: bool = False  # It will send nothing more.
    resent: _Text | None = None  # The id of the last `Resend` that it has carried out,
    refusal: Annotated[str, Meta(max_length=1000)] | None = None  # or could not, for this reason.


class Resend(Struct, frozen=True):
    id: str
    after: dict[str, str]  # By origin, the revision after which the copies must begin.


class SenderAnswer(Struct, frozen=True):
    committed: dict[str, str] = {}  # By origin: every receiver has all up to this revision.
    resend: Resend | None = None
