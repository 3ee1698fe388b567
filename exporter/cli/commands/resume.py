import click

from exporter.api.bodies import Answer, ResumeBody
from exporter.cli_support.client import Client, receiver_options, route
from exporter.cli_support.output import print_answer


@click.command()
@click.option("--reason", default="", help="For the record.")
@click.option("--force", is_flag=True, help="Although a gap is open. It will not stop it again.")
@receiver_options
def resume(
    client: Client, stream: str, receiver: str, reason: str, force: bool, as_json: bool
) -> None:
    """Lift a receiver's stop, and release its brakes.

    Refuses, and exits 1, while a gap is open.

    \b
    Example:
      tlsync resume orders crm
      tlsync resume orders crm --force --reason "it must run to send again"
    """
    if force and not reason.strip():
        raise click.UsageError("--force needs a --reason.")
    body = ResumeBody(force, reason=reason)
    print_answer(client.post(route(stream, receiver, "resume"), body, Answer), as_json)
