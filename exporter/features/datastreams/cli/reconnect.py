import click

from exporter.api.bodies import Answer
from exporter.cli_support.client import Client, control_options, route
from exporter.cli_support.options import json_option
from exporter.cli_support.output import print_answer
from exporter.features.datastreams.state import Keyword, ReconnectBody


@click.command()
@click.argument("stream")
@click.option(
    "--from",
    "begin",
    type=click.Choice(["earliest", "now"], case_sensitive=False),
    help="Give up the saved position, which leaves a blind spot.",
)
@click.option("--reason", default="", help="For the record. Needed with --from.")
@control_options
@json_option
def reconnect(
    client: Client, stream: str, begin: Keyword | None, reason: str, as_json: bool
) -> None:
    """Have the sidecar connect to a GoldenGate data stream again.

    It moves only the sidecar's own socket, never a receiver's.

    \b
    Example:
      tlsync reconnect sales --from earliest --reason "the trail was purged"
    """
    if begin and not reason.strip():
        raise click.UsageError("--from needs --reason.")
    body = ReconnectBody(begin, reason=reason)
    print_answer(client.post(route(stream, None, "reconnect"), body, Answer), as_json)
