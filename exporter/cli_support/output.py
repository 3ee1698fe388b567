"""The commands' output and exit statuses."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import click
import msgspec
from click.core import ParameterSource
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from exporter import config
from exporter.api.bodies import Answer, Step

# A command that talks to the sidecar. Messages name only `purge` of `tlsync vault`, which does not.
_VERB = "tlsync (?!vault)(?:job )?[a-z]+"
_IN_STEP = re.compile(f"^{_VERB}")
_IN_MESSAGE = re.compile(f"(?:(?<=`)|(?<=run: )){_VERB}")  # A message may begin with a name.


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


def with_url(text: str, commands: re.Pattern[str] = _IN_MESSAGE) -> str:
    """Gives the commands in a message this command's --url, so that they too run as pasted."""
    context = click.get_current_context()
    if context.get_parameter_source("url") is not ParameterSource.COMMANDLINE:
        return text
    return commands.sub(lambda verb: f"{verb[0]} --url {shlex.quote(context.params['url'])}", text)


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
    click.echo(with_url(answer.message))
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
            screen.print(Text(f"     {with_url(command, _IN_STEP)}", "cyan"), soft_wrap=True)
