"""A driver for each brake."""

from collections.abc import Iterator
from functools import partial
from threading import Event as Signal

from exporter.brakes import BRAKES, Brake, Target
from exporter.brakes.driver import Driver
from exporter.config import Config, ConfigError
from exporter.crew import Task
from exporter.engine import Engine


def tasks(config: Config) -> Iterator[Task]:
    for index, stream in enumerate(config.streams):
        target = Target(stream.topic, config.kafka_for(stream))
        for number, receiver in enumerate(stream.receivers):
            for place, (name, each) in enumerate(receiver.named_brakes.items()):
                try:
                    brake = BRAKES[each.kind](getattr(each, each.kind), target)
                except ValueError as error:
                    key = f"streams[{index}].receivers[{number}].brakes[{place}].{each.kind}"
                    raise ConfigError(f"{key}: {error}") from None
                run = partial(_drive, stream.name, receiver.name, name, brake)
                yield Task(f"brake {stream.name}\t{receiver.name}\t{name}", (each, target), run)


def _drive(
    stream: str, receiver: str, name: str, brake: Brake, engine: Engine, stopping: Signal
) -> None:
    Driver(engine, stream, receiver, name, brake).run(stopping)
