"""Asks the sidecar for a repair from the command line, and prints its steps as they are taken."""

import time

import click

from exporter.api.bodies import Step
from exporter.cli_support.client import Client, route
from exporter.cli_support.output import CliError
from exporter.features.repair.client.move import POLL_INTERVAL, echo
from exporter.features.repair.views import RepairBody, RepairRunView

RESTART_TIMEOUT = 120  # A repair goes on after a restart of the sidecar.


def ask_and_follow(client: Client, stream: str, body: RepairBody) -> RepairRunView:
    """Blocks until the repair has ended."""
    path = route(stream, None, "repair")
    run, shown, answered_at = client.post(path, body, RepairRunView), list[Step](), time.monotonic()
    if run.automatic:
        echo("An automatic repair is running already. These are its steps.")
    try:
        while True:
            for step in run.steps:
                if step not in shown:
                    mark = "[done]" if step.done else "[you] " if run.needs_person else "[....]"
                    echo(f"{mark} {step.title}{'. ' if step.detail else ''}{step.detail}")
            if run.outcome:
                return run
            shown = run.steps
            time.sleep(POLL_INTERVAL)
            try:
                run, answered_at = client.get(path, RepairRunView), time.monotonic()
            except CliError:
                if time.monotonic() - answered_at > RESTART_TIMEOUT:
                    raise
    except KeyboardInterrupt:
        echo("The repair goes on in the sidecar. Run this command again to watch it.")
        raise click.Abort from None
