"""Keeps the runs of each daily merge, and shows how each day stands."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from datetime import date
from functools import partial
from importlib.util import find_spec
from typing import Any

from msgspec import Struct

from exporter.config import Config, ConfigError, StreamConfig
from exporter.config.times import parse_day
from exporter.features.base import Feature
from exporter.features.merges import commands, days
from exporter.features.merges.dataworks_poller import BUDGET_WINDOW, poll_dataworks
from exporter.features.merges.days import DAY
from exporter.features.merges.routes import add_routes
from exporter.features.merges.runs import Job, JobSettings, check_near
from exporter.features.merges.views import JOBS, DayCause, JobView
from exporter.features.merges.why import DayExplainer
from exporter.features.watermarks.views import COMPLETENESS
from exporter.metrics.model import Metric, of_stream
from exporter.model.clock import Instant
from exporter.model.commands import CommandRefused, InvalidCommand, RecordAction
from exporter.status.views import StreamView
from exporter.storage.parts import Part, Stored
from exporter.workers import Task

SDK = "alibabacloud_dataworks_public20240518"


class MergesState(Struct):
    """Its times are wall time, since they belong to calendar days."""

    jobs: dict[str, Job] = {}  # One that leaves the configuration keeps its runs.
    calls: list[float] = []  # When DataWorks was called.


class StoredClue(Stored):
    kind: str
    code: str | None
    instance: str | None
    position_ms: int | None


class StoredMergeRun(Stored):
    status: str
    since: float
    clue: StoredClue | None
    attempt: str | None


class StoredJob(Stored):
    first_day: date
    restarted_from: date | None
    forgotten_before: date
    runs: dict[date, StoredMergeRun]
    asked_at: float | None
    problem: str | None


class StoredMergesState(Stored):
    jobs: dict[str, StoredJob]
    calls: list[float]


def _of_merge(name: str, help: str, read: Callable[[JobView], float | None]) -> Metric:
    """The label is `merge`, since Prometheus keeps `job` for itself."""
    return of_stream(name, help, lambda s: {job.name: read(job) for job in JOBS.of(s)}, "merge")


_METRICS = (
    of_stream(
        "merge_state",
        "1 for how the merge of the last full day stands, 0 for the other causes.",
        lambda s: {
            (j.name, cause): j.latest.cause is cause for j in JOBS.of(s) for cause in DayCause
        },
        "merge",
        "cause",
    ),
    _of_merge("merge_late", "1 while a day is past its deadline, unmerged.", lambda j: j.is_late),
    _of_merge(
        "merge_blocked_days",
        "Days that wait behind an earlier day that is not merged.",
        lambda j: j.blocked_days,
    ),
    _of_merge(
        "merged_through_timestamp_seconds",
        "The end of the latest day that is merged.",
        lambda j: j.merged_through,
    ),
    _of_merge(
        "dataworks_up",
        "0 while DataWorks cannot be asked about this merge.",
        lambda j: j.dataworks_up,
    ),
    _of_merge(
        "dataworks_calls_left",
        "What the last 24 hours have left of the budget, which all merges share.",
        lambda j: j.calls_left,
    ),
)


class Merges(Feature[dict[str, JobSettings], MergesState]):
    name, title = "merges", "Daily merges"
    part = Part("merges", StoredMergesState, MergesState)
    commands, sections, metrics = (
        (commands.JobCommand, commands.ReadCalls, commands.RecordCalls),
        (JOBS,),
        _METRICS,
    )
    add_routes = staticmethod(add_routes)

    @staticmethod
    def settings_for(config: Config, stream: StreamConfig) -> dict[str, JobSettings] | None:
        budget = config.dataworks.calls_per_day if config.dataworks else None
        jobs = {
            job.name: JobSettings(
                job.name,
                job.receiver,
                job.zone,
                job.deadline,
                job.slow_after,
                job.since,
                budget if job.dataworks else None,
            )
            for job in config.jobs
            if job.stream == stream.name
        }
        return jobs or None

    @staticmethod
    def tasks(config: Config) -> Iterator[Task]:
        if (account := config.dataworks) and (
            jobs := [job for job in config.jobs if job.dataworks]
        ):
            if not find_spec(SDK):
                raise ConfigError("dataworks: needs its SDK: install the extra, tlsync[dataworks]")
            yield Task("dataworks", (account, jobs), partial(poll_dataworks, account, jobs))

    def start(self, now: Instant) -> None:
        for name, settings in self.settings.items():
            self.state.jobs.setdefault(name, Job.first_seen(settings, now.wall))

    def execute(self, command: Any, now: Instant) -> Any:
        if isinstance(command, commands.ReadCalls):
            return self._recent_calls(now)
        if isinstance(command, commands.RecordCalls):
            self.state.calls = command.calls
            return None
        settings, job = self.settings[command.job], self.state.jobs[command.job]
        match command:
            case commands.ExplainDay():
                explainer = self._explainer(settings, self.stream.describe(now), now)
                return explainer.explain(_parse_day(command.day, settings, now))
            case commands.ReportRun():
                day = _parse_day(command.day, settings, now)
                job.record(settings, day, command.run, now.wall)
                return day
            case commands.RestartJob():
                day = _parse_day(command.day, settings, now)
                if not command.reason:
                    raise CommandRefused("Starting a chain afresh needs a reason.")
                job.restart(settings, day, now.wall)
                reason = f"{settings.name} from {day}: {command.reason}"
                self.stream.execute(
                    RecordAction("restart", settings.receiver, command.who, reason), now
                )
                return day
            case commands.ReadJob():
                return settings, deepcopy(job)
            case commands.RecordPolledRun():
                job.asked_at = now.wall
                if not job.has_merged(command.day):  # A report of success may have come meanwhile.
                    job.record(settings, command.day, command.run, now.wall)
            case commands.RecordPollProblem():
                job.problem = command.problem
        return None

    def describe(self, view: StreamView, now: Instant) -> StreamView:
        return JOBS.added_to(view, [self._job(each, view, now) for each in self.settings.values()])

    def _recent_calls(self, now: Instant) -> list[float]:
        return [at for at in self.state.calls if at > now.wall - BUDGET_WINDOW]

    def _explainer(self, settings: JobSettings, view: StreamView, now: Instant) -> DayExplainer:
        receiver = next(each for each in view.receivers if each.name == settings.receiver)
        job = self.state.jobs[settings.name]
        return DayExplainer(settings, job, COMPLETENESS.of(receiver), now.wall)

    def _job(self, settings: JobSettings, view: StreamView, now: Instant) -> JobView:
        job, zone, budget = self.state.jobs[settings.name], settings.zone, settings.call_budget
        yesterday = days.today(zone, now.wall) - DAY
        unmerged = job.unmerged(settings, yesterday)
        merged = max(filter(job.has_merged, job.runs), default=None)
        was_asked = budget is not None and (job.asked_at or job.problem) is not None
        return JobView(
            name=settings.name,
            receiver=settings.receiver,
            zone=str(zone),
            latest=self._explainer(settings, view, now).explain(yesterday),
            is_late=bool(unmerged)
            and now.wall > days.at(unmerged[0] + DAY, settings.deadline, zone),
            blocked_days=len(unmerged[1:]),
            merged_through=days.last_instant(merged, zone) if merged else None,
            dataworks_up=job.problem is None if was_asked else None,
            dataworks_problem=job.problem if was_asked else None,
            calls_left=None if budget is None else max(0, budget - len(self._recent_calls(now))),
        )


def _parse_day(text: str | None, settings: JobSettings, now: Instant) -> date:
    """With no text: the last day that is over, in the job's zone. Raises InvalidCommand."""
    word = "yesterday" if text is None else text.strip().lower()
    today = days.today(settings.zone, now.wall)
    try:
        day = {"yesterday": today - DAY, "today": today}.get(word) or parse_day(word)
    except ValueError as error:
        raise InvalidCommand(f"The day {error}.") from None
    check_near(settings, day, now.wall)
    return day
