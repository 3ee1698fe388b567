"""The runs of one job, by the day whose changes they merge."""

from datetime import date, time, tzinfo
from enum import StrEnum
from typing import Self

from msgspec import Struct

from exporter.features.merges import days
from exporter.features.merges.clues import Clue
from exporter.features.merges.days import DAY
from exporter.model.commands import InvalidCommand

KEPT_BEFORE_SUCCESS = 60 * DAY
MAX_DISTANCE = 400 * DAY  # From today. A day beyond that must be a typing error.


class JobSettings(Struct, frozen=True):
    name: str
    receiver: str
    zone: tzinfo
    deadline: time
    slow_after: float = 3600
    since: date | None = None
    call_budget: int | None = None  # Calls a day to DataWorks, if the job is polled there.


class RunStatus(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    DRY_RUN = "dry_run"


class MergeRun(Struct, frozen=True, omit_defaults=True):
    status: RunStatus
    since: float
    clue: Clue | None = None
    attempt: str | None = None  # DataWorks' instance and run number, if it is known from there.


class Job(Struct):
    first_day: date  # Unless the configuration or a person says otherwise.
    restarted_from: date | None = None
    forgotten_before: date = date.min
    runs: dict[date, MergeRun] = {}
    asked_at: float | None = None  # When DataWorks last answered.
    problem: str | None = None  # Why DataWorks cannot be asked.

    @classmethod
    def first_seen(cls, settings: JobSettings, now: float) -> Self:
        """After the deadline, start with today: yesterday's merge may have run unreported."""
        today = days.today(settings.zone, now)
        is_past = now > days.at(today, settings.deadline, settings.zone)
        return cls(today if is_past and settings.call_budget is None else today - DAY)

    def start(self, settings: JobSettings) -> date:
        """The first day that is tracked. It waits for no earlier one."""
        stated = [day for day in (settings.since, self.restarted_from) if day]
        return max(max(stated, default=self.first_day), self.forgotten_before)

    def has_merged(self, day: date) -> bool:
        return day in self.runs and self.runs[day].status is RunStatus.SUCCEEDED

    def unmerged(self, settings: JobSettings, through: date) -> list[date]:
        """The days since the last success, the earliest first."""
        start, count = max(self.start(settings), through - MAX_DISTANCE + DAY), 0
        while (day := through - count * DAY) >= start and not self.has_merged(day):
            count += 1
        return [through - back * DAY for back in reversed(range(count))]

    def record(self, settings: JobSettings, day: date, run: MergeRun, now: float) -> None:
        check_near(settings, day, now)
        if day >= days.today(settings.zone, now):
            raise InvalidCommand(
                f"{day} is not over in {settings.zone}. Name the day whose changes are merged,"
                " not the day of the run."
            )
        old = self.runs.get(day)
        if old and (old.status, old.attempt) == (run.status, run.attempt):
            run = MergeRun(run.status, old.since, run.clue or old.clue, run.attempt)
        self.runs[day], self.first_day = run, min(self.first_day, day)
        if run.status is RunStatus.SUCCEEDED and min(self.runs) < day - KEPT_BEFORE_SUCCESS:
            self.forgotten_before = max(self.forgotten_before, day - KEPT_BEFORE_SUCCESS)
            self.runs = {d: each for d, each in self.runs.items() if d >= self.forgotten_before}

    def restart(self, settings: JobSettings, day: date, now: float) -> None:
        check_near(settings, day, now)
        if day > days.today(settings.zone, now) + DAY:
            raise InvalidCommand(
                f"{day} is after tomorrow, and no day until then would be watched."
            )
        if day < (earliest := max(settings.since or date.min, self.forgotten_before)):
            raise InvalidCommand(f"The record of {settings.name} begins with {earliest}.")
        self.restarted_from = day


def check_near(settings: JobSettings, day: date, now: float) -> None:
    if abs(day - days.today(settings.zone, now)) > MAX_DISTANCE:
        raise InvalidCommand(f"{day} is more than {MAX_DISTANCE.days} days from today.")
