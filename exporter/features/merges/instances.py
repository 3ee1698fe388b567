"""Derives the state of a day's merge from its task instances in DataWorks."""

from msgspec import Struct

from exporter.config import Nodes
from exporter.ledger.merges.clues import Clue, Kind
from exporter.ledger.merges.runs import Run, Status

_ACTIVE = ("Running", "Checking", "WaitResource")


class DataWorksError(Exception):
    """A call failed or was not made. The message quotes neither request nor response."""

    def __init__(self, message: str, affects_all_jobs: bool = False) -> None:
        super().__init__(message)
        self.affects_all_jobs = affects_all_jobs


class TaskInstance(Struct, frozen=True, rename="pascal"):
    id: int
    task_id: int
    status: str
    run_number: int | None = None
    trigger_recurrence: str | None = None
    workflow_instance_type: str | None = None
    started_time: int | None = None
    finished_time: int | None = None
    waiting_resource_time: int | None = None

    @property
    def is_dry_run(self) -> bool:
        """Whether the task was skipped, which DataWorks reports as a success too."""
        was_skipped = self.trigger_recurrence == "Skip" or not self.started_time
        return self.status == "Success" and was_skipped

    @property
    def has_started(self) -> bool:
        is_paused = self.trigger_recurrence == "Pause" and not self.started_time
        if is_paused or self.is_dry_run:
            return False
        return self.status in (*_ACTIVE, "Success", "Failure")

    @property
    def started_ms(self) -> int:
        if self.status == "WaitResource":
            return self.waiting_resource_time or 0
        return self.started_time or 0


def run_of_day(
    instances: list[TaskInstance], nodes: Nodes, now: float
) -> tuple[Run, TaskInstance | None]:
    """Returns the day's run, and the instance whose log may explain it."""
    merge = _latest(instances, nodes.merge)
    if merge and merge.has_started:
        attempt, started = f"{merge.id}.{merge.run_number}", merge.started_ms / 1000 or now
        ended = (merge.finished_time or 0) / 1000 or now
        if merge.status == "Success":
            return Run(Status.SUCCEEDED, ended, None, attempt), None
        if merge.status == "Failure":
            return Run(Status.FAILED, ended, None, attempt), merge
        if merge.status == "WaitResource":
            return Run(Status.RUNNING, started, Clue(Kind.NO_RESOURCES), f"{attempt} queued"), None
        return Run(Status.RUNNING, started, None, attempt), merge
    if merge and merge.is_dry_run:
        return Run(Status.DRY_RUN, now, None, "dry"), None
    if merge and merge.trigger_recurrence == "Pause":
        return Run(Status.WAITING, now, Clue(Kind.PAUSED), "paused"), None
    for task, kind in (
        (nodes.stream_check, Kind.STREAM_BEHIND),
        (nodes.load_check, Kind.LOAD_UNFINISHED),
    ):
        check = _latest(instances, task)
        if check and check.has_started and check.status != "Success":
            has_position = kind is Kind.STREAM_BEHIND and check.status != "WaitResource"
            return Run(Status.WAITING, now, Clue(kind), kind), check if has_position else None
    return Run(Status.WAITING, now, None, "none"), None


def _latest(instances: list[TaskInstance], task: int | None) -> TaskInstance | None:
    """Picks the latest of a task's instances: a day has a scheduled one, and one per backfill."""
    real = [i for i in instances if i.task_id == task and i.workflow_instance_type != "SmokeTest"]
    return max(real, key=lambda i: (i.has_started, i.started_ms, i.is_dry_run, i.id), default=None)
