"""Runs each repair that the engine has started, in a thread of its own."""

import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial

import structlog

from exporter.config import Config, ConfigError, StreamConfig
from exporter.features.repair.errors import Interrupted
from exporter.features.repair.procedure import Procedure
from exporter.features.repair.progress import RepairProgress
from exporter.features.repair.resources import RepairResources
from exporter.features.repair.state import Outcome, ReadRepair
from exporter.features.repair.views import running_id_in
from exporter.formats import FORMATS
from exporter.model.commands import StateInUse
from exporter.workers import EngineClient, StreamClient, Task

_INTERRUPTIONS = (Interrupted, CancelledError, StateInUse)  # The repair goes on later.

log = structlog.get_logger()


def can_repair(stream: StreamConfig) -> bool:
    """It takes revisions or a vault. `tlsync scan`, which reads all, changes nothing."""
    has_means = FORMATS[stream.format].chained or stream.vault is not None
    return has_means and not stream.read_all


def repair_tasks(config: Config) -> Iterator[Task]:
    """Raises ConfigError. Discovery's changes must not interrupt a configured stream's repair."""
    for stream in config.streams:
        _check_settings(stream)
    for is_discovered in (False, True):
        streams = (each for each in config.streams if each.discovered == is_discovered)
        if resources := {
            each.name: RepairResources(config, each) for each in streams if can_repair(each)
        }:
            settings = [each.settings for each in resources.values()]
            yield Task(f"repairs {is_discovered:d}", settings, partial(_watch, resources))


def run_repair(client: StreamClient, resources: RepairResources) -> None:
    with suppress(*_INTERRUPTIONS):
        if (run := client.execute(ReadRepair())) is None or run.outcome:
            return
        progress = RepairProgress(client, run)
        try:
            Procedure(progress, resources).run()
        except _INTERRUPTIONS:
            raise
        except Exception as error:
            log.exception("repair crashed", stream=client.stream)
            message = f"It failed unexpectedly ({type(error).__name__}): report this, with the log."
            progress.save(outcome=Outcome.FAILED, message=message)


def _check_settings(stream: StreamConfig) -> None:
    if FORMATS[stream.format].chained:
        return
    why = f"the format {stream.format} has no revisions"
    if stream.repair.resend:
        raise ConfigError(f"repair.resend of {stream.name}: cannot be used, as {why}")
    if stream.repair.automatic and stream.vault is None:
        raise ConfigError(f"repair.automatic of {stream.name}: needs a vault, as {why}")


def _watch(
    resources: dict[str, RepairResources], engine: EngineClient, stopping: threading.Event
) -> None:
    threads: dict[str, threading.Thread] = {}
    while not stopping.is_set():
        snapshot = engine.snapshot
        may_repair = snapshot.status.state_loaded and engine.lease.may_resume
        for view in snapshot.status.streams if may_repair else ():
            name = view.name
            if name not in resources or (name in threads and threads[name].is_alive()):
                continue
            engine.lease.replaying.discard(name)  # No other replica has led since it was added.
            if running_id_in(view) is not None:
                run = partial(run_repair, StreamClient(engine, name, stopping), resources[name])
                threads[name] = threading.Thread(target=run, name=f"repair {name}", daemon=True)
                threads[name].start()
        engine.wait_for_snapshot(snapshot)
    for thread in threads.values():  # Its successor must not write at the same time.
        thread.join()
