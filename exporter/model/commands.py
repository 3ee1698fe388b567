"""All that a person, an alert or a brake can ask of a ledger, with the results and refusals."""

from enum import StrEnum, auto
from typing import Generic, TypeVar

from msgspec import Struct

from exporter.model.gaps import LostRange

Result = TypeVar("Result")

PLACEHOLDER_REASON = "WHY"  # Stands in printed commands, for the person to replace.
# Actions in the audit log that no command names.
LATE_REPLAY = "late replay"  # A leader lost its lease in mid-write.
EXTERNAL_MOVE = "offset moved"  # With another tool than tlsync, so by whom is not known.


class Command(Struct, Generic[Result], frozen=True):
    """Unlike an event, a command has a result, which comes once its effect is saved."""


class CommandRefused(Exception):
    """Nothing was changed. The ledger raises a subclass; a feature gives the reason as text."""


class UnknownStream(CommandRefused):
    pass


class UnknownReceiver(CommandRefused):
    pass


class StateInUse(CommandRefused):
    """The answer depends on the state, which another process has or may have."""


class ReasonRequired(CommandRefused):
    pass


class GapStillOpen(CommandRefused):
    def __init__(self, gap_id: str) -> None:
        self.gap_id = gap_id


class NoSuchGap(CommandRefused):
    def __init__(self, asked: str | None, open_ids: list[str]) -> None:
        self.asked, self.open_ids = asked, open_ids


class InvalidCommand(Exception):
    """A value in a feature's command is wrong, whatever the state of the stream."""


class FeatureFailed(Exception):
    """The feature that the command is for has raised an unexpected exception."""


class Stop(Command[bool], frozen=True):
    """Record a stop, even during a hold. The result is whether the receiver was running."""

    receiver: str
    who: str
    reason: str = ""


class AlertOutcome(StrEnum):
    STOPPED = "stopped"
    ALREADY_STOPPED = "already_stopped"
    HELD = "held"
    OVERRIDDEN = "overridden"
    QUIET = "quiet"
    NO_GAP = "no_gap"
    UNKNOWN_RECEIVER = "unknown_receiver"


class StopForAlert(Command[AlertOutcome], frozen=True):
    """Record a stop only for a gap that this ledger holds, so that a stray alert is harmless."""

    receiver: str
    who: str


class Resume(Command[bool], frozen=True):
    """Lift a stop. The result is whether that changed anything."""

    receiver: str
    who: str
    reason: str = ""
    force: bool = False
    to_apply_copies: bool = False  # Needs no force where `MovePlan.has_copies`.


class Acknowledge(Command[list[str]], frozen=True):
    """Accept the loss of one gap, or of all that are open. The result is their ids."""

    receiver: str
    who: str
    reason: str
    gap_id: str | None = None


class Hold(Command[float], frozen=True):
    """Let no gap stop a receiver for so long. The result is when the hold ends."""

    seconds: float
    who: str
    reason: str = ""


class Move(Struct, frozen=True):
    partition: int
    from_offset: int | None
    to_offset: int


class AnnounceMoves(Command[None], frozen=True):
    """These commits will be a person's, and no sign that the receiver has read that far."""

    receiver: str
    moves: list[Move]
    who: str
    reason: str = ""


class ObstacleKind(StrEnum):
    NO_GAP_TO_RESEND = auto()
    NOT_CAUGHT_UP = auto()
    NO_COMPLETE_OFFSET = auto()
    MOVE_DROPS_CHANGESETS = auto()
    MOVE_IS_BACKWARDS = auto()
    POSITION_UNKNOWN = auto()
    DELETION_DROPS_CHANGESETS = auto()


class Obstacle(Struct, frozen=True):
    kind: ObstacleKind
    origins: list[str | None] = []  # Those whose changesets would be dropped. None: unseen ones.
    offset: int | None = None
    receiver: str | None = None


class MovePlan(Struct, frozen=True):
    moves: list[Move]  # After them, the receiver misses nothing of any origin.
    obstacle: Obstacle | None  # Why there are no moves.
    deletion_obstacle: Obstacle | None  # Why deleting the records before them would not do.
    origins_to_resend: list[str]
    has_copies: bool = False  # It is idempotent, and reading on repairs all its gaps.


class PlanMoves(Command[MovePlan], frozen=True):
    """Work out which moves of its group's offsets would repair a receiver's gaps."""

    receiver: str


class CheckDeletion(Command[Obstacle | None], frozen=True):
    """Whether a receiver would lose by the deletion of the records before these offsets."""

    before: dict[int, int]
    except_groups: list[str] = []


class RecordReplay(Command[bool], frozen=True):
    """Verified copies of these records, and of all that followed, lie ahead of the receiver.

    That repairs a gap which has no revisions. The result is False if it has lost more since.
    """

    receiver: str
    lost: list[LostRange]


class RecordAction(Command[None], frozen=True):
    """Put what a person did through a feature into the audit log."""

    action: str
    receiver: str | None
    who: str
    reason: str


class RecordBrakeOwner(Command[None], frozen=True):
    receiver: str
    brake: str
    is_ours: bool


class RecordBrakeResult(Command[None], frozen=True):
    receiver: str
    brake: str
    wanted: bool
    error: str | None


class RecordBrakeCheck(Command[None], frozen=True):
    receiver: str
    brake: str
    problem: str | None


LedgerCommand = (
    Stop
    | StopForAlert
    | Resume
    | Acknowledge
    | Hold
    | AnnounceMoves
    | PlanMoves
    | CheckDeletion
    | RecordReplay
    | RecordAction
    | RecordBrakeOwner
    | RecordBrakeResult
    | RecordBrakeCheck
)
