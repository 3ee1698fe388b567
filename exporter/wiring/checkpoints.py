"""A poller for each database that says how far a receiver or a sender has come."""

from collections.abc import Iterator
from functools import partial
from threading import Event as Signal

from exporter.config import Config, ConfigError, DatabaseConfig, StreamConfig
from exporter.crew import Task
from exporter.engine import Engine
from exporter.formats import FORMATS
from exporter.sources.checkpoints import Source, poll


def tasks(config: Config) -> Iterator[Task]:
    interval = config.poll_interval
    for index, stream in enumerate(config.streams):
        for key, receiver, database in _databases(stream):
            try:
                source = _source(stream, database)
            except ValueError as error:
                raise ConfigError(f"streams[{index}].{key}.sql: {error}") from None
            run = partial(_poll, source, stream.name, receiver, interval)
            yield Task(f"checkpoint {stream.name}\t{receiver or ''}", (database, interval), run)


def _databases(stream: StreamConfig) -> Iterator[tuple[str, str | None, DatabaseConfig]]:
    if stream.sender:
        yield "sender", None, stream.sender
    for number, receiver in enumerate(stream.receivers):
        if receiver.checkpoint:
            yield f"receivers[{number}].checkpoint", receiver.name, receiver.checkpoint


def _source(stream: StreamConfig, database: DatabaseConfig) -> Source:
    from exporter.sources.sql import SqlCheckpoint  # SQLAlchemy takes 20 MiB.

    if not FORMATS[stream.format](stream).chained:
        raise ValueError(f"cannot be used, as {stream.format} has no revisions")
    return SqlCheckpoint(database)


def _poll(
    source: Source,
    stream: str,
    receiver: str | None,
    interval: float,
    engine: Engine,
    stopping: Signal,
) -> None:
    poll(source, receiver, interval, partial(engine.tell, stream, unless=stopping), stopping)
