from datetime import date, datetime, time
from zoneinfo import ZoneInfo

import msgspec
import pytest

from exporter.features.merges import days
from exporter.features.merges.clues import Clue, ClueKind, classify
from exporter.features.merges.days import DAY
from exporter.features.merges.runs import Job, JobSettings, MergeRun, RunStatus
from exporter.features.merges.why import DayExplainer
from exporter.features.watermarks.views import Completeness, FullLoad
from exporter.model.commands import InvalidCommand
from tests.support.merge_logs import INSTANCE, LOGS, POSITION_MS, ROW, SECRET

SHANGHAI = ZoneInfo("Asia/Shanghai")
SETTINGS = JobSettings("nightly", "warehouse", SHANGHAI, time(6))
D = date(2026, 3, 1)
MIDNIGHT = datetime(2026, 3, 2, tzinfo=SHANGHAI).timestamp()
NOW = MIDNIGHT + 3 * 3600
COMPLETE = Completeness(watermark=MIDNIGHT)


def job_with(runs, since=NOW):
    """`runs` are by days before D: a status, or a status and the name of a log."""
    job = Job.first_seen(SETTINGS, NOW)
    for back, run in runs.items():
        status, _, log = run.partition(" ")
        clue = classify([LOGS[log].encode()]) if log else None
        job.record(SETTINGS, D - back * DAY, MergeRun(RunStatus(status), since, clue), NOW)
    return job


def why(job, data=COMPLETE, day=D, now=NOW):
    return DayExplainer(SETTINGS, job, data, now).explain(day)


@pytest.mark.parametrize(
    ("runs", "cause", "summary", "remedy"),
    [
        (
            {0: "waiting behind"},
            "waiting_for_stream",
            "23:00:00+08:00, 60m short",
            "Clear the delay",
        ),
        ({1: "failed"}, "blocked", "blocked by 2026-02-28", "Begin with 2026-02-28"),
        ({0: "failed base"}, "failed", "no partition for 2026-02-28", "remove that table"),
        (
            {0: "failed sql"},
            "failed",
            f"ODPS-0121095 in instance {INSTANCE}",
            "Look ODPS-0121095 up",
        ),
        ({0: "failed flow"}, "failed", "flow control", "`concurrency`"),
        ({0: "running long"}, "slow", "running for 2h", f"Logview of instance {INSTANCE}"),
        ({0: "failed other"}, "failed", "no known cause", "Read the log"),
        ({0: "dry_run"}, "dry_run", "merges nothing", "run normally"),
        ({1: "dry_run"}, "blocked", "2026-02-28 was skipped or had a dry run", "run normally"),
        ({1: "succeeded"}, "ready", "its data is all there", "Run it"),
    ],
)
def test_each_unmerged_day_has_its_cause_and_remedy(runs, cause, summary, remedy):
    view = why(job_with(runs, since=NOW - 7200))
    assert view.cause == cause and summary in view.summary and remedy in view.remedy
    assert not any(text in str(view) for text in ("token=", SECRET, ROW))


def test_the_position_of_a_check_that_passed_explains_no_failure():
    assert "no known cause" in why(job_with({1: "failed behind"}), day=D - DAY).summary


def test_a_run_is_slow_from_its_first_report_on():
    job = job_with({0: "running"})
    assert why(job).cause == "running"
    job.record(SETTINGS, D, MergeRun(RunStatus.RUNNING, NOW + 3000), NOW + 3000)
    assert why(job, now=NOW + 3601).cause == "slow"


def test_of_five_blocked_days_the_earliest_is_named_with_its_own_cause():
    job = job_with({6: "succeeded", 5: "failed flow", 3: "failed base"})
    view = why(job)
    assert (view.cause, view.blocked_by) == ("blocked", D - 5 * DAY)
    assert "earliest of 5 unmerged days" in view.summary and "flow control" in view.summary
    assert why(job, day=D - 3 * DAY).remedy.startswith("Begin with 2026-02-24.")
    job.record(SETTINGS, D - 5 * DAY, MergeRun(RunStatus.SUCCEEDED, NOW), NOW)
    assert why(job).blocked_by == D - 4 * DAY
    job.restart(SETTINGS, D, NOW)
    assert (why(job).cause, why(job).holds) == ("ready", [])


def test_a_bad_day_before_a_success_blocks_nothing():
    assert why(job_with({30: "failed", 1: "succeeded"})).holds == []


def test_a_day_waits_for_its_last_millisecond_and_says_how_far_behind_the_stream_is():
    job = job_with({})
    assert not why(job, Completeness(MIDNIGHT - 0.001)).holds
    assert why(job, Completeness(MIDNIGHT - 0.002)).holds
    view = why(job, Completeness(MIDNIGHT - 600.001, "Partition 3 is behind."))
    assert (view.cause, view.behind) == ("waiting_for_stream", 600)
    assert "10m short of midnight. Partition 3 is behind." in view.summary
    assert why(job, Completeness()).behind is None


def test_a_day_waits_for_the_full_load_and_names_the_tables():
    load = FullLoad(True, False, 1, ["people"], "The full load is not done for people.")
    view = why(job_with({}), Completeness(MIDNIGHT, full_load=load))
    assert (view.cause, view.pending_tables) == ("waiting_for_full_load", ["people"])
    assert view.holds == [load.detail]


def test_a_gap_holds_only_a_day_that_the_watermark_has_not_passed():
    assert why(job_with({}), Completeness(MIDNIGHT - 60, has_gap=True)).cause == "gap"
    assert not why(job_with({}), Completeness(MIDNIGHT, has_gap=True)).is_held_by_gap


def test_a_job_that_is_first_seen_after_its_deadline_is_not_late():
    noon = MIDNIGHT + 12 * 3600
    assert why(job_with({}), now=noon).is_late
    view = why(Job.first_seen(SETTINGS, noon), now=noon)
    assert (view.cause, view.is_late) == ("untracked", False)
    view = why(Job.first_seen(SETTINGS, noon), Completeness(MIDNIGHT - 60), now=noon)
    assert (view.cause, view.is_late) == ("waiting_for_stream", False)


def test_a_bad_day_before_a_fresh_start_is_no_longer_late():
    job = job_with({0: "failed"})
    job.restart(SETTINGS, D + DAY, NOW)
    view = why(job, now=NOW + 12 * 3600)
    assert (view.cause, view.is_late) == ("untracked", False)


@pytest.mark.parametrize(("back", "reason"), [(-1, "is not over"), (500, "more than 400 days")])
def test_a_report_of_an_impossible_day_is_refused(back, reason):
    with pytest.raises(InvalidCommand, match=reason):
        job_with({back: "succeeded"})


def test_old_runs_are_forgotten_without_seeming_unmerged():
    job = job_with(dict.fromkeys(range(300, 0, -1), "succeeded"))
    assert len(job.runs) == 61 and why(job, day=D - 100 * DAY).cause == "untracked"


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/Berlin", date(2026, 3, 29), 23),
        ("Europe/Berlin", date(2026, 10, 25), 25),
        ("America/Santiago", date(2026, 9, 5), 24),  # The midnight that would end it is skipped.
        ("America/Santiago", date(2026, 9, 6), 23),
        ("America/Santiago", date(2026, 4, 4), 25),  # Its last hour comes twice.
        ("America/Havana", date(2026, 11, 1), 25),  # Its first hour comes twice.
    ],
)
def test_days_follow_daylight_saving(zone, day, hours):
    zone = ZoneInfo(zone)
    end = days.last_instant(day, zone)
    assert round(end - days.last_instant(day - DAY, zone)) == hours * 3600
    assert (days.today(zone, end), days.today(zone, end + 0.002)) == (day, day + DAY)


@pytest.mark.parametrize("name", LOGS)
def test_a_log_gives_one_clue_in_any_encoding_case_and_pieces(name):
    log, expected = LOGS[name], classify([LOGS[name].encode()])
    varied = log.upper().replace("\n", "\r\n").replace("时间: ", "时间\uff1a")
    for data in (log.encode("gbk"), varied.encode("utf-8-sig"), varied.encode("gbk")):
        for size in (1, 7, 10_000):
            assert classify(data[at : at + size] for at in range(0, len(data), size)) == expected
    assert msgspec.json.decode(msgspec.json.encode(expected), type=Clue) == expected


def test_the_latest_position_counts():
    assert classify([LOGS["behind"].encode()]) == Clue(
        ClueKind.STREAM_BEHIND, position_ms=POSITION_MS
    )


@pytest.mark.parametrize("field", ["code", "instance", "note"])
def test_a_clue_cannot_carry_a_token(field):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert({"kind": "sql_failed", field: f"1&token={SECRET}"}, Clue)
