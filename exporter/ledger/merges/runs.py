"""The runs of one job, by the day whose changes they merge."""

from datetime import date
from enum import StrEnum
from typing import Self

from msgspec import Struct

from exporter.ledger.completeness.settings import JobSettings
from exporter.ledger.merges import days
from exporter.ledger.merges.clues import Clue
from exporter.ledger.merges.days import DAY

KEPT_BEFORE_SUCCESS = 60 * DAY
FURTHEST = 400 * DAY  # From today. A day beyond that is a slip of the hand.


class WrongDay(ValueError):
    pass


class Status(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    DRY_RUN = "dry_run"


class Run(Struct, frozen=True, omit_defaults=True):
    status: Status
    since: float
    clue: Clue | None = None
    attempt: str | None = None  # DataWorks' instance and run number, if it is known from there.


class Job(Struct):
    first_day: date  # Unless the configuration or a person says otherwise.
    restarted_from: date | None = None
    forgotten_before: date = date.min
    runs: dict[date, Run] = {}
    asked_at: float | None = None  # When DataWorks last answered.
    problem: str | None = None  # Why it cannot be asked.

    @classmethod
    def first_seen(cls, settings: JobSettings, now: float) -> Self:
        """Yesterday's merge may have run before there was anyone to report it to."""
        today = days.today(settings.zone, now)
        is_past = now > days.at(today, settings.deadline, settings.zone)
        return cls(today if is_past and settings.call_budget is None else today - DAY)

    def start(self, settings: JobSettings) -> date:
        """The first day of its chain, which waits for no earlier one."""
        stated = [day for day in (settings.since, self.restarted_from) if day]
        return max(max(stated, default=self.first_day), self.forgotten_before)

    def has_merged(self, day: date) -> bool:
        return day in self.runs and self.runs[day].status is Status.SUCCEEDED

    def unmerged(self, settings: JobSettings, through: date) -> list[date]:
        """The days since the last success, the earliest first."""
        start, count = max(self.start(settings), through - FURTHEST + DAY), 0
        while (day := through - count * DAY) >= start and not self.has_merged(day):
            count += 1
        return [through - back * DAY for back in reversed(range(count))]

    def note(self, settings: JobSettings, day: date, run: Run, now: float) -> None:
        check_near(settings, day, now)
        if day >= days.today(settings.zone, now):
            raise WrongDay(
                f"{day} is not over in {settings.zone}. Name the day whose changes are merged,"
                " not the day of the run."
            )
        old = self.runs.get(day)
        if old and (old.status, old.attempt) == (run.status, run.attempt):
            run = Run(run.status, old.since, run.clue or old.clue, run.attempt)
        self.runs[day], self.first_day = run, min(self.first_day, day)
        if run.status is Status.SUCCEEDED and min(self.runs) < day - KEPT_BEFORE_SUCCESS:
            self.forgotten_before = max(self.forgotten_before, day - KEPT_BEFORE_SUCCESS)
            self.runs = {d: each for d, each in self.runs.items() if d >= self.forgotten_before}

    def restart(self, settings: JobSettings, day: date, now: float) -> None:
        check_near(settings, day, now)
        if day > days.today(settings.zone, now) + DAY:
            raise WrongDay(f"{day} is after tomorrow, and no day until then would be watched.")
        if day < (earliest := max(settings.since or date.min, self.forgotten_before)):
            raise WrongDay(f"The record of {settings.name} begins with {earliest}.")
        self.restarted_from = day


def check_near(settings: JobSettings, day: date, now: float) -> None:
    if abs(day - days.today(settings.zone, now)) > FURTHEST:
        raise WrongDay(f"{day} is more than {FURTHEST.days} days from today.")
