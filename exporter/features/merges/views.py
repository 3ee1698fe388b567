"""What is shown of a daily merge, and what is posted about one."""

from datetime import date
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from exporter.api.bodies import ReasonBody
from exporter.features.merges.clues import Clue
from exporter.features.merges.runs import MergeRun, RunStatus
from exporter.status.views import Section

DayText = Annotated[str, Meta(max_length=32)]


class DayCause(StrEnum):
    DONE = "done"
    UNTRACKED = "untracked"
    READY = "ready"
    RUNNING = "running"
    WAITING_FOR_STREAM = "waiting_for_stream"
    WAITING_FOR_LOAD = "waiting_for_full_load"
    UNKNOWN = "unknown"
    SLOW = "slow"
    GAP = "gap"
    BLOCKED = "blocked"
    DRY_RUN = "dry_run"
    FAILED = "failed"


PROBLEM_CAUSES = frozenset(
    {DayCause.SLOW, DayCause.GAP, DayCause.BLOCKED, DayCause.DRY_RUN, DayCause.FAILED}
)


class DayView(Struct, frozen=True):
    job: str
    day: date
    cause: DayCause
    summary: str
    remedy: str
    deadline: float
    is_late: bool
    run: MergeRun | None
    blocked_by: date | None  # The earliest day before it that is not merged.
    behind: float | None  # Seconds of the day that the watermark lacks.
    pending_tables: list[str]
    holds: list[str]  # What it has yet to wait for. With none, it may run.
    is_held_by_gap: bool


class JobView(Struct, frozen=True):
    name: str
    receiver: str
    zone: str
    latest: DayView  # The last day that is over.
    is_late: bool  # That day or an earlier one has passed its deadline unmerged.
    blocked_days: int  # They wait behind the earliest day that is not merged.
    merged_through: float | None  # The end of the latest day that is merged.
    dataworks_up: bool | None
    dataworks_problem: str | None
    calls_left: int | None


JOBS = Section[list[JobView]]("jobs", [])


class RunReportBody(Struct, forbid_unknown_fields=True):
    status: RunStatus
    day: DayText | None = None
    log: str | None = None
    clue: Clue | None = None  # In place of a log, which the client has classified itself.


class RestartBody(ReasonBody):
    day: DayText
