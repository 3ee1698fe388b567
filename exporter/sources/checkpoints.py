"""Polls each database that says how far a receiver or a sender has come."""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from exporter.backoff import Backoff
from exporter.config import Config, ConfigError, DatabaseConfig, StreamConfig
from exporter.formats import FORMATS
from exporter.model.events import Checkpoint, Problem
from exporter.sources.sql import SqlCheckpoint
from exporter.workers import EngineClient, StreamClient, Task

_T = TypeVar("_T")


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
            run = partial(_poll, reader, stream.name, receiver, interval)
            yield Task(f"checkpoint {stream.name}\t{receiver or ''}", (database, interval), run)


def read_repeatedly(
    read: Callable[[], _T | Problem], interval: float, client: StreamClient
) -> Iterator[tuple[float, _T | Problem]]:
    """Yield each answer with the time that its reading began, and back off after a problem."""
    backoff = Backoff(first=interval, cap=max(interval, 10))
    while not client.stopping.is_set():
        began, answer = client.now(), read()
        yield began, answer
        if isinstance(answer, Problem):
            client.stopping.wait(backoff.next())
        else:
            backoff.reset()
            client.stopping.wait(interval)


def _databases(stream: StreamConfig) -> Iterator[tuple[str, str | None, DatabaseConfig]]:
    if stream.sender:
        yield "sender", None, stream.sender
    for number, receiver in enumerate(stream.receivers):
        if receiver.checkpoint:
            yield f"receivers[{number}].checkpoint", receiver.name, receiver.checkpoint


def _poll(
    reader: SqlCheckpoint,
    stream: str,
    receiver: str | None,
    interval: float,
    engine: EngineClient,
    stopping: threading.Event,
) -> None:
    client = StreamClient(engine, stream, stopping)
    for began, answer in read_repeatedly(reader.read, interval, client):
        if isinstance(answer, Problem):
            client.submit(Checkpoint(receiver, began, client.now(), problem=answer))
        else:
            client.submit(
                Checkpoint(receiver, began, client.now(), answer, partial=receiver is None)
            )
