"""Moves one receiver's offsets from the command line, with the command's own credentials."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

from exporter.api.bodies import Answer
from exporter.cli_support.client import Client, StateError, route
from exporter.cli_support.output import CliError, printable
from exporter.config import ConfigError
from exporter.config.kafka import read_properties
from exporter.features.repair.client.admin import RepairAdmin
from exporter.features.repair.errors import RepairError
from exporter.features.repair.groups import why_deletion_harms
from exporter.features.repair.views import RecoverBody, Recovery, reset_offset
from exporter.status.wording import listed

POLL_INTERVAL = 0.25
NEW_PLAN_TIMEOUT = 30


class MoveOptions(NamedTuple):
    delete_records: bool
    force: bool
    yes: bool
    wait: float
    bootstrap: str | None
    kafka_config: Path | None


def read_plan(client: Client, stream: str, receiver: str) -> Recovery:
    return client.get(route(stream, receiver, "recovery"), Recovery)


def move(client: Client, stream: str, receiver: str, options: MoveOptions) -> list[str]:
    """Blocks until the sidecar has seen it. Returns the commands that undo it, if any."""
    current, is_deleting = partial(read_plan, client, stream, receiver), options.delete_records
    plan = current()
    _require_allowed(plan, is_deleting)
    client.token()  # Fail now if there is no token, and not after the wait.
    try:
        properties = read_properties(options.kafka_config) if options.kafka_config else {}
        if options.bootstrap:
            properties["bootstrap.servers"] = options.bootstrap
        repair = RepairAdmin(plan, properties)
        _describe(plan, is_deleting)
        if not options.yes:
            confirm()
        if not is_deleting:
            _await_empty_group(repair, options.wait)
        elif not options.force:
            _require_harmless_deletion(repair, plan)
        confirmed, plan = plan, current()
        _require_unchanged(confirmed, plan, is_deleting)
        how = "by deleting records" if is_deleting else "by moving the offset"
        client.post(route(stream, receiver, "recover"), RecoverBody(plan.moves, reason=how), Answer)
        undo = _apply(repair, plan, is_deleting)
    except (ConfigError, RepairError) as error:
        raise CliError(str(error)) from None
    _await_new_plan(plan, current)
    return undo


def _require_allowed(plan: Recovery, is_deleting: bool) -> None:
    if refusal := plan.deletion_refusal if is_deleting else plan.refusal:
        raise StateError(
            f"{printable(refusal)} Nothing was changed. Run this without --apply to see the plan."
        )


def _require_harmless_deletion(repair: RepairAdmin, plan: Recovery) -> None:
    if why := why_deletion_harms(repair.groups(), plan.watched_groups, plan.moves):
        raise StateError(f"{printable(why)} Nothing was changed.")


def _describe(plan: Recovery, is_deleting: bool) -> None:
    for move in plan.moves:
        where = f"partition {move.partition} of {plan.topic}"
        if is_deleting:
            echo(f"This deletes the records before offset {move.to_offset} in {where}.")
        else:
            start = "no commit" if move.from_offset is None else f"offset {move.from_offset}"
            echo(f"This moves the group {plan.group} from {start} to {move.to_offset} in {where}.")
    if is_deleting:
        echo("That cannot be undone.")


def confirm() -> None:
    try:
        click.confirm("Go on?", abort=True, err=True)
    except click.Abort:
        raise StateError("Nothing was changed. To go on without being asked, give --yes.") from None


def _await_empty_group(repair: RepairAdmin, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    printed: list[str] = []
    while members := repair.members():
        if members != printed:
            echo(f"Kafka moves only an empty group. Waiting for {listed(members)} to leave.")
        if time.monotonic() > deadline:
            raise StateError(
                "The group still has members. Nothing was changed: end their processes, as a jammed"
                " or paused receiver stays in its group. Or give --delete-records."
            )
        printed = members
        time.sleep(POLL_INTERVAL)


def _require_unchanged(confirmed: Recovery, plan: Recovery, is_deleting: bool) -> None:
    _require_allowed(plan, is_deleting)
    if _targets(plan) != _targets(confirmed):
        raise StateError("The plan has changed meanwhile. Nothing was changed: run this again.")


def _apply(repair: RepairAdmin, plan: Recovery, is_deleting: bool) -> list[str]:
    """Deletes the records or moves the offsets. Returns the commands that undo it, if any."""
    if is_deleting:
        repair.delete_records()
        echo("Done.")
        return []
    repair.move_offsets()
    undo = [
        reset_offset(
            repair.bootstrap, plan.group, plan.topic, move.partition, move.from_offset or 0
        )
        for move in plan.moves
    ]
    echo("Done. To undo it:")
    for command in undo:
        echo(f"  {command}")
    return undo


def _await_new_plan(applied: Recovery, current: Callable[[], Recovery]) -> None:
    """Blocks until the sidecar has seen the repair, or NEW_PLAN_TIMEOUT has passed."""
    deadline = time.monotonic() + NEW_PLAN_TIMEOUT
    while current().gaps == applied.gaps and time.monotonic() < deadline:
        time.sleep(POLL_INTERVAL)


def _targets(plan: Recovery) -> dict[int, int]:
    return {move.partition: move.to_offset for move in plan.moves}


def echo(text: str) -> None:
    click.echo(printable(text), err=True)
