"""The settings of watermarks and merges, and the workers that ask about loads and runs."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from threading import Event as Signal

from exporter.config import (
    Config,
    ConfigError,
    DatabaseConfig,
    DataWorks,
    FullLoadConfig,
    JobConfig,
    StreamConfig,
)
from exporter.crew import Task
from exporter.engine import Engine
from exporter.ledger.completeness.orders import note_queried_loads
from exporter.ledger.completeness.settings import CompletenessSettings, JobSettings, LoadSettings
from exporter.sources.checkpoints import Source

SDK = "alibabacloud_dataworks_public20240518"


def completeness_settings(config: Config, stream: StreamConfig) -> CompletenessSettings:
    budget = config.dataworks.calls_per_day if config.dataworks else None
    loads = {
        each.name: LoadSettings(tuple(load.tables), has_query=load.sql is not None)
        for each in stream.receivers
        if (load := each.full_load)
    }
    jobs = {
        job.name: JobSettings(
            job.name,
            job.receiver,
            job.zone,
            job.deadline,
            job.slow_after,
            job.since,
            budget if job.dataworks else None,
        )
        for job in config.jobs
        if job.stream == stream.name
    }
    return CompletenessSettings(stream.watermark.disorder, stream.watermark.idle_after, loads, jobs)


def tasks(config: Config) -> Iterator[Task]:
    for index, stream in enumerate(config.streams):
        for number, receiver in enumerate(stream.receivers):
            load = receiver.full_load
            if load and (source := _query(load, f"streams[{index}].receivers[{number}]")):
                run = partial(_poll_loads, source, stream.name, receiver.name, load.interval)
                yield Task(f"full load {stream.name}\t{receiver.name}", load, run)
    if config.dataworks and (jobs := [job for job in config.jobs if job.dataworks]):
        if not find_spec(SDK):
            raise ConfigError("dataworks: needs its SDK: install the extra, tlsync[dataworks]")
        yield Task("dataworks", (config.dataworks, jobs), partial(_ask, config.dataworks, jobs))


def _query(load: FullLoadConfig, place: str) -> Source | None:
    if load.sql is None:
        return None
    from exporter.features.watermarks.load_query import LoadQuery  # SQLAlchemy takes 20 MiB.

    try:
        return LoadQuery(DatabaseConfig(sql=load.sql, query=load.query))
    except ValueError as error:
        raise ConfigError(f"{place}.full_load.sql: {error}") from None


def _poll_loads(
    source: Source, stream: str, name: str, interval: float, engine: Engine, stopping: Signal
) -> None:
    while not stopping.is_set():
        note = partial(note_queried_loads, name=name, answer=source.read())
        if not stopping.is_set():
            engine.ask(stream, note).result()
        stopping.wait(interval)


def _ask(account: DataWorks, jobs: list[JobConfig], engine: Engine, stopping: Signal) -> None:
    from exporter.jobs.asking import Asking  # The SDK is an extra, and slow to import.

    Asking(account, jobs, engine, stopping).run()
