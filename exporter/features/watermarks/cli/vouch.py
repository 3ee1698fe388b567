import click

from exporter.api.bodies import Answer, ReasonBody
from exporter.cli_support.client import Client, receiver_options, route
from exporter.cli_support.output import print_answer


@click.command()
@receiver_options
@click.option("--reason", required=True, help="How you know, for the record.")
def vouch(client: Client, stream: str, receiver: str, reason: str, as_json: bool) -> None:
    """Say that nothing was lost in a blind spot, so that the watermark may pass it.

    \b
    Example:
      tlsync vouch orders warehouse --reason "the row counts match the source"
    """
    answer = client.post(route(stream, receiver, "vouch"), ReasonBody(reason=reason), Answer)
    print_answer(answer, as_json)
