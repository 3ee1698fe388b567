import time
from collections.abc import Callable
from datetime import UTC, tzinfo
from functools import partial

import click
from msgspec import Struct

from exporter.cli_support.client import Client, route, url_option
from exporter.cli_support.options import json_option
from exporter.cli_support.output import CliError, ExitCode, print_json
from exporter.config.times import parse_moment, parse_zone
from exporter.config.values import parse_duration
from exporter.features.merges import days
from exporter.features.merges.client import day_option, get_day_view
from exporter.features.watermarks.views import Completeness
from exporter.status.wording import duration

POLL_INTERVAL = 0.5
MIN_PRINT_INTERVAL = 10  # Progress lines end up in a scheduler's log, so keep them few.
MAX_PRINT_INTERVAL = 300

_EXIT_STATUSES = {"complete": ExitCode.OK, "gap": ExitCode.PROBLEM, "timeout": ExitCode.UNKNOWN}


class Readiness(Struct):
    goal: str
    waiting_for: list[str]
    has_gap: bool


class WaitResult(Struct):
    outcome: str
    goal: str
    waiting_for: list[str]
    waited: float


@click.command()
@click.argument("stream", required=False)
@click.argument("receiver", required=False)
@click.option("--through", metavar="TIME", help="With a zone, or now. A bare day means its end.")
@click.option("--zone", type=parse_zone, metavar="ZONE", help="For a time that names none.")
@click.option("--full-load", is_flag=True, help="Wait for every table's first full load too.")
@click.option("--job", metavar="JOB", help="Wait for a job's data, full load and day before.")
@day_option
@click.option("--timeout", type=parse_duration, default="1h", metavar="DURATION", help="At most.")
@url_option
@json_option
def wait(
    client: Client,
    stream: str | None,
    receiver: str | None,
    through: str | None,
    zone: tzinfo | None,
    full_load: bool,
    job: str | None,
    day: str | None,
    timeout: float,
    as_json: bool,
) -> None:
    """Return when a receiver has every change through a source time, or a merge may run.

    \b
    Examples:
      tlsync wait orders warehouse --through "2026-03-01 23:59:59+08:00" --timeout 2h
      tlsync wait --job orders-merge --day 2026-03-01 && ./merge.sh

    Exit status: 0 it is all there, 1 a gap stands in the way, 2 timeout or wrong use.
    """
    if job is not None and not (stream or through or zone or full_load):
        # Resolve the day once, so that "yesterday" does not change at midnight.
        check = partial(_check_job, client, job, str(get_day_view(client, job, day).day))
    elif job is None and day is None and stream and receiver and through is not None:
        path = route(stream, receiver, "completeness")
        check = partial(_check_receiver, client, path, *_parse_through(through, zone), full_load)
    else:
        raise click.UsageError(
            "Give either STREAM RECEIVER --through TIME, or --job JOB [--day D]."
        )
    result = _poll(check, timeout)
    if as_json:
        print_json(result)
    else:
        head = {
            "complete": f"Complete: {result.goal}.",
            "gap": f"A gap stands in the way of {result.goal}.",
            "timeout": f"Timed out after {duration(result.waited)}, waiting for {result.goal}.",
        }
        click.echo(" ".join([head[result.outcome], *result.waiting_for]))
    raise SystemExit(_EXIT_STATUSES[result.outcome])


def _parse_through(text: str, zone: tzinfo | None) -> tuple[float, tzinfo]:
    if text.strip().lower() == "now":
        return time.time(), zone or UTC
    try:
        day, clock, zone = parse_moment(text, zone)
    except ValueError as error:
        raise click.BadParameter(f"{text!r} {error}.", param_hint="--through") from None
    return days.last_instant(day, zone) if clock is None else days.at(day, clock, zone), zone


def _check_receiver(
    client: Client, path: str, through: float, zone: tzinfo, full_load: bool
) -> Readiness:
    data, pending = client.get(path, Completeness), []
    if not data.is_measurable:
        raise CliError(data.held_by)
    if data.watermark is None:
        pending.append(f"The watermark is not known. {data.held_by}")
    elif not data.covers(through):
        where, short = days.local(data.watermark, zone), duration(through - data.watermark)
        pending.append(f"The watermark is at {where}, {short} short. {data.held_by}")
    if full_load and not data.full_load.is_done:
        pending.append(data.full_load.detail)
    if data.has_gap and pending and data.covers(through):
        pending.append(data.held_by)
    goal = f"every change through {days.local(through, zone)}"
    if full_load:
        goal += " and the full load"
    if data.is_assumed:
        goal += " (idle partitions assumed complete)"
    return Readiness(goal, pending, data.has_gap and bool(pending))


def _check_job(client: Client, job: str, day: str) -> Readiness:
    view = get_day_view(client, job, day)
    return Readiness(f"all that {job} needs for {day}", view.holds, view.is_held_by_gap)


def _poll(check: Callable[[], Readiness], timeout: float) -> WaitResult:
    """Only the first check raises. Later ones are retried, as the sidecar may be restarting."""
    began, state = time.monotonic(), check()
    printed, printed_at = None, -float("inf")
    while True:
        waited = time.monotonic() - began
        if not state.waiting_for or state.has_gap or waited >= timeout:
            outcome = "gap" if state.has_gap else "timeout" if state.waiting_for else "complete"
            return WaitResult(outcome, state.goal, state.waiting_for, round(waited, 3))
        interval = MAX_PRINT_INTERVAL if state.waiting_for == printed else MIN_PRINT_INTERVAL
        if waited - printed_at >= interval:
            printed, printed_at = state.waiting_for, waited
            click.echo(
                f"[{duration(waited)}] Waiting for {state.goal}. {' '.join(printed)}", err=True
            )
        time.sleep(min(POLL_INTERVAL, timeout - waited))
        try:
            state = check()
        except CliError as error:
            state = Readiness(state.goal, [error.message], has_gap=False)
