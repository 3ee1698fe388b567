from pathlib import Path

import click

from exporter.cli import applying
from exporter.cli.client import Client, route
from exporter.cli.common import GOOD, WRONG, CannotTell, print_json, printable
from exporter.cli.orders import print_steps, receiver_order
from exporter.config import ConfigError
from exporter.config.kafka import read_properties
from exporter.config.values import parse_duration
from exporter.ledger.picture.views import Recovery
from exporter.repair import Repair, RepairError
from exporter.web.bodies import Answer, Recover


@click.command()
@click.option("--apply", is_flag=True, help="Do the Kafka side of the plan, after asking.")
@click.option("--delete-records", is_flag=True, help="Delete what is in the way, for every group.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--bootstrap", metavar="HOST:PORT", help="Kafka.", show_default="the sidecar's")
@click.option(
    "--kafka-config", type=Path, metavar="FILE", help="librdkafka properties, as key=value lines."
)
@click.option(
    "--wait",
    type=parse_duration,
    default="5m",
    metavar="DURATION",
    help="For the group's members to leave.",
)
@receiver_order
def recover(
    client: Client,
    stream: str,
    receiver: str,
    apply: bool,
    delete_records: bool,
    yes: bool,
    bootstrap: str | None,
    kafka_config: Path | None,
    wait: float,
    as_json: bool,
) -> None:
    """Print the plan that repairs a receiver's gap, or carry out its Kafka side.

    Exits 1 while a gap is open.

    \b
    Example:
      tlsync recover orders crm
      tlsync recover orders crm --apply --kafka-config admin.properties
    """
    if delete_records and not apply:
        raise click.UsageError("--delete-records needs --apply.")

    def current() -> Recovery:
        return client.get(route(stream, receiver, "recovery"), Recovery)

    plan = current()
    undo: list[str] = []
    if apply and plan.gaps:
        applying.allow(plan, delete_records)
        client.token()  # Its absence is better known before the wait.
        try:
            properties = read_properties(kafka_config) if kafka_config else {}
            repair = Repair(
                plan, properties | ({"bootstrap.servers": bootstrap} if bootstrap else {})
            )
            applying.describe(plan, delete_records)
            if not yes:
                applying.confirm()
            if not delete_records:
                applying.await_empty_group(repair, wait)
            agreed, plan = plan, current()
            applying.check_again(agreed, plan, delete_records)
            how = "by deleting records" if delete_records else "by moving the offset"
            client.post(route(stream, receiver, "recover"), Recover(plan.moves, reason=how), Answer)
            undo = applying.carry_out(repair, plan, delete_records)
        except (ConfigError, RepairError) as error:
            raise CannotTell(str(error)) from None
        plan = applying.await_verdict(plan, current)

    if as_json:
        print_json({"plan": plan, "undo": undo})
    else:
        _print(client, stream, receiver, plan)
    raise SystemExit(WRONG if plan.gaps else GOOD)


def _print(client: Client, stream: str, receiver: str, plan: Recovery) -> None:
    view = client.snapshot().receiver(stream, receiver)
    for gap in view.gaps if view else ():
        click.echo(printable(gap.summary.replace("Gap", f"Gap {gap.id}", 1)))
    if not plan.gaps:
        click.echo(f"{receiver} has no open gap.")
    print_steps(plan.steps)
