"""What a day's instances in DataWorks say of its merge."""

from msgspec import Struct

from exporter.config import Nodes
from exporter.ledger.merges.clues import Clue, Kind
from exporter.ledger.merges.runs import Run, Status

_AT_WORK = ("Running", "Checking", "WaitResource")


class Unanswered(Exception):
    """The message says why, and holds nothing of the request or the answer."""

    def __init__(self, message: str, is_general: bool = False) -> None:
        super().__init__(message)
        self.is_general = is_general  # To ask about another job would fare no better.


class Instance(Struct, frozen=True, rename="pascal"):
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
    def is_dry(self) -> bool:
        """DataWorks calls these a success too."""
        was_idle = self.trigger_recurrence == "Skip" or not self.started_time
        return self.status == "Success" and was_idle

    @property
    def has_worked(self) -> bool:
        is_paused = self.trigger_recurrence == "Pause" and not self.started_time
        return self.status in (*_AT_WORK, "Success", "Failure") and not (self.is_dry or is_paused)

    @property
    def began_ms(self) -> int:
        if self.status == "WaitResource":
            return self.waiting_resource_time or 0
        return self.started_time or 0


def read(instances: list[Instance], nodes: Nodes, now: float) -> tuple[Run, Instance | None]:
    """The day's run, and the instance whose log would say more."""
    merge = _latest(instances, nodes.merge)
    if merge and merge.has_worked:
        attempt, began = f"{merge.id}.{merge.run_number}", merge.began_ms / 1000 or now
        ended = (merge.finished_time or 0) / 1000 or now
        if merge.status == "Success":
            return Run(Status.SUCCEEDED, ended, None, attempt), None
        if merge.status == "Failure":
            return Run(Status.FAILED, ended, None, attempt), merge
        if merge.status == "WaitResource":
            return Run(Status.RUNNING, began, Clue(Kind.NO_RESOURCES), f"{attempt} queued"), None
        return Run(Status.RUNNING, began, None, attempt), merge
    if merge and merge.is_dry:
        return Run(Status.DRY_RUN, now, None, "dry"), None
    if merge and merge.trigger_recurrence == "Pause":
        return Run(Status.WAITING, now, Clue(Kind.PAUSED), "paused"), None
    for task, kind in (
        (nodes.stream_check, Kind.STREAM_BEHIND),
        (nodes.load_check, Kind.LOAD_UNFINISHED),
    ):
        check = _latest(instances, task)
        if check and check.has_worked and check.status != "Success":
            has_position = kind is Kind.STREAM_BEHIND and check.status != "WaitResource"
            return Run(Status.WAITING, now, Clue(kind), kind), check if has_position else None
    return Run(Status.WAITING, now, None, "none"), None


def _latest(instances: list[Instance], task: int | None) -> Instance | None:
    """A day has one instance from the schedule, and one more for each backfill."""
    own = [i for i in instances if i.task_id == task and i.workflow_instance_type != "SmokeTest"]
    return max(own, key=lambda i: (i.has_worked, i.began_ms, i.is_dry, i.id), default=None)
