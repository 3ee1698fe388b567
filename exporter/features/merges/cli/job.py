import codecs
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO

import click

from exporter.api.bodies import Answer
from exporter.cli_support.client import Client, control_options, receiver_options, route, url_option
from exporter.cli_support.options import json_option
from exporter.cli_support.output import ExitCode, print_answer, print_json, with_url
from exporter.features.merges.client import day_option, get_day_view, job_route
from exporter.features.merges.clues import classify
from exporter.features.merges.runs import RunStatus
from exporter.features.merges.views import PROBLEM_CAUSES, DayCause, RestartBody, RunReportBody
from exporter.status.wording import moment

CHUNK_BYTES = 1 << 20


@click.group()
def job() -> None:
    """Report and explain daily merges.

    \b
    Example:
      tlsync job why orders-merge
    """


@job.command()
@click.argument("name", metavar="JOB")
@day_option
@url_option
@json_option
def why(client: Client, name: str, day: str | None, as_json: bool) -> None:
    """Say why a day is not merged, and what to do.

    \b
    Example:
      tlsync job why orders-merge --day 2026-03-01

    Exit status: 0 merged or not late yet, 1 late or in trouble, 2 wrong use or cannot tell.
    """
    view = get_day_view(client, name, day)
    if as_json:
        print_json(view)
    else:
        late = f", and past its deadline of {moment(view.deadline)}" if view.is_late else ""
        click.echo(f"{view.job}, {view.day}: {view.cause.replace('_', ' ')}{late}\n{view.summary}")
        if view.remedy:
            click.echo(f"What to do: {with_url(view.remedy)}")
    if view.cause in (DayCause.UNKNOWN, DayCause.UNTRACKED):
        raise SystemExit(ExitCode.UNKNOWN)
    raise SystemExit(
        ExitCode.PROBLEM if view.is_late or view.cause in PROBLEM_CAUSES else ExitCode.OK
    )


@job.command()
@click.argument("name", metavar="JOB")
@click.option("--status", type=click.Choice(RunStatus, case_sensitive=False), required=True)
@day_option
@click.option(
    "--log", type=click.File("rb"), metavar="FILE", help="The node's log, or - for stdin."
)
@control_options
@json_option
def report(
    client: Client,
    name: str,
    status: RunStatus,
    day: str | None,
    log: BinaryIO | None,
    as_json: bool,
) -> None:
    """Report a run to the sidecar. A log is classified here, and is not sent.

    \b
    Example:
      tlsync job report orders-merge --day 2026-03-01 --status failed --log merge.log
    """
    body = RunReportBody(status, day, clue=classify(_chunks(log)) if log else None)
    print_answer(client.post(job_route(name, "report"), body, Answer), as_json)


@job.command()
@click.argument("name", metavar="JOB")
@click.option("--from", "day", required=True, metavar="DAY", help="The chain's new first day.")
@click.option("--reason", required=True, help="For the record.")
@control_options
@json_option
def restart(client: Client, name: str, day: str, reason: str, as_json: bool) -> None:
    """Restart a job's chain of days, so that a day waits for no earlier one.

    \b
    Example:
      tlsync job restart orders-merge --from 2026-03-01 --reason "the sync was recreated"
    """
    body = RestartBody(day, reason=reason)
    print_answer(client.post(job_route(name, "restart"), body, Answer), as_json)


@job.command()
@receiver_options
@click.argument("tables", metavar="TABLE...", nargs=-1, required=True)
@click.option("--not-yet", is_flag=True, help="They are still to be loaded.")
def loaded(
    client: Client,
    stream: str,
    receiver: str,
    tables: tuple[str, ...],
    not_yet: bool,
    as_json: bool,
) -> None:
    """Report that a receiver has the first full load of these tables.

    \b
    Example:
      tlsync job loaded orders warehouse shop.orders shop.customers
    """
    body = {"tables": tables, "done": not not_yet}
    print_answer(client.post(route(stream, receiver, "full-load"), body, Answer), as_json)


def _chunks(log: BinaryIO) -> Iterator[bytes]:
    """Yields the log in chunks, converting UTF-16, in which Windows PowerShell saves output."""
    first = log.read(CHUNK_BYTES)
    chunks = chain([first], iter(partial(log.read, CHUNK_BYTES), b""))
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return (text.encode() for text in codecs.iterdecode(chunks, "utf-16", "replace"))
    return chunks
