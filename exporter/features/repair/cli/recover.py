from pathlib import Path
from typing import Any

import click

from exporter.cli_support.client import Client, control_options
from exporter.cli_support.options import json_option
from exporter.cli_support.output import CliError, ExitCode, print_json, print_steps, printable
from exporter.config.values import parse_duration
from exporter.features.repair.client.follow import ask_and_follow
from exporter.features.repair.client.move import MoveOptions, confirm, echo, move, read_plan
from exporter.features.repair.state import Outcome
from exporter.features.repair.views import Recovery, RepairBody
from exporter.features.vault.client import read_vaults
from exporter.status.wording import listed


@click.command()
@click.argument("stream")
@click.argument("receiver", required=False)
@click.option("--apply", is_flag=True, help="Carry out the plan, after asking.")
@click.option("--resume", is_flag=True, help="Then resume each receiver that is whole.")
@click.option("--to-topic", metavar="TOPIC", help="Only copy the lost records to this topic.")
@click.option("--force", is_flag=True, help="Go on though another group on the topic is harmed.")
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
    help="For each step, such as for a group's members to leave.",
)
@control_options
@json_option
def recover(
    client: Client,
    stream: str,
    receiver: str | None,
    apply: bool,
    resume: bool,
    to_topic: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Print the plan that repairs a stream's gaps, or carry it out.

    Without RECEIVER it is for all that have a gap. Exits 1 while a gap is open.

    \b
    Example:
      tlsync recover orders
      tlsync recover orders --apply --resume
      tlsync recover orders crm --apply --kafka-config admin.properties
    """
    options = MoveOptions(**given)
    flags = {"--delete-records": options.delete_records, "--force": options.force}
    for flag, is_given in (flags | {"--resume": resume, "--to-topic": to_topic}).items():
        if is_given and not apply:
            raise click.UsageError(f"{flag} needs --apply.")
    if to_topic and (resume or options.delete_records):
        raise click.UsageError("--to-topic repairs no receiver, so it goes with no other step.")
    has_own_kafka = bool(options.bootstrap or options.kafka_config)
    is_one_move = receiver is not None and not (resume or to_topic)
    if apply and has_own_kafka and not is_one_move:
        raise click.UsageError(
            "--bootstrap and --kafka-config are for moving one RECEIVER. For anything more the"
            " sidecar acts, with the stream's repair.kafka."
        )

    plans, result = _plans(client, stream, receiver), dict[str, object](undo=[])
    has_failed = False
    if apply and receiver and is_one_move and _moves_itself(plans[receiver], has_own_kafka):
        if plans[receiver].gaps:
            result["undo"] = move(client, stream, receiver, options)
    elif apply and _has_work(client, stream, plans, resume):
        client.token()  # Fail now if there is no token, and not after the question.
        if not options.yes:
            _describe(plans, resume, to_topic, options.delete_records)
            confirm()
        body = RepairBody(
            receiver, resume, options.force, options.delete_records, to_topic, options.wait
        )
        result["repair"] = run = ask_and_follow(client, stream, body)
        has_failed = run.outcome in (Outcome.REFUSED, Outcome.FAILED)
        echo(run.message)
    if apply:
        plans = _plans(client, stream, receiver)

    if as_json:
        print_json(({"plan": plans[receiver]} if receiver else {"plans": plans}) | result)
    elif not has_failed and not to_topic:
        _print(client, stream, plans)
    is_open = any(plan.gaps for plan in plans.values()) and not to_topic
    raise SystemExit(ExitCode.PROBLEM if has_failed or is_open else ExitCode.OK)


def _plans(client: Client, stream: str, receiver: str | None) -> dict[str, Recovery]:
    """Of this receiver, or else of each that has a gap or a stop."""
    if receiver is not None:
        return {receiver: read_plan(client, stream, receiver)}
    if (view := client.status().stream(stream)) is None:
        raise CliError(f"There is no stream {stream!r}.")
    return {r.name: read_plan(client, stream, r.name) for r in view.receivers if r.gaps or r.stop}


def _moves_itself(plan: Recovery, has_own_kafka: bool) -> bool:
    """The sidecar is asked only where it has copies to give."""
    return has_own_kafka or bool(plan.moves) or not plan.has_means


def _has_work(client: Client, stream: str, plans: dict[str, Recovery], resume: bool) -> bool:
    if any(plan.gaps or (resume and plan.can_resume) for plan in plans.values()):
        return True
    vault = read_vaults(client).get(stream)
    return vault is not None and vault.has_unfinished_replay


def _describe(
    plans: dict[str, Recovery], resume: bool, to_topic: str | None, deletes: bool
) -> None:
    names = listed([name for name, plan in plans.items() if plan.gaps or plan.can_resume])
    if to_topic:
        echo(f"The sidecar will copy the records that {names} lost to the topic {to_topic}.")
    elif not names:
        echo("The sidecar will finish the replay that was cut short.")
    else:
        how = (
            "move offsets or delete the records before them" if deletes else "move offsets to them"
        )
        echo(
            f"The sidecar will stop {names}, have copies written to the topic, and {how}."
            + (" It then resumes each receiver that is whole." if resume else "")
        )


def _print(client: Client, stream: str, plans: dict[str, Recovery]) -> None:
    status = client.status()
    for index, (name, plan) in enumerate(plans.items()):
        if len(plans) > 1:
            click.echo("\n" * bool(index) + f"== {printable(name)} ==")
        view = status.receiver(stream, name)
        for gap in view.gaps if view else ():
            click.echo(printable(gap.summary.replace("Gap", f"Gap {gap.id}", 1)))
        if not plan.gaps:
            click.echo(f"{name} has no open gap.")
        print_steps(plan.steps)
    if not plans:
        click.echo(f"No receiver of {printable(stream)} has an open gap.")
