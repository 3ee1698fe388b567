import time
from collections.abc import Callable
from datetime import UTC, tzinfo
from functools import partial

import click
from msgspec import Struct

from exporter.cli_support.client import Client, route, url_option
from exporter.cli_support.options import json_option
from exporter.cli_support.output import CANNOT_TELL, GOOD, WRONG, CannotTell, print_json
from exporter.config.times import parse_moment, parse_zone
from exporter.config.values import parse_duration
from exporter.features.merges.client import ask_why, day_option
from exporter.ledger.completeness.views import Completeness
from exporter.ledger.merges import days
from exporter.ledger.picture.wording import duration

EVERY = 0.5
QUIET_FOR = 10  # Seconds between lines of progress, which end up in a scheduler's log.
REPEAT_AFTER = 300

_STATUSES = {"complete": GOOD, "gap": WRONG, "timeout": CANNOT_TELL}


class Look(Struct):
    goal: str
    waiting_for: list[str]
    has_gap: bool


class Result(Struct):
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
        # "Yesterday" must not become another day while it waits.
        look = partial(_look_at_job, client, job, str(ask_why(client, job, day).day))
    elif job is None and day is None and stream and receiver and through is not None:
        path = route(stream, receiver, "completeness")
        look = partial(_look_at_receiver, client, path, *_moment(through, zone), full_load)
    else:
        raise click.UsageError(
            "Give either STREAM RECEIVER --through TIME, or --job JOB [--day D]."
        )
    result = _hold(look, timeout)
    if as_json:
        print_json(result)
    else:
        head = {
            "complete": f"Complete: {result.goal}.",
            "gap": f"A gap stands in the way of {result.goal}.",
            "timeout": f"Timed out after {duration(result.waited)}, waiting for {result.goal}.",
        }
        click.echo(" ".join([head[result.outcome], *result.waiting_for]))
    raise SystemExit(_STATUSES[result.outcome])


def _moment(text: str, zone: tzinfo | None) -> tuple[float, tzinfo]:
    if text.strip().lower() == "now":
        return time.time(), zone or UTC
    try:
        day, clock, zone = parse_moment(text, zone)
    except ValueError as error:
        raise click.BadParameter(f"{text!r} {error}.", param_hint="--through") from None
    return days.last_instant(day, zone) if clock is None else days.at(day, clock, zone), zone


def _look_at_receiver(
    client: Client, path: str, through: float, zone: tzinfo, full_load: bool
) -> Look:
    data, holds = client.get(path, Completeness), []
    if not data.is_measurable:
        raise CannotTell(data.held_by)
    if data.watermark is None:
        holds.append(f"The watermark is not known. {data.held_by}")
    elif not data.covers(through):
        where, short = days.local(data.watermark, zone), duration(through - data.watermark)
        holds.append(f"The watermark is at {where}, {short} short. {data.held_by}")
    if full_load and not data.full_load.is_done:
        holds.append(data.full_load.detail)
    if data.has_gap and holds and data.covers(through):
        holds.append(data.held_by)
    goal = f"every change through {days.local(through, zone)}" + " and the full load" * full_load
    goal += " (idle partitions assumed complete)" * data.is_assumed
    return Look(goal, holds, data.has_gap and bool(holds))


def _look_at_job(client: Client, job: str, day: str) -> Look:
    view = ask_why(client, job, day)
    return Look(f"all that {job} needs for {day}", view.holds, view.is_held_by_gap)


def _hold(look: Callable[[], Look], timeout: float) -> Result:
    """A failure of the first look is wrong use. Later, the sidecar may just be restarting."""
    began, seen = time.monotonic(), look()
    said, said_at = None, -float("inf")
    while True:
        waited = time.monotonic() - began
        if not seen.waiting_for or seen.has_gap or waited >= timeout:
            outcome = "gap" if seen.has_gap else "timeout" if seen.waiting_for else "complete"
            return Result(outcome, seen.goal, seen.waiting_for, round(waited, 3))
        if waited - said_at >= (REPEAT_AFTER if seen.waiting_for == said else QUIET_FOR):
            said, said_at = seen.waiting_for, waited
            click.echo(f"[{duration(waited)}] Waiting for {seen.goal}. {' '.join(said)}", err=True)
        time.sleep(min(EVERY, timeout - waited))
        try:
            seen = look()
        except CannotTell as error:
            seen = Look(seen.goal, [error.message], has_gap=False)
