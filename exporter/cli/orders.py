"""What the commands that give a sidecar an order have in common."""

import click
from rich.padding import Padding
from rich.text import Text

from exporter.cli.client import control_options
from exporter.cli.common import Command, console, json_option, print_json, printable
from exporter.ledger.picture.views import Step
from exporter.web.bodies import Answer


def receiver_order(command: Command) -> Command:
    decorators = (
        click.argument("stream"),
        click.argument("receiver"),
        control_options,
        json_option,
    )
    for decorate in reversed(decorators):
        command = decorate(command)
    return command


def print_answer(answer: Answer, as_json: bool) -> None:
    if as_json:
        print_json(answer)
        return
    click.echo(answer.message)
    if answer.steps:
        click.echo("\nWhat is left to do:")
        print_steps(answer.steps)


def print_steps(steps: list[Step]) -> None:
    screen = console()
    for number, step in enumerate(steps, 1):
        mark = Text("[done] ", "green") if step.done else Text("[to do] ", "yellow")
        screen.print(
            Text.assemble(f"\n{number}. ", mark, (printable(step.title), "bold")), soft_wrap=True
        )
        if step.done:
            continue
        if step.detail:
            screen.print(Padding(printable(step.detail), (0, 0, 0, 3), expand=False))
        for command in step.commands:  # Unwrapped, so that it can be copied.
            screen.print(Text(f"     {command}", "cyan"), soft_wrap=True)
