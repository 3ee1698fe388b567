"""What is shown of a daily merge."""

from datetime import date
from enum import StrEnum

from msgspec import Struct

from exporter.ledger.merges.runs import Run


class Cause(StrEnum):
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


BAD = frozenset({Cause.SLOW, Cause.GAP, Cause.BLOCKED, Cause.DRY_RUN, Cause.FAILED})


class DayView(Struct, frozen=True):
    job: str
    day: date
    cause: Cause
    summary: str
    remedy: str
    deadline: float
    is_late: bool
    run: Run | None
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
