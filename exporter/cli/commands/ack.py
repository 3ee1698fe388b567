import click

from exporter.api.bodies import AckBody, Answer
from exporter.cli_support.client import Client, receiver_options, route
from exporter.cli_support.output import print_answer


@click.command()
@click.option("--reason", required=True, help="For the record.")
@click.option("--gap", metavar="ID", help="Only this gap.", show_default="all that are open")
@receiver_options
def ack(
    client: Client, stream: str, receiver: str, reason: str, gap: str | None, as_json: bool
) -> None:
    """Accept a loss, and print what lets the receiver go on.

    It does not lift a stop.

    \b
    Example:
      tlsync ack orders crm --reason "the two orders were entered by hand"
    """
    body = AckBody(gap and gap.strip().lower(), reason=reason)
    print_answer(client.post(route(stream, receiver, "ack"), body, Answer), as_json)
