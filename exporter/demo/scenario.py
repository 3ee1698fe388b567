"""The demo's script: a loss and its repair, repeated. Each stage waits for the sidecar."""

import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import cycle
from typing import TypeVar

from exporter.demo.sender import ORIGIN
from exporter.demo.stack import RECEIVER, STREAM, DemoStack
from exporter.ledger.judging.stops import Enforcement
from exporter.ledger.picture.views import ReceiverView
from exporter.ledger.picture.wording import counted, listed

# Time is counted in ticks of one changeset each. So no --pace and no pause of the process can
# make the receiver's backlog outgrow the broker's partition, or time a stage out.
TICK = 0.125
TICKS_PER_SECOND = round(1 / TICK)
MAX_WAIT_TICKS = 480

# Long enough to find each stage on the monitor page.
FIRST_HEALTHY_SECONDS, HEALTHY_SECONDS = 7, 45
STOPPED_SECONDS, STAGE_SECONDS = 15, 8

_T = TypeVar("_T")

Announce = Callable[[str, str], None]  # A stage, and what happens in it.


class DemoError(Exception):
    """The demo did not go as scripted. The message says how."""


class _Interrupted(Exception):
    pass


class Scenario:
    def __init__(
        self, stack: DemoStack, announce: Announce, pace: float, stopping: threading.Event
    ) -> None:
        self._stack, self._announce, self._pace, self._stopping = stack, announce, pace, stopping

    def run(self) -> None:
        """Blocks until `stopping` is set. Raises DemoError if a stage is not reached."""
        with suppress(_Interrupted):
            self._wait_until("see the receiver", lambda: self._view.committed_revisions)
            self._announce("flowing", f"A shop sends its changes, and {RECEIVER} keeps a copy.")
            self._run_for(FIRST_HEALTHY_SECONDS)
            for count in cycle((2, 3, 1)):
                self._lose(count)
                self._repair()
                self._compare()
                self._announce(
                    "flowing", f"The next loss comes in {HEALTHY_SECONDS / self._pace:.0f} s."
                )
                self._run_for(HEALTHY_SECONDS)

    @property
    def _view(self) -> ReceiverView:
        view = self._stack.sidecar.engine.snapshot.receiver(STREAM, RECEIVER)
        assert view, "start_stack configures the receiver"
        return view

    def _lose(self, count: int) -> None:
        lost = self._stack.sender.lose(count)
        revisions = f"revision{'s' if count > 1 else ''} {listed([str(each) for each in lost])}"
        self._announce("lost", f"The sender commits {revisions}, which Kafka never gets.")
        gap, *_ = self._wait_until("name the gap", lambda: self._view.gaps)
        self._announce("gap", gap.summary)
        self._wait_until("stop the receiver", self._is_stopped)
        self._announce(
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
        self._announce(
            "resent",
            f"The sender sends everything after {after} again: {copies}. The gap stays open, as"
            " newer ones stand before the copies. The repair plan now names an offset.",
        )
        self._run_for(STAGE_SECONDS)

        (move,) = self._wait_until("plan the move", stack.operator.moves)
        stack.operator.report_recovery([move])
        stack.broker.move_group(move.to_offset)
        self._wait_until("see the repair", lambda: not self._view.gaps)
        self._announce(
            "moved",
            f"The group's offset moves from {move.from_offset} to {move.to_offset}, where the"
            " copies begin. The gap is repaired, but only a resume lifts a stop.",
        )
        self._run_for(STAGE_SECONDS)

        stack.operator.resume()
        self._wait_until("lift the stop", lambda: self._view.stop is None)
        self._announce("resumed", f"The gate opens, and {RECEIVER} drains its queue.")

    def _compare(self) -> None:
        sender, receiver = self._stack.sender, self._stack.receiver

        def has_caught_up() -> bool:
            return self._view.committed_revisions.get(ORIGIN) == str(sender.revision)

        self._wait_until("see the receiver catch up", has_caught_up, sending=False)
        if receiver.rows() != sender.shop.rows:
            raise DemoError(f"At revision {sender.revision}, the copy differs from the sender's.")
        rows = counted(len(sender.shop.rows), "row")
        self._announce(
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
