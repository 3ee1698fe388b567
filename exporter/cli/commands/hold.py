import click

from exporter.api.bodies import MAX_HOLD, Answer, HoldBody
from exporter.cli_support.client import Client, control_options, route
from exporter.cli_support.options import json_option
from exporter.cli_support.output import print_answer
from exporter.config.values import parse_duration


@click.command()
@click.argument("stream")
@click.option("--for", "seconds", type=parse_duration, metavar="DURATION", help="Such as 90m.")
@click.option("--end", is_flag=True, help="End the hold now.")
@click.option("--reason", default="", help="For the record.")
@control_options
@json_option
def hold(
    client: Client, stream: str, seconds: float | None, end: bool, reason: str, as_json: bool
) -> None:
    """For planned work: record a stream's gaps, and stop nothing for them.

    \b
    Example:
      tlsync hold orders --for 2h --reason "moving to the new cluster"
    """
    if end == (seconds is not None):
        raise click.UsageError("Give either --for DURATION or --end.")
    if seconds and seconds > MAX_HOLD:
        raise click.UsageError(f"A hold lasts {MAX_HOLD // 86400} days at most.")
    body = HoldBody(seconds or 0, reason=reason)
    print_answer(client.post(route(stream, None, "hold"), body, Answer), as_json)
