from urllib.parse import urlencode

import click

from exporter.cli_support.client import Client, url_option
from exporter.cli_support.options import json_option
from exporter.cli_support.output import ExitCode, print_json
from exporter.features.incidents.markdown import render
from exporter.features.incidents.period import DEFAULT_SINCE
from exporter.features.incidents.views import ROUTE, Report


@click.command()
@click.argument("stream", required=False)
@click.argument("receiver", required=False)
@click.option(
    "--since",
    default=DEFAULT_SINCE,
    metavar="DURATION|DATE",
    help="Such as 7d, 36h or 2026-12-01. A date is in UTC, unless it names a zone.",
)
@url_option
@json_option
def report(
    client: Client, stream: str | None, receiver: str | None, since: str, as_json: bool
) -> None:
    """Write up the incidents of a period, as Markdown.

    Each has what was lost, when it was seen, who did what, and how it ended. Exits 1 if one has
    not ended: a gap is open, or a receiver is yet to be resumed.

    \b
    Example:
      tlsync report --since 7d > incidents.md
    """
    query = {"since": since, "stream": stream, "receiver": receiver}
    given = {key: value for key, value in query.items() if value is not None}
    found = client.get(f"{ROUTE}?{urlencode(given)}", Report)
    if as_json:
        print_json(found)
    else:
        click.echo(render(found))
    raise SystemExit(ExitCode.PROBLEM if found.unfinished else ExitCode.OK)
