"""What routes and the DataWorks poller ask of a stream's merges. A `day` as text is as typed."""

from datetime import date

from exporter.features.merges.runs import Job, JobSettings, MergeRun
from exporter.features.merges.views import DayView
from exporter.model.commands import Command, Result


class JobCommand(Command[Result], frozen=True):
    job: str


class ExplainDay(JobCommand[DayView], frozen=True):
    day: str | None


class ReportRun(JobCommand[date], frozen=True):
    day: str | None
    run: MergeRun


class RestartJob(JobCommand[date], frozen=True):
    """Let this day wait for no earlier one."""

    day: str
    who: str
    reason: str


class ReadJob(JobCommand[tuple[JobSettings, Job]], frozen=True):
    pass


class RecordPolledRun(JobCommand[None], frozen=True):
    day: date
    run: MergeRun


class RecordPollProblem(JobCommand[None], frozen=True):
    problem: str | None


class ReadCalls(Command[list[float]], frozen=True):
    """The result is the times of the calls to DataWorks that count against its budget."""


class RecordCalls(Command[None], frozen=True):
    calls: list[float]
