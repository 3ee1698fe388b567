"""The option and the routes that `tlsync job` and `tlsync wait` share."""

from urllib.parse import quote, urlencode

import click

from exporter.cli_support.client import Client
from exporter.features.merges.views import DayView

day_option = click.option(
    "--day",
    metavar="DAY",
    help="The day whose changes are merged, in the job's zone.",
    show_default="yesterday",
)


def job_route(job: str, action: str) -> str:
    return f"/api/v1/jobs/{quote(job, safe='')}/{action}"


def get_day_view(client: Client, job: str, day: str | None) -> DayView:
    query = "" if day is None else f"?{urlencode({'day': day})}"
    return client.get(job_route(job, "why") + query, DayView)
