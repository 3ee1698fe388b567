"""For each data stream: its ledger, its socket, its REST poller, and its receivers' positions."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, wait
from dataclasses import dataclass
from functools import partial
from threading import Event as Signal
from typing import TypeVar

from exporter.backoff import Backoff
from exporter.config import (
    DEFAULT_GRACE,
    Config,
    ConfigError,
    DatabaseConfig,
    PositionConfig,
    ReceiverConfig,
    StreamConfig,
)
from exporter.crew import Task
from exporter.engine import Engine
from exporter.features.datastreams import rest
from exporter.features.datastreams.endpoint import Endpoint
from exporter.features.datastreams.position_file import PositionFile
from exporter.formats.goldengate import goldengate_decoder
from exporter.ledger.datastreams.socket_state import SocketSettings
from exporter.ledger.datastreams.sockets import note_position
from exporter.ledger.events import Batch, Problem, TailPlan
from exporter.ledger.settings import ReceiverSettings, StreamSettings
from exporter.ledger.stream import StreamLedger
from exporter.wiring.jobs import completeness_settings

_T = TypeVar("_T")
_Read = Callable[[], int | Problem]


def ledgers(config: Config) -> Iterator[StreamSettings]:
    for _, stream, endpoint in _streams(config):
        polled = tuple(each.name for each in stream.receivers if each.position)
        socket = stream.socket
        yield StreamSettings(
            name=stream.name,
            topic=endpoint.address,
            format=stream.format,
            chained=False,
            receivers=tuple(map(_receiver_settings, stream.receivers)),
            stale_after=config.stale_after,
            journal_limit=stream.journal_limit,
            completeness=completeness_settings(config, stream),
            socket=SocketSettings(endpoint.name, socket.silent_after, socket.rest, polled),
        )


def tasks(config: Config) -> Iterator[Task]:
    interval = config.poll_interval
    for index, stream, endpoint in _streams(config):
        name, made_from = stream.name, (stream.url, stream.socket, stream.goldengate, interval)
        try:
            endpoint.login()
        except ValueError as error:
            raise ConfigError(f"streams[{index}].socket: {error}") from None
        yield Task(f"socket {name}", made_from, partial(_listen, stream, endpoint, interval))
        if stream.socket.rest:
            yield Task(f"rest {name}", made_from, partial(_describe, name, endpoint))
        for number, receiver in enumerate(stream.receivers):
            if position := receiver.position:
                read = _reader(position, f"streams[{index}].receivers[{number}].position")
                run = partial(_poll, read, name, receiver.name, interval)
                yield Task(f"position {name}\t{receiver.name}", (position, interval), run)


def _streams(config: Config) -> Iterator[tuple[int, StreamConfig, Endpoint]]:
    for index, stream in enumerate(config.streams):
        if stream.url:
            yield index, stream, Endpoint(stream.url.get_secret_value(), stream.socket)


def _receiver_settings(receiver: ReceiverConfig) -> ReceiverSettings:
    return ReceiverSettings(
        name=receiver.name,
        checks_order=False,
        grace=receiver.position.grace if receiver.position else DEFAULT_GRACE,
        max_age=receiver.max_age,
        stall_after=receiver.stall_after,
        brakes=tuple(receiver.named_brakes),
        quiet=receiver.quiet,
    )


def _reader(position: PositionConfig, key: str) -> _Read:
    if position.file:
        return PositionFile(position.file, position.field).mark
    from exporter.features.datastreams.position_sql import PositionSql  # SQLAlchemy takes 20 MiB.

    try:
        return PositionSql(
            DatabaseConfig.model_validate(position.model_dump(include={"sql", "query"}))
        ).mark
    except ValueError as error:
        raise ConfigError(f"{key}.sql: {error}") from None


@dataclass(frozen=True)
class _Link:
    engine: Engine
    stream: str
    stopping: Signal

    def tell(self, batch: Batch) -> None:
        self.engine.tell(self.stream, batch, unless=self.stopping)

    def ask(self, command: Callable[[StreamLedger], _T]) -> _T:
        def unless_dismissed(ledger: StreamLedger) -> _T:
            if self.stopping.is_set():  # The ledger may be that of another configuration.
                raise CancelledError
            return command(ledger)

        answer = self.engine.ask(self.stream, unless_dismissed)
        while not answer.done() and not self.stopping.is_set():
            wait([answer], timeout=0.25)
        return answer.result(timeout=0)

    def plan(self) -> TailPlan | None:
        return self.engine.plan(self.stream)

    def orders(self) -> int:
        views = (each.socket for each in self.engine.snapshot.streams if each.name == self.stream)
        return next((view.orders for view in views if view), 0)


def _listen(
    stream: StreamConfig, endpoint: Endpoint, interval: float, engine: Engine, stopping: Signal
) -> None:
    from exporter.features.datastreams.socket import Listener  # It alone needs websockets.

    link = _Link(engine, stream.name, stopping)
    decoder = goldengate_decoder(stream.goldengate)
    Listener(stream.name, endpoint, decoder, link, interval).run(stopping)


def _describe(stream: str, endpoint: Endpoint, engine: Engine, stopping: Signal) -> None:
    rest.follow(endpoint, _Link(engine, stream, stopping), stopping)


def _poll(
    read: _Read, stream: str, receiver: str, interval: float, engine: Engine, stopping: Signal
) -> None:
    link, backoff = _Link(engine, stream, stopping), Backoff(interval, cap=max(interval, 10))
    while not stopping.is_set():
        began, mark = time.time(), read()
        link.ask(partial(note_position, receiver=receiver, mark=mark, now=began))
        if not isinstance(mark, Problem):
            backoff.reset()
        stopping.wait(backoff.next() if isinstance(mark, Problem) else interval)
