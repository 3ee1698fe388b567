"""Options, output and exit statuses that the commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any, get_args

import click
import msgspec
from rich.console import Console

from exporter import config
from exporter.config import schema
from exporter.config.document import Document
from exporter.config.values import FormatName

GOOD, WRONG, CANNOT_TELL = 0, 1, 2

Command = Callable[..., None]

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


class CannotTell(click.ClickException):
    exit_code = CANNOT_TELL


def console(stderr: bool = False) -> Console:
    """Names and reasons are users' text, so nothing in them is taken as markup."""
    return Console(markup=False, emoji=False, highlight=False, stderr=stderr)


def printable(text: str) -> str:
    """Any producer can name an origin, and none may send commands to the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)))  # As bytes: JSON is UTF-8.


@contextmanager
def exiting_on_bad_config() -> Iterator[None]:
    try:
        yield
    except config.ConfigError as error:
        raise CannotTell(str(error)) from None


@dataclass(frozen=True)
class StreamFlags:
    file: Path | None
    bootstrap: str | None
    topic: str | None
    groups: tuple[str, ...]
    format: str | None

    def load(self) -> config.Config:
        if self.file:
            if self.bootstrap or self.topic or self.groups or self.format:
                raise click.UsageError("Give either --config or the flags for one stream.")
            return config.load(self.file)
        topic = self.topic or schema.DEFAULT_TOPIC
        groups = dict.fromkeys(self.groups or (schema.DEFAULT_GROUP,))
        stream = {
            "name": topic,
            "topic": topic,
            "format": self.format or "tlsync",
            "receivers": [{"name": group, "group": group} for group in groups],
        }
        kafka = {"bootstrap.servers": self.bootstrap or schema.DEFAULT_BOOTSTRAP}
        document = Document("the flags", {"kafka": kafka, "streams": [stream]})
        return config.validate(document, config.Config)


def stream_options(command: Command) -> Command:
    """Passes the command `flags`."""

    @click.option("--config", "file", type=Path, metavar="FILE", help="The configuration file.")
    @click.option(
        "--bootstrap", metavar="HOST:PORT", help="Kafka.", show_default=schema.DEFAULT_BOOTSTRAP
    )
    @click.option("--topic", help="The stream's topic.", show_default=schema.DEFAULT_TOPIC)
    @click.option(
        "--group",
        "groups",
        multiple=True,
        help="A receiver's group; repeatable.",
        show_default=schema.DEFAULT_GROUP,
    )
    @click.option(
        "--format",
        type=click.Choice(get_args(FormatName), case_sensitive=False),
        help="The stream's format.",
        show_default="tlsync",
    )
    @wraps(command)
    def with_flags(**options: Any) -> None:
        names = ("file", "bootstrap", "topic", "groups", "format")
        command(flags=StreamFlags(*(options.pop(name) for name in names)), **options)

    return with_flags
