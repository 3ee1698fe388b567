"""The commands' output and exit statuses."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import click
import msgspec
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from exporter import config
from exporter.api.bodies import Answer, Step


class ExitCode(IntEnum):
    OK = 0
    PROBLEM = 1  # Something is wrong with the stream.
    UNKNOWN = 2  # Wrong use, or no answer.


class CliError(click.ClickException):
    exit_code = ExitCode.UNKNOWN


def console(stderr: bool = False) -> Console:
    """Returns a console that ignores markup, since names and reasons are users' text."""
    return Console(markup=False, emoji=False, highlight=False, stderr=stderr)


def printable(text: str) -> str:
    """Escapes control characters, which any producer could put into an origin's name."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)))  # As bytes: JSON is UTF-8.


@contextmanager
def exit_on_bad_config() -> Iterator[None]:
    try:
        yield
    except config.ConfigError as error:
        raise CliError(str(error)) from None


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
