"""Derives the state of a day's merge from its task instances in DataWorks."""

from msgspec import Struct

from exporter.config import Nodes
from exporter.features.merges.clues import Clue, ClueKind
from exporter.features.merges.runs import MergeRun, RunStatus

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
) -> tuple[MergeRun, TaskInstance | None]:
    """Returns the day's run, and the instance whose log may explain it."""
    merge = _latest(instances, nodes.merge)
    if merge and merge.has_started:
        attempt, started = f"{merge.id}.{merge.run_number}", merge.started_ms / 1000 or now
        ended = (merge.finished_time or 0) / 1000 or now
        if merge.status == "Success":
            return MergeRun(RunStatus.SUCCEEDED, ended, None, attempt), None
        if merge.status == "Failure":
            return MergeRun(RunStatus.FAILED, ended, None, attempt), merge
        if merge.status == "WaitResource":
            return MergeRun(
                RunStatus.RUNNING, started, Clue(ClueKind.NO_RESOURCES), f"{attempt} queued"
            ), None
        return MergeRun(RunStatus.RUNNING, started, None, attempt), merge
    if merge and merge.is_dry_run:
        return MergeRun(RunStatus.DRY_RUN, now, None, "dry"), None
    if merge and merge.trigger_recurrence == "Pause":
        return MergeRun(RunStatus.WAITING, now, Clue(ClueKind.PAUSED), "paused"), None
    for task, kind in (
        (nodes.stream_check, ClueKind.STREAM_BEHIND),
        (nodes.load_check, ClueKind.LOAD_UNFINISHED),
    ):
        check = _latest(instances, task)
        if check and check.has_started and check.status != "Success":
            has_position = kind is ClueKind.STREAM_BEHIND and check.status != "WaitResource"
            return MergeRun(
                RunStatus.WAITING, now, Clue(kind), kind
            ), check if has_position else None
    return MergeRun(RunStatus.WAITING, now, None, "none"), None


def _latest(instances: list[TaskInstance], task: int | None) -> TaskInstance | None:
    """Picks the latest of a task's instances: a day has a scheduled one, and one per backfill."""
    real = [i for i in instances if i.task_id == task and i.workflow_instance_type != "SmokeTest"]
    return max(real, key=lambda i: (i.has_started, i.started_ms, i.is_dry_run, i.id), default=None)
