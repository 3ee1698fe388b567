"""Asks DataWorks about the days that are not merged, within the budget of calls."""

import time
from collections.abc import Callable
from copy import deepcopy
from datetime import date
from datetime import time as clock
from threading import Event as Signal
from typing import TypeVar

from msgspec.structs import replace

from exporter.config import jobs as config
from exporter.engine import Engine
from exporter.features.merges import instances
from exporter.features.merges.dataworks_api import DataWorksApi
from exporter.features.merges.instances import DataWorksError
from exporter.ledger.completeness.settings import JobSettings
from exporter.ledger.merges import days
from exporter.ledger.merges.budget import WINDOW, Budget
from exporter.ledger.merges.clues import Kind, classify
from exporter.ledger.merges.runs import Job, Run, Status
from exporter.ledger.picture.wording import moment
from exporter.ledger.stream import StreamLedger

BETWEEN_CALLS = 0.25  # DataWorks allows five a second.

_T = TypeVar("_T")


class Asking:
    def __init__(
        self,
        account: config.DataWorks,
        jobs: list[config.JobConfig],
        engine: Engine,
        stopping: Signal,
    ) -> None:
        self._account, self._jobs, self._engine, self._stopping = account, jobs, engine, stopping
        self._api = DataWorksApi(account, self._spend)
        self._calls: list[float] = []

    def run(self) -> None:
        while not self._stopping.is_set():
            self._stopping.wait(self.round())

    def round(self) -> float:
        """Returns how long to pause."""
        began, general = time.time(), None
        for job in self._jobs:
            problem: DataWorksError | None = general
            try:
                if general is None:
                    self._ask_about(job)
            except DataWorksError as error:
                problem, general = error, error if error.affects_all_jobs else None
            if not self._stopping.is_set():
                self._note_problem(job, problem)
        return self._pause(sum(at >= began for at in self._calls))

    def _pause(self, calls: int) -> float:
        """Once half of the budget is gone, the rest is spread. A deadline is worth a look."""
        now, budget, pause = time.time(), self._account.calls_per_day, self._account.interval
        if 2 * len(self._calls) > budget:
            pause = max(pause, WINDOW * calls / budget)
        deadlines = [
            days.at(days.today(job.zone, now) + ahead * days.DAY, job.deadline, job.zone) - now
            for job in self._jobs
            for ahead in (0, 1)
        ]
        return min(pause, *(wait for wait in deadlines if wait > 0))

    def _ask_about(self, job: config.JobConfig) -> None:
        """The latest day, then back to the last success, and then on from the earliest bad one."""
        asked: set[date] = set()
        while True:
            settings, known = self._change(job, lambda *both: (both[0], deepcopy(both[1])))
            today = days.today(job.zone, time.time())
            unmerged = known.unmerged(settings, today - days.DAY)
            unheard = [day for day in reversed(unmerged) if day not in known.runs]
            wanted = [*unmerged[-1:], *unheard, *unmerged[:1]]
            if (day := next((day for day in wanted if day not in asked), None)) is None:
                return
            asked.add(day)
            self._ask_about_day(job, day, known.runs.get(day))

    def _ask_about_day(self, job: config.JobConfig, day: date, old: Run | None) -> None:
        nodes = job.dataworks
        assert nodes, "only such jobs are asked about"
        tasks = [task for task in (nodes.merge, nodes.stream_check, nodes.load_check) if task]
        bizdate = round(days.at(day, clock(), nodes.bizdate_zone or job.zone) * 1000)
        listed = self._api.instances(nodes.project_id, tasks, bizdate)
        run, telling = instances.run_of_day(listed, nodes, time.time())
        self._note(job, day, run)
        is_read = old and old.clue and (old.status, old.attempt) == (run.status, run.attempt)
        is_young = run.status is Status.RUNNING and time.time() - run.since <= job.slow_after
        is_check = run.status is Status.WAITING  # Its position moves, so it is read each time.
        if telling and (is_check or not (is_read or is_young)):
            clue = classify([self._api.log(telling)])
            if not is_check or clue.kind is Kind.STREAM_BEHIND:
                self._note(job, day, replace(run, clue=clue))

    def _note(self, job: config.JobConfig, day: date, run: Run) -> None:
        def note(settings: JobSettings, known: Job) -> None:
            known.asked_at = time.time()
            if not known.has_merged(day):  # A report may have come meanwhile.
                known.note(settings, day, run, known.asked_at)

        self._change(job, note)

    def _note_problem(self, job: config.JobConfig, problem: DataWorksError | None) -> None:
        def note(_: JobSettings, known: Job) -> None:
            known.problem = str(problem) if problem else None

        self._change(job, note)

    def _spend(self) -> None:
        """The call is on disk before it is made, with every stream, since any may be removed."""
        if self._stopping.wait(BETWEEN_CALLS):
            raise DataWorksError("The sidecar is stopping.", affects_all_jobs=True)
        now, limit = time.time(), self._account.calls_per_day
        streams = {job.stream for job in self._jobs}
        known = [
            self._ask(name, lambda it: it.state.completeness.budget.spent(now)) for name in streams
        ]
        self._calls = sorted(set().union(*known))
        self._require_storage()
        if len(self._calls) >= limit:
            raise DataWorksError(
                f"The budget of {limit} calls a day to DataWorks is spent until"
                f" {moment(self._calls[-limit] + WINDOW)}.",
                affects_all_jobs=True,
            )
        self._calls.append(now)

        def write(ledger: StreamLedger) -> None:
            ledger.state.completeness.budget = Budget(list(self._calls))

        for name in streams:
            self._ask(name, write)
        self._require_storage()

    def _require_storage(self) -> None:
        if self._engine.snapshot.storage_problem:
            message = "DataWorks is not asked while the count of calls cannot be saved."
            raise DataWorksError(message, affects_all_jobs=True)

    def _change(self, job: config.JobConfig, step: Callable[[JobSettings, Job], _T]) -> _T:
        def command(ledger: StreamLedger) -> _T:
            settings = ledger.settings.completeness.jobs[job.name]
            return step(settings, ledger.state.completeness.jobs[job.name])

        return self._ask(job.stream, command)

    def _ask(self, stream: str, command: Callable[[StreamLedger], _T]) -> _T:
        return self._engine.ask(stream, command).result()
