"""Why a day is not merged, and what to do about it."""

from datetime import date
from shlex import quote
from typing import NamedTuple

from exporter.ledger.completeness.settings import JobSettings
from exporter.ledger.completeness.views import Completeness
from exporter.ledger.merges import days
from exporter.ledger.merges.clues import Clue, Kind
from exporter.ledger.merges.days import DAY
from exporter.ledger.merges.failures import explain_failure
from exporter.ledger.merges.runs import Job, Run, Status
from exporter.ledger.merges.views import Cause, DayView
from exporter.ledger.picture.wording import counted, duration

_CLEAR_DELAY = "Clear the delay: `tlsync status` and the synchronization task show where it is."
_FINISH_LOAD = "Let the full load finish, or start it again where it has failed."
_OF_THE_DATA = (Cause.GAP, Cause.WAITING_FOR_LOAD, Cause.WAITING_FOR_STREAM)


class Answer(NamedTuple):
    cause: Cause
    summary: str
    remedy: str = ""


class Inquiry(NamedTuple):
    settings: JobSettings
    job: Job
    data: Completeness
    now: float

    def explain(self, day: date) -> DayView:
        settings, job, data = self.settings, self.job, self.data
        earlier, end = job.unmerged(settings, day - DAY), days.last_instant(day, settings.zone)
        answer = self._own(day)
        if earlier and answer.cause not in (Cause.DONE, Cause.RUNNING, Cause.SLOW):
            answer = self._blocked(day, answer, earlier)
        if job.problem and settings.call_budget and answer.cause is not Cause.DONE:
            answer = answer._replace(summary=f"{answer.summary} {job.problem}")
        deadline = days.at(day + DAY, settings.deadline, settings.zone)
        is_held_by_gap = data.has_gap and (not data.covers(end) or self._lacks_load())
        holds = [
            self._stream_hold(day) if not data.covers(end) else is_held_by_gap and data.held_by,
            self._lacks_load() and data.full_load.detail,
            earlier and f"{earlier[0]} is the earliest day before it that is not merged.",
        ]
        return DayView(
            settings.name,
            day,
            *answer,
            deadline=deadline,
            is_late=self.now > deadline and day >= job.start(settings) and not job.has_merged(day),
            run=job.runs.get(day),
            blocked_by=earlier[0] if earlier and not job.has_merged(day) else None,
            behind=None if data.watermark is None else round(max(0, end - data.watermark), 3),
            pending_tables=data.full_load.pending,
            holds=[hold for hold in holds if isinstance(hold, str)],
            is_held_by_gap=is_held_by_gap,
        )

    def _blocked(self, day: date, own: Answer, earlier: list[date]) -> Answer:
        root, first = self._own(earlier[0]), earlier[0]
        restart = f"tlsync job restart {quote(self.settings.name)} --from DAY --reason WHY"
        remedy = (
            f"Begin with {first}. {root.remedy} Then run each later day in order."
            f" If the sync was set up anew, free its first day instead: `{restart}`."
        )
        count = counted(len(earlier), "unmerged day")
        blocker = (
            f"blocked by {first}, the earliest of {count}" if earlier[1:] else f"blocked by {first}"
        )
        if own.cause is Cause.FAILED:
            summary = f"{own.summary} It is also {blocker}. {root.summary}"
            is_consequence = self.job.runs[day].clue == Clue(Kind.BASE_MISSING)
            return Answer(
                own.cause,
                summary,
                remedy if is_consequence else f"{remedy} For {day}: {own.remedy}",
            )
        return Answer(Cause.BLOCKED, f"{day} is {blocker}. {root.summary}", remedy)

    def _own(self, day: date) -> Answer:
        """As if every earlier day were merged."""
        run = self.job.runs.get(day)
        if self.job.has_merged(day):
            return Answer(Cause.DONE, f"{day} is merged.")
        if day < (start := self.job.start(self.settings)):
            # Whoever adds a job because its merge is stuck still learns what its data lacks.
            is_news = run is None and day == start - DAY and start == self.job.first_day
            if is_news and (answer := self._not_run(day, None)).cause in _OF_THE_DATA:
                return answer
            return Answer(
                Cause.UNTRACKED, f"{day} lies before the chain, which begins with {start}."
            )
        if run is None or run.status is Status.WAITING:
            return self._not_run(day, run)
        if run.status is Status.DRY_RUN:
            summary = f"{day} was skipped or had a dry run, which merges nothing."
            return Answer(Cause.DRY_RUN, summary, "Set the node to run normally, and run the day.")
        if self._is_behind(day, run.clue):  # That log is the check's.
            answer = self._not_run(day, run)
            has_failed = run.status is Status.FAILED
            again = Answer(Cause.FAILED, answer.summary, f"{answer.remedy} Then run the day again.")
            return again if has_failed else answer
        if run.status is Status.FAILED:
            return Answer(Cause.FAILED, *explain_failure(day, run.clue))
        return self._running(day, run)

    def _running(self, day: date, run: Run) -> Answer:
        clue, age = run.clue, self.now - run.since
        summary = f"{day} has been running for {duration(age)}."
        if clue and clue.kind is Kind.NO_RESOURCES:
            summary = f"{day} has been waiting for resources for {duration(age)}."
            remedy = "Free or enlarge its scheduling resource group."
        else:
            subtask = f"instance {clue.instance}" if clue and clue.instance else None
            summary += f" It waits for the MaxCompute {subtask}." if subtask else ""
            remedy = (
                f"Open the Logview of {subtask or 'the instance that its log waits for'}:"
                " the base table is large, or there are no resources."
            )
        is_slow = age > self.settings.slow_after
        return Answer(Cause.SLOW, summary, remedy) if is_slow else Answer(Cause.RUNNING, summary)

    def _not_run(self, day: date, run: Run | None) -> Answer:
        data, zone, clue = self.data, self.settings.zone, run.clue if run else None
        kind, end = clue.kind if clue else None, days.last_instant(day, zone)
        if data.has_gap and not data.covers(end):
            summary = f"{day} waits for a stream that has lost changes."
            return Answer(Cause.GAP, summary, data.held_by)
        if kind is Kind.PAUSED:
            return Answer(
                Cause.FAILED, f"The node of {day} is paused.", "Resume it, and run the day."
            )
        if self._is_behind(day, clue):
            summary = f"{day} waits for the stream: its check has not passed."
            if clue and clue.position_ms:
                where = _shortfall(clue.position_ms / 1000, end, self.settings)
                summary = f"{day} waits for the stream. Its check last saw it at {where}."
            return Answer(Cause.WAITING_FOR_STREAM, summary, _CLEAR_DELAY)
        if run is None and self.settings.call_budget and self.now > end:
            summary = f"DataWorks has not yet said whether {day} has run."
            return Answer(Cause.UNKNOWN, summary, "Look the day up in its Operation Center.")
        # While a load runs there may be no source time yet, so it is the deeper cause.
        if kind is Kind.LOAD_UNFINISHED or self._lacks_load():
            which = data.full_load.detail if self._lacks_load() else "Its check has not passed."
            summary = f"{day} waits for the full load. {which}"
            return Answer(Cause.WAITING_FOR_LOAD, summary, _FINISH_LOAD)
        if not data.covers(end):
            summary = f"{day} waits for the stream. {self._stream_hold(day)}"
            return Answer(Cause.WAITING_FOR_STREAM, summary, _CLEAR_DELAY if self.now > end else "")
        summary = f"{day} has not run, though its data is all there."
        return Answer(
            Cause.READY, summary, "Run it. If it has run, report that: `tlsync job report`."
        )

    def _is_behind(self, day: date, clue: Clue | None) -> bool:
        """The log of a check that has passed shows a position too."""
        if clue is None or clue.kind is not Kind.STREAM_BEHIND:
            return False
        return (clue.position_ms or 0) / 1000 <= days.last_instant(day, self.settings.zone)

    def _lacks_load(self) -> bool:
        return self.data.full_load.is_expected and not self.data.full_load.is_done

    def _stream_hold(self, day: date) -> str:
        data, end = self.data, days.last_instant(day, self.settings.zone)
        if self.now <= end and not data.has_gap:
            return f"The day is not over in {self.settings.zone}."
        if data.watermark is None:
            return f"The watermark is not known. {data.held_by}"
        return (
            f"The watermark is at {_shortfall(data.watermark, end, self.settings)}. {data.held_by}"
        )


def _shortfall(moment: float, end: float, settings: JobSettings) -> str:
    return f"{days.local(moment, settings.zone)}, {duration(end - moment)} short of midnight"
