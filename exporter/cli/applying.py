"""`recover --apply`: ask, wait, check the plan again, act, and say how to undo it."""

import time
from collections.abc import Callable

import click

from exporter.cli.client import Refused
from exporter.cli.common import printable
from exporter.ledger.picture.views import Recovery
from exporter.ledger.picture.wording import listed
from exporter.ledger.repair.remedies import reset_offset
from exporter.repair import Repair

POLL = 0.25
VERDICT_WITHIN = 30


def allow(plan: Recovery, is_deleting: bool) -> None:
    if refusal := plan.deletion_refusal if is_deleting else plan.refusal:
        raise Refused(
            f"{printable(refusal)} Nothing was changed. Run this without --apply to see the plan."
        )


def describe(plan: Recovery, is_deleting: bool) -> None:
    for move in plan.moves:
        where = f"partition {move.partition} of {plan.topic}"
        if is_deleting:
            _say(f"This deletes the records before offset {move.to_offset} in {where}.")
        else:
            start = "no commit" if move.from_offset is None else f"offset {move.from_offset}"
            _say(f"This moves the group {plan.group} from {start} to {move.to_offset} in {where}.")
    if is_deleting:
        _say("That cannot be undone, and groups that this sidecar does not watch lose them too.")


def confirm() -> None:
    try:
        click.confirm("Go on?", abort=True, err=True)
    except click.Abort:
        raise Refused("Nothing was changed. To go on without being asked, give --yes.") from None


def await_empty_group(repair: Repair, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    named: list[str] = []
    while members := repair.members():
        if members != named:
            _say(f"Kafka moves only an empty group. Waiting for {listed(members)} to leave.")
        if time.monotonic() > deadline:
            raise Refused("The group still has members. Nothing was changed: stop them first.")
        named = members
        time.sleep(POLL)


def check_again(agreed: Recovery, plan: Recovery, is_deleting: bool) -> None:
    allow(plan, is_deleting)
    if _targets(plan) != _targets(agreed):
        raise Refused("The plan has changed meanwhile. Nothing was changed: run this again.")


def carry_out(repair: Repair, plan: Recovery, is_deleting: bool) -> list[str]:
    """Returns the commands that undo it."""
    if is_deleting:
        repair.delete_records()
        _say("Done.")
        return []
    repair.move_offsets()
    undo = [
        reset_offset(
            repair.bootstrap, plan.group, plan.topic, move.partition, move.from_offset or 0
        )
        for move in plan.moves
    ]
    _say("Done. To undo it:")
    for command in undo:
        _say(f"  {command}")
    return undo


def await_verdict(applied: Recovery, current: Callable[[], Recovery]) -> Recovery:
    """The sidecar sees the change with its next poll."""
    deadline = time.monotonic() + VERDICT_WITHIN
    while (plan := current()).gaps == applied.gaps and time.monotonic() < deadline:
        time.sleep(POLL)
    return plan


def _targets(plan: Recovery) -> dict[int, int]:
    return {move.partition: move.to_offset for move in plan.moves}


def _say(text: str) -> None:
    click.echo(printable(text), err=True)
