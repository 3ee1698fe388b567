"""A data stream's workers: its socket, its REST poller, and a poller for each saved position."""

from collections.abc import Callable, Iterator
from functools import partial

from exporter.config import Config, ConfigError, PositionConfig, StreamConfig
from exporter.features.datastreams.commands import RecordPosition
from exporter.features.datastreams.endpoint import SocketEndpoint
from exporter.features.datastreams.position_readers import PositionFile, PositionSql
from exporter.features.datastreams.rest import poll_service
from exporter.formats.goldengate import goldengate_decoder
from exporter.model.events import Problem
from exporter.workers import StreamClient, Task

_ReadPosition = Callable[[], int | Problem]


def endpoint_of(stream: StreamConfig) -> SocketEndpoint | None:
    return SocketEndpoint(stream.url.get_secret_value(), stream.socket) if stream.url else None


def socket_tasks(config: Config) -> Iterator[Task]:
    interval = config.poll_interval
    for index, stream in enumerate(config.streams):
        if (endpoint := endpoint_of(stream)) is None:
            continue
        try:
            endpoint.login()
        except ValueError as error:
            raise ConfigError(f"streams[{index}].socket: {error}") from None
        task = partial(Task.of_stream, stream.name)
        name, settings = stream.name, (stream.url, stream.socket, stream.goldengate, interval)
        yield task(f"socket {name}", settings, partial(_listen, stream, endpoint, interval))
        if stream.socket.rest:
            yield task(f"rest {name}", settings, partial(poll_service, endpoint))
        for number, receiver in enumerate(stream.receivers):
            if position := receiver.position:
                read = _reader(position, f"streams[{index}].receivers[{number}].position")
                run = partial(_poll_position, read, receiver.name, interval)
                yield task(f"position {name}\t{receiver.name}", (position, interval), run)


def _reader(position: PositionConfig, key: str) -> _ReadPosition:
    if position.file:
        return PositionFile(position.file, position.field).read_hash
    assert position.sql and position.query, "the schema requires them without a file"
    try:
        return PositionSql(position.sql, position.query).read_hash
    except ValueError as error:
        raise ConfigError(f"{key}.sql: {error}") from None


def _listen(
    stream: StreamConfig, endpoint: SocketEndpoint, interval: float, client: StreamClient
) -> None:
    from exporter.features.datastreams.socket import SocketReader  # It alone needs websockets.

    SocketReader(endpoint, goldengate_decoder(stream.goldengate), client, interval).run()


def _poll_position(
    read: _ReadPosition, receiver: str, interval: float, client: StreamClient
) -> None:
    for began, answer in client.poll(read, interval):
        client.execute(RecordPosition(receiver, answer, began))
