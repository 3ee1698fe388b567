"""Options that several commands share, and the configuration that they describe."""

import signal
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any, get_args

import click

from exporter.cli_support.output import CliError
from exporter.config import Config, load, schema, validate
from exporter.config.document import Document
from exporter.config.values import FormatName, parse_address
from exporter.status.wording import listed

Callback = Callable[..., None]

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
listen_option = click.option(
    "--listen",
    type=parse_address,
    metavar="HOST:PORT",
    help="Where to serve.",
    show_default=str(schema.DEFAULT_LISTEN),
)


@dataclass(frozen=True)
class StreamFlags:
    file: Path | None
    bootstrap: str | None
    topic: str | None
    groups: tuple[str, ...]
    format: str | None

    def load(self) -> Config:
        """Returns the file's configuration, or one made from the flags. Raises ConfigError."""
        if self.file:
            if self.bootstrap or self.topic or self.groups or self.format:
                raise click.UsageError("Give either --config or the flags for one stream.")
            return load(self.file)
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
        return validate(document, Config)


def stream_options(command: Callback) -> Callback:
    """Adds --config and the flags for one stream, and passes the command `flags`."""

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


def kafka_only(config: Config) -> Config:
    """Leaves out the GoldenGate data streams, and says so. Raises CliError if none is left."""
    skipped = [stream.name for stream in config.streams if stream.url]
    if not skipped:
        return config
    note = f"Skipping {listed(skipped)}: this examines Kafka, not GoldenGate Data Streams."
    if len(skipped) == len(config.streams):
        raise CliError(f"{note} Use `tlsync status` on a running sidecar.")
    click.echo(note, err=True)
    return config.model_copy(update={"streams": [s for s in config.streams if not s.url]})


def stop_event() -> threading.Event:
    """Installs handlers for SIGTERM and Ctrl-C, and returns the event that they set."""
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    return stopping
