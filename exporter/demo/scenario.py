"""Starts the demo, and plays a loss and its repair repeatedly."""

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
from urllib.request import ProxyHandler, Request, build_opener

import msgspec

import tlsync
from exporter import config
from exporter.config.document import Document
from exporter.config.values import Address
from exporter.core.control.stops import Enforcement
from exporter.demo.pipeline import GROUP, ORIGIN, TOPIC, DemoBroker, DemoReceiver, DemoSender
from exporter.features.repair.views import Recovery
from exporter.model.commands import Move
from exporter.runtime.sidecar import Sidecar
from exporter.status.views import ReceiverView
from exporter.status.wording import counted, listed

TIMEOUT = 30
STREAM, RECEIVER = "orders", "crm"

_SCOPES = {"demo-receiver": "report", "demo-operator": "operate"}
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}

# Time is counted in ticks of one changeset each. So no --pace and no pause of the process can
# make the receiver's backlog outgrow the broker's partition, or time a stage out.
TICK = 0.125
TICKS_PER_SECOND = round(1 / TICK)
MAX_WAIT_TICKS = 480

# Long enough to find each stage on the monitor page.
FIRST_HEALTHY_SECONDS, HEALTHY_SECONDS = 7, 45
STOPPED_SECONDS, STAGE_SECONDS = 15, 8

_T = TypeVar("_T")

ShowStage = Callable[[str, str], None]  # A stage, and what happens in it.


class DemoOperator:
    """Calls the routes of `tlsync recover` and `tlsync resume`, as a person would."""

    def __init__(self, receiver_url: str, token: str) -> None:
        self._url = receiver_url
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._opener = build_opener(ProxyHandler({}))

    def moves(self) -> list[Move]:
        return msgspec.json.decode(self._request("recovery"), type=Recovery).moves

    def report_recovery(self, moves: list[Move]) -> None:
        self._request("recover", {"reason": "the sender has sent again", "moves": moves})

    def resume(self) -> None:
        self._request("resume", {"reason": "the gap is repaired"})

    def _request(self, route: str, body: object = None) -> bytes:
        data = None if body is None else msgspec.json.encode(body)
        request = Request(f"{self._url}/{route}", data, self._headers)
        with self._opener.open(request, timeout=TIMEOUT) as response:
            content: bytes = response.read()
            return content


@dataclass(frozen=True)
class DemoStack:
    url: str
    broker: DemoBroker
    sidecar: Sidecar
    sender: DemoSender
    receiver: DemoReceiver
    operator: DemoOperator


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
        receiver_url = f"{url}/api/v1/streams/{STREAM}/receivers/{RECEIVER}"
        operator = DemoOperator(receiver_url, tokens["demo-operator"])
        yield DemoStack(url, broker, sidecar, DemoSender(broker, Random()), receiver, operator)


def _config(listen: Address, folder: Path, broker: DemoBroker) -> config.Config:
    receiver = {"name": RECEIVER, "group": GROUP, "stop_on_gap": "true"}
    settings = {
        "listen": str(listen),
        "state": str(folder / "tlsync.db"),
        "poll_interval": "200ms",
        "tokens": [
            {"name": name, "file": str(folder / name), "may": [scope]}
            for name, scope in _SCOPES.items()
        ],
        "kafka": {"bootstrap.servers": broker.address, "fetch.wait.max.ms": "50"},
        "streams": [{"name": STREAM, "topic": TOPIC, "receivers": [receiver]}],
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

    def run(self) -> None:
        """Blocks until `stopping` is set. Raises DemoError if a stage is not reached."""
        with suppress(_Interrupted):
            self._wait_until("see the receiver", lambda: self._view.committed_revisions)
            self._show("flowing", f"A shop sends its changes, and {RECEIVER} keeps a copy.")
            self._run_for(FIRST_HEALTHY_SECONDS)
            for count in cycle((2, 3, 1)):
                self._lose(count)
                self._repair()
                self._compare()
                self._show(
                    "flowing", f"The next loss comes in {HEALTHY_SECONDS / self._pace:.0f} s."
                )
                self._run_for(HEALTHY_SECONDS)

    @property
    def _view(self) -> ReceiverView:
        view = self._stack.sidecar.engine.snapshot.status.receiver(STREAM, RECEIVER)
        assert view, "start_stack configures the receiver"
        return view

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
            " /health now fails, and the queue grows.",
        )
        self._run_for(STOPPED_SECONDS)

    def _is_stopped(self) -> bool:
        stop = self._view.stop
        return stop is not None and stop.enforcement is Enforcement.ENFORCED

    def _repair(self) -> None:
        stack = self._stack
        # Resend from the committed revision, not from the gap. The gate may have closed before the
        # receiver reached the gap, and moving the offset skips the changesets in between too.
        after = int(self._view.committed_revisions[ORIGIN])
        copies = counted(stack.sender.resend(after), "changeset")
        self._wait_until("see the copies", stack.operator.moves)
        self._show(
            "resent",
            f"The sender sends everything after {after} again: {copies}. The gap stays open, as"
            " newer ones stand before the copies. The repair plan now names an offset.",
        )
        self._run_for(STAGE_SECONDS)

        (move,) = self._wait_until("plan the move", stack.operator.moves)
        stack.operator.report_recovery([move])
        stack.broker.move_group(move.to_offset)
        self._wait_until("see the repair", lambda: not self._view.gaps)
        self._show(
            "moved",
            f"The group's offset moves from {move.from_offset} to {move.to_offset}, where the"
            " copies begin. The gap is repaired, but only a resume lifts a stop.",
        )
        self._run_for(STAGE_SECONDS)

        stack.operator.resume()
        self._wait_until("lift the stop", lambda: self._view.stop is None)
        self._show("resumed", f"The gate opens, and {RECEIVER} drains its queue.")

    def _compare(self) -> None:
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
        self._stack.receiver.process_batch()
