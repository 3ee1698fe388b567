"""Why a day is not merged, and what to do about it."""

from datetime import date
from shlex import quote
from typing import NamedTuple

from exporter.features.merges import days
from exporter.features.merges.clues import Clue, ClueKind
from exporter.features.merges.days import DAY
from exporter.features.merges.runs import Job, JobSettings, MergeRun, RunStatus
from exporter.features.merges.views import DayCause, DayView
from exporter.features.watermarks.views import Completeness
from exporter.status.wording import counted, duration

_CLEAR_DELAY = "Clear the delay: `tlsync status` and the synchronization task show where it is."
_FINISH_LOAD = "Let the full load finish, or start it again where it has failed."
_DATA_CAUSES = (DayCause.GAP, DayCause.WAITING_FOR_LOAD, DayCause.WAITING_FOR_STREAM)


class Explanation(NamedTuple):
    cause: DayCause
    summary: str
    remedy: str = ""


class DayExplainer(NamedTuple):
    settings: JobSettings
    job: Job
    data: Completeness
    now: float

    def explain(self, day: date) -> DayView:
        settings, job, data = self.settings, self.job, self.data
        earlier, end = job.unmerged(settings, day - DAY), days.last_instant(day, settings.zone)
        answer = self._own(day)
        if earlier and answer.cause not in (DayCause.DONE, DayCause.RUNNING, DayCause.SLOW):
            answer = self._blocked(day, answer, earlier)
        if job.problem and settings.call_budget and answer.cause is not DayCause.DONE:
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

    def _blocked(self, day: date, own: Explanation, earlier: list[date]) -> Explanation:
        root, first = self._own(earlier[0]), earlier[0]
        restart = f"tlsync job restart {quote(self.settings.name)} --from DAY --reason WHY"
        remedy = (
            f"Begin with {first}. {root.remedy} Then run each later day in order."
            f" If the sync was set up again, free its first day instead: `{restart}`."
        )
        count = counted(len(earlier), "unmerged day")
        blocker = (
            f"blocked by {first}, the earliest of {count}" if earlier[1:] else f"blocked by {first}"
        )
        if own.cause is DayCause.FAILED:
            summary = f"{own.summary} It is also {blocker}. {root.summary}"
            is_consequence = self.job.runs[day].clue == Clue(ClueKind.BASE_MISSING)
            return Explanation(
                own.cause,
                summary,
                remedy if is_consequence else f"{remedy} For {day}: {own.remedy}",
            )
        return Explanation(DayCause.BLOCKED, f"{day} is {blocker}. {root.summary}", remedy)

    def _own(self, day: date) -> Explanation:
        """Explain a day by itself, as if every earlier day were merged."""
        run = self.job.runs.get(day)
        if self.job.has_merged(day):
            return Explanation(DayCause.DONE, f"{day} is merged.")
        if day < (start := self.job.start(self.settings)):
            # A job may have been added because yesterday is stuck, so say what its data lacks.
            is_just_before = run is None and day == start - DAY and start == self.job.first_day
            if is_just_before and (answer := self._not_run(day, None)).cause in _DATA_CAUSES:
                return answer
            return Explanation(
                DayCause.UNTRACKED, f"{day} lies before the chain, which begins with {start}."
            )
        if run is None or run.status is RunStatus.WAITING:
            return self._not_run(day, run)
        if run.status is RunStatus.DRY_RUN:
            summary = f"{day} was skipped or had a dry run, which merges nothing."
            return Explanation(
                DayCause.DRY_RUN, summary, "Set the node to run normally, and run the day."
            )
        if self._is_behind(day, run.clue):  # The log is that of the stream's check node.
            answer = self._not_run(day, run)
            has_failed = run.status is RunStatus.FAILED
            again = Explanation(
                DayCause.FAILED, answer.summary, f"{answer.remedy} Then run the day again."
            )
            return again if has_failed else answer
        if run.status is RunStatus.FAILED:
            return Explanation(DayCause.FAILED, *_explain_failure(day, run.clue))
        return self._running(day, run)

    def _running(self, day: date, run: MergeRun) -> Explanation:
        clue, age = run.clue, self.now - run.since
        summary = f"{day} has been running for {duration(age)}."
        if clue and clue.kind is ClueKind.NO_RESOURCES:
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
        return (
            Explanation(DayCause.SLOW, summary, remedy)
            if is_slow
            else Explanation(DayCause.RUNNING, summary)
        )

    def _not_run(self, day: date, run: MergeRun | None) -> Explanation:
        data, zone, clue = self.data, self.settings.zone, run.clue if run else None
        kind, end = clue.kind if clue else None, days.last_instant(day, zone)
        if data.has_gap and not data.covers(end):
            summary = f"{day} waits for a stream that has lost changes."
            return Explanation(DayCause.GAP, summary, data.held_by)
        if kind is ClueKind.PAUSED:
            return Explanation(
                DayCause.FAILED, f"The node of {day} is paused.", "Resume it, and run the day."
            )
        if self._is_behind(day, clue):
            summary = f"{day} waits for the stream: its check has not passed."
            if clue and clue.position_ms:
                where = _shortfall(clue.position_ms / 1000, end, self.settings)
                summary = f"{day} waits for the stream. Its check last saw it at {where}."
            return Explanation(DayCause.WAITING_FOR_STREAM, summary, _CLEAR_DELAY)
        if run is None and self.settings.call_budget and self.now > end:
            summary = f"DataWorks has not yet said whether {day} has run."
            return Explanation(
                DayCause.UNKNOWN, summary, "Look the day up in its Operation Center."
            )
        # While a load runs there may be no source time yet, so it is the deeper cause.
        if kind is ClueKind.LOAD_UNFINISHED or self._lacks_load():
            which = data.full_load.detail if self._lacks_load() else "Its check has not passed."
            summary = f"{day} waits for the full load. {which}"
            return Explanation(DayCause.WAITING_FOR_LOAD, summary, _FINISH_LOAD)
        if not data.covers(end):
            summary = f"{day} waits for the stream. {self._stream_hold(day)}"
            return Explanation(
                DayCause.WAITING_FOR_STREAM, summary, _CLEAR_DELAY if self.now > end else ""
            )
        summary = f"{day} has not run, though its data is all there."
        return Explanation(
            DayCause.READY, summary, "Run it. If it has run, report that: `tlsync job report`."
        )

    def _is_behind(self, day: date, clue: Clue | None) -> bool:
        """Compare the position itself, since a check that has passed logs one too."""
        if clue is None or clue.kind is not ClueKind.STREAM_BEHIND:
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


def _explain_failure(day: date, clue: Clue | None) -> tuple[str, str]:
    """Return what a failed run's clue means, and its remedy."""
    match clue:
        case Clue(kind=ClueKind.BASE_MISSING):
            return (
                f"{day} failed: the base table has no partition for {day - DAY}.",
                f"Run {day - DAY} first. If a table's full load never finished, remove that table"
                " from the sync and add it again.",
            )
        case Clue(kind=ClueKind.FLOW_CONTROL):
            return (
                f"{day} failed: MaxCompute's flow control refused so many subtasks at once.",
                "Lower the node's `concurrency` or stagger the merges, and run the day again."
                " Changing the tables or setting the sync up again erases that setting.",
            )
        case Clue(kind=ClueKind.SQL_FAILED, code=code, instance=instance):
            facts = (f" with {code}" if code else "") + (
                f" in instance {instance}" if instance else ""
            )
            look = f"Look {code} up in MaxCompute's error codes" if code else "Open its Logview"
            return (
                f"{day} failed: a SQL subtask ended{facts or ' badly'}.",
                f"{look}, and run the day again.",
            )
        case None:
            return (
                f"{day} failed, and its log was not seen.",
                "Read the log, and run the day again.",
            )
    return (
        f"{day} failed, and its log shows no known cause.",
        "Read the log, and run the day again.",
    )
