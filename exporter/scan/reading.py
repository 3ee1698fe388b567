"""Runs the sidecar's own sources and ledger until they have judged all that a topic held."""

import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar, NamedTuple

from exporter.config import Config, ReceiverConfig, StreamConfig
from exporter.core.log.journal import PartitionLog
from exporter.core.snapshot import LedgerSnapshot, ReceiverSnapshot
from exporter.model.gaps import Finding
from exporter.runtime.runtime import Runtime
from exporter.runtime.wiring import Wiring
from exporter.status.views import Status, StreamView

READER = ""  # An added receiver that stands at the log start. No configured one has this name.
POLL_INTERVAL = 0.2
TRANSACTION_WAIT = 5  # Seconds. One that is merely in flight has ended by then.
ANSWER_WAIT = 10  # Seconds that a source gets, beyond the wait that its settings ask for.

ShowProgress = Callable[[str, int, int], None]  # The stream, offsets read, and offsets in all.


class ScanError(Exception):
    """Says why a topic could not be read to its end."""


class Scanned(NamedTuple):
    view: StreamView
    ledger: LedgerSnapshot
    read_at: float  # What had been read by then is judged.
    as_read: LedgerSnapshot  # Of that time.
    has_sender: bool


def read_topics(config: Config, show: ShowProgress, stopping: threading.Event) -> list[Scanned]:
    """Block until each topic is read. Raises ConfigError or ScanError."""
    return [_read(_reading_only(config, stream), show, stopping) for stream in config.streams]


def _read(config: Config, show: ShowProgress, stopping: threading.Event) -> Scanned:
    wiring, (stream,) = Wiring(config), config.streams
    with (
        TemporaryDirectory(prefix="tlsync-") as folder,
        Runtime(wiring, Path(folder, "state.db")) as runtime,
    ):
        scan = _Scan(runtime, stream.name, show, stopping)
        scan.wait_for_tail(since=0)
        scan.wait(lambda ledger: not hidden_by_transaction(ledger), TRANSACTION_WAIT)
        if stream.sender:
            has_answered = partial(_has_sender_answered, since=scan.at)
            # Older checkpoints may have to wait out their grace before a new one is kept.
            scan.wait(has_answered, 2 * stream.sender.grace + ANSWER_WAIT)
        # A link is judged only after a poll that began once it was read. So the log end must be
        # reached twice: once to read every link, and once more to judge them.
        read_at, as_read = scan.at, scan.ledger
        scan.wait_for_tail(since=read_at)
        scan.wait(
            lambda ledger: not _checkpoint_grace(ledger, read_at),
            _checkpoint_grace(scan.ledger, read_at),
        )
        scan.wait(
            lambda ledger: not _awaits_verdict(ledger, read_at),
            scan.ledger.settings.late_after + ANSWER_WAIT,
        )
        return Scanned(scan.view, scan.ledger, read_at, as_read, stream.sender is not None)


class _Scan:
    """Follows one stream's snapshots. Each wait blocks, and may raise ScanError."""

    def __init__(
        self, runtime: Runtime, stream: str, show: ShowProgress, stopping: threading.Event
    ) -> None:
        self._runtime, self._stream, self._show, self._stopping = runtime, stream, show, stopping
        self._read, self._moved_at = 0, time.monotonic()
        self._refresh()

    def wait_for_tail(self, since: float) -> None:
        # The ledger itself may wait `stale_after` for a group's commits.
        self._moved_at, limit = time.monotonic(), self.ledger.settings.stale_after + ANSWER_WAIT
        while self.ledger.caught_up_at <= since:
            if time.monotonic() - self._moved_at > limit:
                raise ScanError(_why_stuck(self.view))
            self._refresh()

    def wait(self, is_done: Callable[[LedgerSnapshot], bool], seconds: float) -> None:
        """Give up once the tail has read all that was sent within that time."""
        until = self.at + seconds
        while not is_done(self.ledger) and self.ledger.caught_up_at < until:
            self.wait_for_tail(since=self.ledger.caught_up_at)

    def _refresh(self) -> None:
        if self._stopping.wait(POLL_INTERVAL / 2):
            raise ScanError("The scan was interrupted.")
        snapshot = self._runtime.engine.snapshot
        self.at, self.view = snapshot.at, _usable(snapshot.status)
        self.ledger = snapshot.ledgers[self._stream]
        read = sum(each.received - each.start for each in self.view.partitions)
        if self.view.partitions:
            self._show(self._stream, read, read + (self.view.tail_lag or 0))
        if read != self._read:
            self._read, self._moved_at = read, time.monotonic()


def hidden_by_transaction(ledger: LedgerSnapshot) -> dict[int, PartitionLog]:
    """The partitions on which a transaction still hides records that were there at the start."""
    return {p: log for p, log in sorted(ledger.logs.items()) if not log.to_high_watermark.at}


def undecided(receiver: ReceiverSnapshot, read_at: float) -> list[Finding]:
    """Its holes that could still be refuted, but for those in records that came later."""
    return [each for each in receiver.findings if each.pending and each.hole.noticed_at <= read_at]


def _awaits_verdict(ledger: LedgerSnapshot, read_at: float) -> bool:
    """Waiting decides nothing while a transaction hangs, or a receiver's database is away."""
    return not hidden_by_transaction(ledger) and any(
        undecided(each, read_at)
        for each in ledger.receivers.values()
        if not each.checkpoint_problem
    )


def _has_sender_answered(ledger: LedgerSnapshot, since: float) -> bool:
    """Its checkpoint counts only after its grace, and once no transaction hides what it sent.

    One that was read before the records may be of a counter that has restarted since.
    """
    is_hopeless = bool(ledger.sender_problem or hidden_by_transaction(ledger))
    return is_hopeless or ledger.sender_read_at > since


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
            idempotent=each.idempotent,
            auto_offset_reset=each.auto_offset_reset,
            checkpoint=each.checkpoint,
            stall_after=sys.maxsize,  # In a long scan, `stalled` would hide why it is `unknown`.
        )
        for each in stream.receivers
    ]
    changes = {
        "receivers": [ReceiverConfig.model_construct(name=READER, group=""), *receivers],
        "count_operations": False,
        "debezium": stream.debezium.model_copy(update={"transaction_topic": None}),
        "journal_limit": sys.maxsize,
    }
    return Config.model_construct(
        kafka=config.kafka,
        poll_interval=POLL_INTERVAL,
        stale_after=config.stale_after,
        streams=[_WholeStream.model_construct(**dict(stream)).model_copy(update=changes)],
    )
