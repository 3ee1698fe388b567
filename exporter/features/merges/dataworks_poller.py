"""Asks DataWorks about the days that are not merged, within a daily budget of calls."""

import threading
import time
from datetime import date
from datetime import time as time_of_day

from msgspec.structs import replace

from exporter.config import DataWorks, JobConfig
from exporter.features.merges import commands, days
from exporter.features.merges.clues import ClueKind, classify
from exporter.features.merges.instances import DataWorksError, run_of_day
from exporter.features.merges.runs import MergeRun, RunStatus
from exporter.model.commands import Command, Result
from exporter.status.wording import moment
from exporter.workers import EngineClient, StreamClient

BETWEEN_CALLS = 0.25  # DataWorks allows five calls a second.
BUDGET_WINDOW = 86_400  # When the budget's day begins is not documented, so any 24 hours count.


def poll_dataworks(
    account: DataWorks, jobs: list[JobConfig], engine: EngineClient, stopping: threading.Event
) -> None:
    poller = DataWorksPoller(account, jobs, engine, stopping)
    while not stopping.is_set():
        stopping.wait(poller.poll())


class DataWorksPoller:
    def __init__(
        self,
        account: DataWorks,
        jobs: list[JobConfig],
        engine: EngineClient,
        stopping: threading.Event,
    ) -> None:
        # Only now, as the SDK is an extra, and slow to import.
        from exporter.features.merges.dataworks_api import DataWorksApi

        self._account, self._jobs, self._engine, self._stopping = account, jobs, engine, stopping
        self._api = DataWorksApi(account, self._spend_call)
        self._calls: list[float] = []

    def poll(self) -> float:
        """Ask about every job once, and return the seconds to wait before the next poll."""
        began, general = time.time(), None
        for job in self._jobs:
            error: DataWorksError | None = general
            try:
                if general is None:
                    self._poll_job(job)
            except DataWorksError as raised:
                error, general = raised, raised if raised.affects_all_jobs else None
            if not self._stopping.is_set():
                problem = str(error) if error else None
                self._execute(job.stream, commands.RecordPollProblem(job.name, problem))
        return self._delay(sum(at >= began for at in self._calls))

    def _delay(self, calls: int) -> float:
        """Once half of the budget is spent, the rest is spread out. Each deadline gets a poll."""
        now, budget, delay = time.time(), self._account.calls_per_day, self._account.interval
        if 2 * len(self._calls) > budget:
            delay = max(delay, BUDGET_WINDOW * calls / budget)
        deadlines = [
            days.at(days.today(job.zone, now) + ahead * days.DAY, job.deadline, job.zone) - now
            for job in self._jobs
            for ahead in (0, 1)
        ]
        return min(delay, *(wait for wait in deadlines if wait > 0))

    def _poll_job(self, job: JobConfig) -> None:
        """Ask for the latest day, then back to the last success, then for the first that failed."""
        asked: set[date] = set()
        while True:
            settings, known = self._execute(job.stream, commands.ReadJob(job.name))
            unmerged = known.unmerged(settings, days.today(job.zone, time.time()) - days.DAY)
            unknown = [day for day in reversed(unmerged) if day not in known.runs]
            wanted = [*unmerged[-1:], *unknown, *unmerged[:1]]
            if (day := next((day for day in wanted if day not in asked), None)) is None:
                return
            asked.add(day)
            self._poll_day(job, day, known.runs.get(day))

    def _poll_day(self, job: JobConfig, day: date, old: MergeRun | None) -> None:
        nodes = job.dataworks
        assert nodes, "only jobs with nodes are polled"
        tasks = [task for task in (nodes.merge, nodes.stream_check, nodes.load_check) if task]
        bizdate = round(days.at(day, time_of_day(), nodes.bizdate_zone or job.zone) * 1000)
        instances = self._api.instances(nodes.project_id, tasks, bizdate)
        run, with_log = run_of_day(instances, nodes, time.time())
        self._execute(job.stream, commands.RecordPolledRun(job.name, day, run))
        is_log_read = old and old.clue and (old.status, old.attempt) == (run.status, run.attempt)
        is_on_time = run.status is RunStatus.RUNNING and time.time() - run.since <= job.slow_after
        is_check = run.status is RunStatus.WAITING  # A check's log shows a position that moves.
        if with_log and (is_check or not (is_log_read or is_on_time)):
            clue = classify([self._api.log(with_log)])
            if not is_check or clue.kind is ClueKind.STREAM_BEHIND:
                run = replace(run, clue=clue)
                self._execute(job.stream, commands.RecordPolledRun(job.name, day, run))

    def _spend_call(self) -> None:
        """Save a call before it is made. Every stream keeps the count, as any may be removed."""
        if self._stopping.wait(BETWEEN_CALLS):
            raise DataWorksError("The sidecar is stopping.", affects_all_jobs=True)
        limit, streams = self._account.calls_per_day, {job.stream for job in self._jobs}
        self._calls = sorted({at for s in streams for at in self._execute(s, commands.ReadCalls())})
        self._require_storage()
        if len(self._calls) >= limit:
            raise DataWorksError(
                f"The budget of {limit} calls a day to DataWorks is spent until"
                f" {moment(self._calls[-limit] + BUDGET_WINDOW)}.",
                affects_all_jobs=True,
            )
        self._calls.append(time.time())
        for stream in streams:
            self._execute(stream, commands.RecordCalls(list(self._calls)))
        self._require_storage()

    def _require_storage(self) -> None:
        if self._engine.snapshot.status.storage_problem:
            message = "DataWorks is not asked while the count of calls cannot be saved."
            raise DataWorksError(message, affects_all_jobs=True)

    def _execute(self, stream: str, command: Command[Result]) -> Result:
        return StreamClient(self._engine, stream, self._stopping).execute(command)
