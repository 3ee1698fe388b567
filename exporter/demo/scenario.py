"""Starts the demo, and plays two losses in turn: one that heals itself, and one that cannot."""

import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import TypeVar

import tlsync
from exporter import config
from exporter.config.document import Document
from exporter.config.values import Address
from exporter.core.control.stops import Enforcement
from exporter.demo.pipeline import GROUP, ORIGIN, TOPIC, DemoBroker, DemoReceiver, DemoSender
from exporter.features.repair.state import Outcome
from exporter.features.repair.views import REPAIRS, RepairRunView
from exporter.features.vault.views import VAULT
from exporter.runtime.sidecar import Sidecar
from exporter.status.views import ReceiverView, StreamView
from exporter.status.wording import counted, listed

STREAM, RECEIVER = "orders", "crm"

_SCOPES = {"demo-receiver": "report", "demo-operator": "operate"}
# The broker keeps 5 MiB. With its last changeset, the import is a little more than that.
IMPORT_CHANGESETS, IMPORT_BYTES, LAST_PADDING = 25, 4_800_000, 800_000
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}

# Time is counted in ticks of one changeset each. So no --pace and no pause of the process can
# make the receiver's backlog outgrow the broker's partition, or time a stage out.
TICK = 0.125
TICKS_PER_SECOND = round(1 / TICK)
MAX_WAIT_TICKS = 480

# Long enough to find each stage on the monitor page.
FIRST_HEALTHY_SECONDS, HEALTHY_SECONDS = 7, 30
STOPPED_SECONDS, STAGE_SECONDS = 15, 4

_T = TypeVar("_T")

ShowStage = Callable[[str, str], None]  # A stage, and what happens in it.


@dataclass(frozen=True)
class DemoStack:
    url: str
    broker: DemoBroker
    sidecar: Sidecar
    sender: DemoSender
    receiver: DemoReceiver


@contextmanager
def start_stack(listen: Address) -> Iterator[DemoStack]:
    """Raises ConfigError if the sidecar cannot listen on the address."""
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="tlsync-demo-")))
        tokens = {name: secrets.token_urlsafe() for name in _SCOPES}
        for name, token in tokens.items():
            (folder / name).write_text(token)
        broker = cleanup.enter_context(closing(DemoBroker()))
        broker.move_group(0)
        sidecar = cleanup.enter_context(Sidecar(_config(listen, folder, broker)))
        url = _connectable(sidecar.url)
        receiver = DemoReceiver(
            cleanup.enter_context(closing(broker.consumer())),
            cleanup.enter_context(closing(sqlite3.connect(":memory:"))),
            tlsync.Sidecar(url, STREAM, RECEIVER, token=tokens["demo-receiver"]),
        )
        cleanup.enter_context(receiver.guard)
        yield DemoStack(url, broker, sidecar, DemoSender(broker, Random()), receiver)


def _config(listen: Address, folder: Path, broker: DemoBroker) -> config.Config:
    receiver = {"name": RECEIVER, "group": GROUP, "stop_on_gap": "true"}
    stream = {
        "name": STREAM,
        "topic": TOPIC,
        "vault": {"max_bytes": "64MiB", "keep": "1m"},
        # Uncompressed, the copies would not fit into the small partition either.
        "repair": {"automatic": "true", "kafka": {"compression.type": "zstd"}},
        "receivers": [receiver],
    }
    settings = {
        "listen": str(listen),
        "state": str(folder / "tlsync.db"),
        "poll_interval": "200ms",
        "tokens": [
            {"name": name, "file": str(folder / name), "may": [scope]}
            for name, scope in _SCOPES.items()
        ],
        "kafka": {"bootstrap.servers": broker.address, "fetch.wait.max.ms": "50"},
        "streams": [stream],
    }
    return config.validate(Document("the demo", settings), config.Config)


def _connectable(url: str) -> str:
    """Replaces a wildcard address, which cannot be connected to, with the loopback address."""
    host, _, port = url.removeprefix("http://").rpartition(":")
    return f"http://{_LOOPBACK.get(host, host)}:{port}"


class DemoError(Exception):
    """The demo did not go as scripted. The message says how."""


class _Interrupted(Exception):
    pass


class Scenario:
    def __init__(
        self, stack: DemoStack, show: ShowStage, pace: float, stopping: threading.Event
    ) -> None:
        self._stack, self._show, self._pace, self._stopping = stack, show, pace, stopping
        self._is_receiver_up, self._repairs = True, 0

    def run(self) -> None:
        """Blocks until `stopping` is set. Raises DemoError if a stage is not reached."""
        with suppress(_Interrupted):
            self._wait_until("see the receiver", lambda: self._view.committed_revisions)
            self._show("flowing", f"A shop sends its changes, and {RECEIVER} keeps a copy.")
            self._run_for(FIRST_HEALTHY_SECONDS)
            for count in cycle((2, 3, 1)):
                self._outrun_retention()
                self._compare_and_continue()
                self._lose(count)
                self._resend()
                self._compare_and_continue()

    @property
    def _stream(self) -> StreamView:
        return self._stack.sidecar.status.streams[0]

    @property
    def _view(self) -> ReceiverView:
        return self._stream.receivers[0]

    def _outrun_retention(self) -> None:
        self._is_receiver_up = False
        self._show("down", f"{RECEIVER} goes down, and the shop begins a large import.")
        self._run_for(STAGE_SECONDS)
        for _ in range(IMPORT_CHANGESETS - 1):
            self._stack.sender.send(padding=IMPORT_BYTES // IMPORT_CHANGESETS)
        # The vault must have read the oldest records before the broker drops them.
        self._wait_until("read the import", self._is_in_vault, sending=False)
        self._stack.sender.send(padding=LAST_PADDING)
        run = self._wait_for_repair()
        gap, copies = self._view.ended_gaps[-1], counted(run.replayed_records, "record")
        self._show("deleted", gap.summary.rpartition(". ")[0] + ".")
        self._show(
            "healed",
            f"The sidecar has stopped {RECEIVER}, replayed {copies}"
            " from its vault, moved the group to them and resumed it. No one was asked.",
        )
        self._is_receiver_up = True

    def _is_in_vault(self) -> bool:
        vault, depth = VAULT.of(self._stream), self._view.queue.depth or 0
        is_read = self._stream.origins[0].received == str(self._stack.sender.revision)
        return is_read and vault is not None and (vault.records or 0) >= depth

    def _lose(self, count: int) -> None:
        lost = self._stack.sender.lose(count)
        revisions = f"revision{'s' if count > 1 else ''} {listed([str(each) for each in lost])}"
        self._show("lost", f"The sender commits {revisions}, which Kafka never gets.")
        gap, *_ = self._wait_until("name the gap", lambda: self._view.gaps)
        self._show("gap", gap.summary)
        self._wait_until("stop the receiver", self._is_stopped)
        self._show(
            "stopped",
            f"The sidecar has closed the gate, and {RECEIVER} obeys. Its guard let nothing pass."
            " /health now fails. No vault can hold what never arrived, so the sender must act.",
        )
        self._run_for(STOPPED_SECONDS)

    def _is_stopped(self) -> bool:
        stop = self._view.stop
        return stop is not None and stop.enforcement is Enforcement.ENFORCED

    def _resend(self) -> None:
        # Resend from the committed revision, not from the gap. The gate may have closed before the
        # receiver reached the gap, and moving the offset skips the changesets in between too.
        after = int(self._view.committed_revisions[ORIGIN])
        copies = counted(self._stack.sender.resend(after), "changeset")
        self._show(
            "resent", f"The sender is told to send everything after {after} again: {copies}."
        )
        self._wait_for_repair()
        self._show(
            "resumed",
            f"The sidecar has checked the copies, moved the group to them and resumed {RECEIVER}.",
        )

    def _wait_for_repair(self) -> RepairRunView:
        def ended() -> RepairRunView | None:
            repairs = REPAIRS.of(self._stream)
            run = repairs.latest if repairs else None
            return run if run and run.outcome and run.id > self._repairs else None

        run = self._wait_until("finish the repair", ended, sending=False)
        assert run is not None
        if run.outcome != Outcome.REPAIRED:
            raise DemoError(f"The repair did not finish. {run.message}")
        self._repairs = run.id
        return run

    def _compare_and_continue(self) -> None:
        sender, receiver = self._stack.sender, self._stack.receiver

        def has_caught_up() -> bool:
            return self._view.committed_revisions.get(ORIGIN) == str(sender.revision)

        self._wait_until("see the receiver catch up", has_caught_up, sending=False)
        if receiver.rows() != sender.shop.rows:
            raise DemoError(f"At revision {sender.revision}, the copy differs from the sender's.")
        rows = counted(len(sender.shop.rows), "row")
        self._show(
            "equal", f"At revision {sender.revision}, all {rows} of the copy are the shop's."
        )
        self._show("flowing", f"The next loss comes in {HEALTHY_SECONDS / self._pace:.0f} s.")
        self._run_for(HEALTHY_SECONDS)

    def _run_for(self, seconds: int) -> None:
        for _ in range(seconds * TICKS_PER_SECOND):
            self._tick(TICK / self._pace)

    def _wait_until(self, goal: str, condition: Callable[[], _T], sending: bool = True) -> _T:
        for _ in range(MAX_WAIT_TICKS):
            if found := condition():
                return found
            self._tick(TICK, sending)
        raise DemoError(
            f"The demo timed out waiting for the sidecar to {goal}. The state of {RECEIVER} is"
            f" {self._view.state}: {self._view.detail}"
        )

    def _tick(self, seconds: float, sending: bool = True) -> None:
        if sending:
            self._stack.sender.send()
        if self._stopping.wait(seconds):
            raise _Interrupted
        if self._is_receiver_up:
            self._stack.receiver.process_batch()
