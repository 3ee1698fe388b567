import time
from collections.abc import Callable
from pathlib import Path

import click

from exporter.api.bodies import Answer
from exporter.cli_support.client import Client, StateError, receiver_options, route
from exporter.cli_support.output import CliError, ExitCode, print_json, print_steps, printable
from exporter.config import ConfigError
from exporter.config.kafka import read_properties
from exporter.config.values import parse_duration
from exporter.features.repair.kafka import KafkaRepair, RepairError
from exporter.features.repair.views import RecoverBody, Recovery, reset_offset
from exporter.status.wording import listed

POLL_INTERVAL = 0.25
NEW_PLAN_TIMEOUT = 30


@click.command()
@click.option("--apply", is_flag=True, help="Do the Kafka side of the plan, after asking.")
@click.option("--delete-records", is_flag=True, help="Delete blocking records, for every group.")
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
@receiver_options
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
        _require_allowed(plan, delete_records)
        client.token()  # Fail now if there is no token, and not after the wait.
        try:
            properties = read_properties(kafka_config) if kafka_config else {}
            if bootstrap:
                properties["bootstrap.servers"] = bootstrap
            repair = KafkaRepair(plan, properties)
            _describe(plan, delete_records)
            if not yes:
                _confirm()
            if not delete_records:
                _await_empty_group(repair, wait)
            confirmed, plan = plan, current()
            _require_unchanged(confirmed, plan, delete_records)
            how = "by deleting records" if delete_records else "by moving the offset"
            client.post(
                route(stream, receiver, "recover"), RecoverBody(plan.moves, reason=how), Answer
            )
            undo = _apply(repair, plan, delete_records)
        except (ConfigError, RepairError) as error:
            raise CliError(str(error)) from None
        plan = _await_new_plan(plan, current)

    if as_json:
        print_json({"plan": plan, "undo": undo})
    else:
        _print(client, stream, receiver, plan)
    raise SystemExit(ExitCode.PROBLEM if plan.gaps else ExitCode.OK)


def _print(client: Client, stream: str, receiver: str, plan: Recovery) -> None:
    view = client.status().receiver(stream, receiver)
    for gap in view.gaps if view else ():
        click.echo(printable(gap.summary.replace("Gap", f"Gap {gap.id}", 1)))
    if not plan.gaps:
        click.echo(f"{receiver} has no open gap.")
    print_steps(plan.steps)


def _require_allowed(plan: Recovery, is_deleting: bool) -> None:
    if refusal := plan.deletion_refusal if is_deleting else plan.refusal:
        raise StateError(
            f"{printable(refusal)} Nothing was changed. Run this without --apply to see the plan."
        )


def _describe(plan: Recovery, is_deleting: bool) -> None:
    for move in plan.moves:
        where = f"partition {move.partition} of {plan.topic}"
        if is_deleting:
            _echo(f"This deletes the records before offset {move.to_offset} in {where}.")
        else:
            start = "no commit" if move.from_offset is None else f"offset {move.from_offset}"
            _echo(f"This moves the group {plan.group} from {start} to {move.to_offset} in {where}.")
    if is_deleting:
        _echo("That cannot be undone, and groups that this sidecar does not watch lose them too.")


def _confirm() -> None:
    try:
        click.confirm("Go on?", abort=True, err=True)
    except click.Abort:
        raise StateError("Nothing was changed. To go on without being asked, give --yes.") from None


def _await_empty_group(repair: KafkaRepair, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    printed: list[str] = []
    while members := repair.members():
        if members != printed:
            _echo(f"Kafka moves only an empty group. Waiting for {listed(members)} to leave.")
        if time.monotonic() > deadline:
            raise StateError("The group still has members. Nothing was changed: stop them first.")
        printed = members
        time.sleep(POLL_INTERVAL)


def _require_unchanged(confirmed: Recovery, plan: Recovery, is_deleting: bool) -> None:
    _require_allowed(plan, is_deleting)
    if _targets(plan) != _targets(confirmed):
        raise StateError("The plan has changed meanwhile. Nothing was changed: run this again.")


def _apply(repair: KafkaRepair, plan: Recovery, is_deleting: bool) -> list[str]:
    """Deletes the records or moves the offsets. Returns the commands that undo it, if any."""
    if is_deleting:
        repair.delete_records()
        _echo("Done.")
        return []
    repair.move_offsets()
    undo = [
        reset_offset(
            repair.bootstrap, plan.group, plan.topic, move.partition, move.from_offset or 0
        )
        for move in plan.moves
    ]
    _echo("Done. To undo it:")
    for command in undo:
        _echo(f"  {command}")
    return undo


def _await_new_plan(applied: Recovery, current: Callable[[], Recovery]) -> Recovery:
    """Blocks until the sidecar has seen the repair, or NEW_PLAN_TIMEOUT has passed."""
    deadline = time.monotonic() + NEW_PLAN_TIMEOUT
    while (plan := current()).gaps == applied.gaps and time.monotonic() < deadline:
        time.sleep(POLL_INTERVAL)
    return plan


def _targets(plan: Recovery) -> dict[int, int]:
    return {move.partition: move.to_offset for move in plan.moves}


def _echo(text: str) -> None:
    click.echo(printable(text), err=True)
