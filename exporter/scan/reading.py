"""Runs the sidecar's own sources and ledgers until they have judged all that a topic held."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event as Signal
from typing import ClassVar, NamedTuple

from exporter.config import Config, ReceiverConfig, StreamConfig
from exporter.engine import Engine
from exporter.ledger.picture.views import Snapshot, StreamView
from exporter.ledger.stream import StreamLedger
from exporter.store import Store
from exporter.watching import Watching
from exporter.wiring import Wiring
from tlsync import NOTHING

READER = ""  # The receiver that stands at the log start. No configured one can have this name.
POLL_INTERVAL = 0.2

Progress = Callable[[str, int, int], None]  # The stream, offsets read, and offsets in all.


class ScanError(Exception):
    """Says why a topic could not be read to its end."""


class Scanned(NamedTuple):
    view: StreamView
    unjudged: dict[str, int]  # By origin: the ledger could not hold its chain up to here.


def read_topics(config: Config, progress: Progress, stopping: Signal) -> list[Scanned]:
    """Raises ConfigError or Unfinished."""
    return [_read(config, stream, progress, stopping) for stream in config.streams]


def _read(config: Config, stream: StreamConfig, progress: Progress, stopping: Signal) -> Scanned:
    with running(_reading_only(config, stream)) as engine:
        finish = _Finish()
        furthest, moved_at = 0, time.monotonic()
        while not stopping.wait(POLL_INTERVAL / 2):
            is_done = engine.ask(stream.name, finish.is_reached).result()
            view = _usable(engine.snapshot)
            read = sum(each.received - each.start for each in view.partitions)
            if view.partitions:
                progress(stream.name, read, read + (view.tail_lag or 0))
            if is_done:
                return Scanned(view, engine.ask(stream.name, _unjudged).result())
            if read != furthest:
                furthest, moved_at = read, time.monotonic()
            # The ledger itself may wait `stale_after` for a group's commits.
            if time.monotonic() - moved_at > max(config.stale_after, finish.grace) + 10:
                raise ScanError(_why_stuck(view))
    raise ScanError("The scan was interrupted.")


class _Finish:
    """A link is judged only on readings that began after it was seen, so the log's end is
    reached twice: once to see every link, and once more to judge them."""

    def __init__(self) -> None:
        self.grace = 0.0
        self._seen_at: float | None = None

    def is_reached(self, ledger: StreamLedger) -> bool:
        now, settled_at = time.time(), ledger.topic.settled_at
        if not settled_at:
            return False
        self._seen_at = self._seen_at or now
        for receiver in ledger.receivers.values():
            is_trailing = any(footing.lacking for footing in receiver.state.footings.values())
            if is_trailing or receiver.awaits_checkpoint(self._seen_at, now):
                self.grace = receiver.settings.grace
                if settled_at < self._seen_at + self.grace + 5 * POLL_INTERVAL:
                    return False
        return settled_at >= self._seen_at


def _unjudged(ledger: StreamLedger) -> dict[str, int]:
    """Of a chain that breaks too often, the oldest part is dropped, and looks like a late start."""
    return {
        origin: chain.murk[0].high
        for origin, chain in ledger.topic.chains.items()
        if chain.murk and chain.murk[0].low == NOTHING
    }


def _usable(snapshot: Snapshot) -> StreamView:
    (view,) = snapshot.streams
    if trouble := snapshot.storage_problem or snapshot.fault or view.failure:
        raise ScanError(trouble)
    if view.problem and view.last_poll_at is None:
        raise ScanError(view.problem.message)
    return view


def _why_stuck(view: StreamView) -> str:
    why = view.problem.message if view.problem else view.receivers[0].detail
    return f"The topic {view.topic} cannot be read to its end. {why}"


class _WholeStream(StreamConfig):
    read_all: ClassVar[bool] = True


def _reading_only(config: Config, stream: StreamConfig) -> Config:
    """Takes over only the settings that read, so that no brake or report can come of a scan."""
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


@contextmanager
def running(config: Config) -> Iterator[Engine]:
    """An engine whose state is thrown away."""
    wiring = Wiring(config)
    with (
        TemporaryDirectory(prefix="tlsync-") as folder,
        Watching(config, wiring, Store(Path(folder, "state.db"))) as watching,
    ):
        yield watching.engine
