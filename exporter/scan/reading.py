"""Runs the sidecar's own sources and ledger until they have judged all that a topic held."""

import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar, NamedTuple

from exporter.config import Config, ReceiverConfig, StreamConfig
from exporter.core.snapshot import LedgerSnapshot
from exporter.runtime.runtime import Runtime
from exporter.runtime.wiring import Wiring
from exporter.status.views import Status, StreamView

READER = ""  # An added receiver that stands at the log start. No configured one has this name.
POLL_INTERVAL = 0.2

ShowProgress = Callable[[str, int, int], None]  # The stream, offsets read, and offsets in all.


class ScanError(Exception):
    """Says why a topic could not be read to its end."""


class Scanned(NamedTuple):
    view: StreamView
    unjudged: dict[str, int]  # By origin: its revisions up to here could not be judged.


def read_topics(config: Config, show: ShowProgress, stopping: threading.Event) -> list[Scanned]:
    """Block until each topic is read. Raises ConfigError or ScanError."""
    return [_read(_reading_only(config, stream), show, stopping) for stream in config.streams]


def _read(config: Config, show: ShowProgress, stopping: threading.Event) -> Scanned:
    wiring, (stream,) = Wiring(config), config.streams
    with (
        TemporaryDirectory(prefix="tlsync-") as folder,
        Runtime(wiring, Path(folder, "state.db")) as runtime,
    ):
        first_read_at, last_read, moved_at = 0.0, 0, time.monotonic()
        while not stopping.wait(POLL_INTERVAL / 2):
            snapshot = runtime.engine.snapshot
            view, ledger = _usable(snapshot.status), snapshot.ledgers[stream.name]
            read = sum(each.received - each.start for each in view.partitions)
            if view.partitions:
                show(stream.name, read, read + (view.tail_lag or 0))
            # A link is judged only after a poll that began once it was read. So the log end must
            # be reached twice: once to read every link, and once more to judge them.
            if ledger.caught_up_at and not first_read_at:
                first_read_at = snapshot.at
            grace = _checkpoint_grace(ledger, first_read_at)
            if first_read_at and ledger.caught_up_at >= first_read_at + grace:
                chains = ledger.chains.values()
                unjudged = {c.origin: c.unobserved_through for c in chains}
                return Scanned(view, {o: each for o, each in unjudged.items() if each is not None})
            if read != last_read:
                last_read, moved_at = read, time.monotonic()
            # The ledger itself may wait `stale_after` for a group's commits.
            if time.monotonic() - moved_at > max(config.stale_after, grace) + 10:
                raise ScanError(_why_stuck(view))
    raise ScanError("The scan was interrupted.")


def _checkpoint_grace(ledger: LedgerSnapshot, since: float) -> float:
    """How long to wait for checkpoints that trail their commits, or were not read since then."""
    graces = [0.0]
    for receiver in ledger.receivers.values():
        is_lagging = any(origin.is_checkpoint_lagging for origin in receiver.origins.values())
        is_expected = receiver.settings.has_checkpoint and not receiver.checkpoint_problem
        if is_lagging or (is_expected and receiver.checkpoint_reconciled_at < since):
            graces.append(receiver.settings.grace + 5 * POLL_INTERVAL)
    return max(graces)


def _usable(status: Status) -> StreamView:
    (view,) = status.streams
    if trouble := status.storage_problem or status.fault or view.failure:
        raise ScanError(trouble)
    if status.warnings:  # A feature has failed, so its counts would be too low.
        raise ScanError(status.warnings[0])
    if view.problem and view.last_poll_at is None:
        raise ScanError(view.problem.message)
    return view


def _why_stuck(view: StreamView) -> str:
    why = view.problem.message if view.problem else view.receivers[0].detail
    return f"The topic {view.topic} cannot be read to its end. {why}"


class _WholeStream(StreamConfig):
    read_all: ClassVar[bool] = True


def _reading_only(config: Config, stream: StreamConfig) -> Config:
    """Copy only the settings that read, so that a scan can never set off a brake."""
    receivers = [
        ReceiverConfig.model_construct(
            name=each.name,
            group=each.group,
            checks_order=each.checks_order,
            checkpoint=each.checkpoint,
        )
        for each in stream.receivers
    ]
    changes = {
        "receivers": [ReceiverConfig.model_construct(name=READER, group=""), *receivers],
        "count_operations": False,
        "journal_limit": sys.maxsize,
    }
    return Config.model_construct(
        kafka=config.kafka,
        poll_interval=POLL_INTERVAL,
        stale_after=config.stale_after,
        streams=[_WholeStream.model_construct(**dict(stream)).model_copy(update=changes)],
    )
