"""Polls each database that says how far a receiver or a sender has come."""

from collections.abc import Iterator
from functools import partial

from exporter.config import Config, ConfigError, DatabaseConfig, StreamConfig
from exporter.formats import FORMATS
from exporter.model.events import Checkpoint, Problem
from exporter.sources.sql import SqlCheckpoint
from exporter.workers import StreamClient, Task


def checkpoint_tasks(config: Config) -> Iterator[Task]:
    """Raises ConfigError."""
    interval = config.poll_interval
    for index, stream in enumerate(config.streams):
        for key, receiver, database in _databases(stream):
            try:
                if not FORMATS[stream.format].chained:
                    raise ValueError(f"cannot be used, as {stream.format} has no revisions")
                reader = SqlCheckpoint(database)
            except ValueError as error:
                raise ConfigError(f"streams[{index}].{key}.sql: {error}") from None
            run = partial(_poll, reader, receiver, interval)
            name = f"checkpoint {stream.name}\t{receiver or ''}"
            yield Task.of_stream(stream.name, name, (database, interval), run)


def _databases(stream: StreamConfig) -> Iterator[tuple[str, str | None, DatabaseConfig]]:
    if stream.sender:
        yield "sender", None, stream.sender
    for number, receiver in enumerate(stream.receivers):
        if receiver.checkpoint:
            yield f"receivers[{number}].checkpoint", receiver.name, receiver.checkpoint


def _poll(
    reader: SqlCheckpoint, receiver: str | None, interval: float, client: StreamClient
) -> None:
    for began, answer in client.poll(reader.read, interval):
        if isinstance(answer, Problem):
            event = Checkpoint(receiver, began, client.now(), problem=answer)
        else:
            event = Checkpoint(receiver, began, client.now(), answer, partial=receiver is None)
        client.submit(event)
