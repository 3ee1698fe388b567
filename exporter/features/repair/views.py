"""Plans and repairs as the routes serve them, and what `recover --apply` posts."""

from enum import StrEnum, auto
from shlex import join
from typing import Annotated

from msgspec import Meta, Struct

from exporter.api.bodies import ReasonBody, Step
from exporter.config.values import MAX_DURATION
from exporter.model.commands import Move
from exporter.status.views import Section, Status, StreamView

MAX_MOVES = 10_000  # One for each partition.


class StepKind(StrEnum):
    STOP = auto()
    RELOAD = auto()
    ACKNOWLEDGE = auto()
    RESTORE = auto()  # Or acknowledge.
    COPIES = auto()  # From the vault, a hook or an outbox.
    RESEND = auto()  # By hand.
    MOVE = auto()
    RESTORE_OFFSET = auto()
    APPLY = auto()
    GAP_ENDED = auto()
    CHECKPOINT = auto()
    RESUME = auto()


class PlanStep(Step, frozen=True, kw_only=True):
    kind: StepKind
    subject: str = ""  # With `kind` it identifies the step, whose title may change.
    needed: bool = True  # False: it was not seen to be done, and need not be any more.

    @property
    def key(self) -> tuple[StepKind, str]:
        return self.kind, self.subject


class Recovery(Struct, frozen=True):
    bootstrap: str
    cluster_id: str | None
    topic: str
    topic_id: str | None
    group: str
    gaps: list[str]
    steps: list[Step]  # The needed ones of `checklist`, while any of them is to do.
    moves: list[Move]  # After them, the receiver misses nothing of any origin.
    refusal: str | None  # Why there are no moves.
    deletion_refusal: str | None  # Why deleting the records before them would not do instead.
    watched_groups: list[str] = []  # By any stream on the topic. `deletion_refusal` covers these.
    has_means: bool = False  # The sidecar has a vault or a hook to get the copies with.
    can_resume: bool = False  # It is stopped, and its gaps have been repaired.
    checklist: list[PlanStep] = []  # Every step of its latest incident, even after the end.


class RecoverBody(ReasonBody):
    moves: Annotated[list[Move], Meta(min_length=1, max_length=MAX_MOVES)]

    def __post_init__(self) -> None:
        # The state file holds no larger number.
        if not all(0 <= n < 2**63 for move in self.moves for n in (move.partition, move.to_offset)):
            raise ValueError("a partition and an offset must be from 0 to 2^63 - 1")


class RepairBody(ReasonBody):
    receiver: str | None = None  # None: all that have a gap.
    resume: bool = False
    force: bool = False
    delete_records: bool = False
    to_topic: Annotated[str, Meta(pattern=r"^[a-zA-Z0-9._-]{1,249}\Z")] | None = None
    wait_seconds: Annotated[float, Meta(gt=0, le=MAX_DURATION)] = 300


class RepairRunView(Struct, frozen=True):
    id: int
    who: str
    automatic: bool
    receivers: list[str]
    started_at: float
    ended_at: float | None
    steps: list[Step]
    needs_person: bool
    replayed_records: int
    outcome: str | None  # None: it is running.
    message: str


class RepairsView(Struct, frozen=True):
    automatic: bool
    latest: RepairRunView | None
    totals: dict[str, int]
    replayed_records: int
    has_failed: bool  # An automatic repair has left a gap or a stop behind.


REPAIRS = Section[RepairsView | None]("repairs", None)
REPAIRING = Section[bool | None]("repairing", None, per_receiver=True)  # With no need of a person.


def running_id(status: Status, stream: str) -> int | None:
    return running_id_in(view) if (view := status.stream(stream)) else None


def running_id_in(view: StreamView) -> int | None:
    latest = repairs.latest if (repairs := REPAIRS.of(view)) else None
    return latest.id if latest and latest.outcome is None else None


def reset_offset(bootstrap: str, group: str, topic: str, partition: int, offset: int) -> str:
    """Kafka's own command for a move, quoted so that it can be pasted."""
    where = ["--bootstrap-server", bootstrap, "--group", group, "--topic", f"{topic}:{partition}"]
    how = ["--reset-offsets", "--to-offset", str(offset), "--execute"]
    return join(["kafka-consumer-groups.sh", *where, *how])
