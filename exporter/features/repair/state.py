"""A stream's latest repair. It is saved at each step, so that it goes on after a crash."""

from enum import StrEnum

from msgspec import Struct

from exporter.api.bodies import Step
from exporter.model.commands import Command
from exporter.model.gaps import LostRange
from exporter.storage.parts import Part, Stored
from exporter.storage.schemas import StoredLostRange


class Outcome(StrEnum):
    REPAIRED = "repaired"
    COPIED = "copied"  # To another topic, which leaves the gaps open.
    REFUSED = "refused"  # Nothing was written.
    FAILED = "failed"


class RepairRequest(Struct, frozen=True):
    who: str
    reason: str = ""
    is_automatic: bool = False
    resume: bool = False
    force: bool = False
    delete_records: bool = False
    to_topic: str | None = None
    wait: float = 300  # For each step.


class RepairRun(Struct, frozen=True):
    id: int
    request: RepairRequest
    receivers: list[str]
    started_at: float
    steps: list[Step] = []
    needs_person: bool = False
    has_written: bool = False
    paused_origins: list[str] = []
    first_copies: dict[int, int] = {}  # By partition: where the verified copies begin.
    replayed_for: dict[str, list[LostRange]] = {}  # By receiver: the losses that they make up for.
    needs_each_once: list[str] = []  # The receivers that must be moved to just the first copy.
    replayed_records: int = 0
    outcome: Outcome | None = None
    message: str = ""
    ended_at: float | None = None


class RepairState(Struct):
    run: RepairRun | None = None
    totals: dict[Outcome, int] = {}
    replayed_records: int = 0
    tried_gaps: set[str] = set()  # Open gaps for which no further repair starts by itself.
    in_a_row: int = 0  # Automatic repairs since a receiver that was repaired has last committed.


class StartRepair(Command[int], frozen=True):
    """The result is the id of the repair that runs, which may be an earlier one."""

    request: RepairRequest
    receiver: str | None  # None: all that have a gap.


class ReadRepair(Command[RepairRun | None], frozen=True):
    pass


class SaveRepair(Command[bool], frozen=True):
    """The result is False if another repair has taken its place."""

    run: RepairRun


class StoredStep(Stored):
    title: str
    detail: str
    commands: list[str]
    done: bool


class StoredRepairRequest(Stored):
    who: str
    reason: str
    is_automatic: bool
    resume: bool
    force: bool
    delete_records: bool
    to_topic: str | None
    wait: float


class StoredRepairRun(Stored):
    id: int
    request: StoredRepairRequest
    receivers: list[str]
    started_at: float
    steps: list[StoredStep]
    needs_person: bool
    has_written: bool
    paused_origins: list[str]
    first_copies: dict[int, int]
    replayed_for: dict[str, list[StoredLostRange]]
    needs_each_once: list[str]
    replayed_records: int
    outcome: str | None
    message: str
    ended_at: float | None


class StoredRepairState(Stored):
    run: StoredRepairRun | None
    totals: dict[str, int]
    replayed_records: int
    tried_gaps: set[str]
    in_a_row: int


PART = Part("repair", StoredRepairState, RepairState)
