"""A loss and its repair, again and again. Each stage waits for the sidecar to show it."""

from collections.abc import Callable
from contextlib import suppress
from itertools import cycle
from threading import Event as Signal
from typing import TypeVar

from exporter.demo.scene import RECEIVER, STREAM, Scene
from exporter.demo.sender import ORIGIN
from exporter.ledger.judging.stops import Enforcement
from exporter.ledger.picture.views import ReceiverView
from exporter.ledger.picture.wording import counted, listed

# The story is counted in beats of one changeset each. So no pace and no pause of the process can
# make the receiver's backlog outgrow the broker's partition, or time a stage out.
BEAT = 0.125
BEATS_A_SECOND = round(1 / BEAT)
PATIENCE = 480

# In seconds: long enough to find each stage on the monitor page.
FIRST_CALM, CALM, STOPPED, STAGE = 7, 45, 15, 8

_T = TypeVar("_T")

Say = Callable[[str, str], None]  # A stage, and what happens in it.


class Derailed(Exception):
    """The story did not go as it should."""


class _Ended(Exception):
    pass


class Story:
    def __init__(self, scene: Scene, say: Say, pace: float, stopping: Signal) -> None:
        self._scene, self._say, self._pace, self._stopping = scene, say, pace, stopping

    def run(self) -> None:
        """Until `stopping` is set."""
        with suppress(_Ended):
            self._until("see the receiver", lambda: self._view.committed_revisions)
            self._say("flowing", f"A shop sends its changes, and {RECEIVER} keeps a copy.")
            self._linger(FIRST_CALM)
            for count in cycle((2, 3, 1)):
                self._lose(count)
                self._repair()
                self._compare()
                self._say("flowing", f"The next loss comes in {CALM / self._pace:.0f} s.")
                self._linger(CALM)

    @property
    def _view(self) -> ReceiverView:
        view = self._scene.sidecar.engine.snapshot.receiver(STREAM, RECEIVER)
        assert view, "the scene configures it"
        return view

    def _lose(self, count: int) -> None:
        lost = self._scene.sender.lose(count)
        revisions = f"revision{'s' if count > 1 else ''} {listed([str(each) for each in lost])}"
        self._say("lost", f"The sender commits {revisions}, which Kafka never gets.")
        gap, *_ = self._until("name the gap", lambda: self._view.gaps)
        self._say("gap", gap.summary)
        self._until("stop the receiver", self._is_stopped)
        self._say(
            "stopped",
            f"The sidecar has closed the gate, and {RECEIVER} obeys. Its guard let nothing pass."
            " /health now fails, and the queue grows.",
        )
        self._linger(STOPPED)

    def _is_stopped(self) -> bool:
        stop = self._view.stop
        return stop is not None and stop.enforcement is Enforcement.ENFORCED

    def _repair(self) -> None:
        scene = self._scene
        # The gate may have closed before it came to the gap, and the move passes over those too.
        after = int(self._view.committed_revisions[ORIGIN])
        copies = counted(scene.sender.send_again(after), "changeset")
        self._until("see the copies", scene.operator.moves)
        self._say(
            "resent",
            f"The sender sends everything after {after} again: {copies}. The gap stays open, as"
            " newer ones stand before the copies. The repair plan now names an offset.",
        )
        self._linger(STAGE)

        (move,) = self._until("plan the move", scene.operator.moves)
        scene.operator.announce([move])
        scene.broker.move_group(move.to_offset)
        self._until("see the repair", lambda: not self._view.gaps)
        self._say(
            "moved",
            f"The group's offset moves from {move.from_offset} to {move.to_offset}, where the"
            " copies begin. The gap is repaired, but only a resume lifts a stop.",
        )
        self._linger(STAGE)

        scene.operator.resume()
        self._until("lift the stop", lambda: self._view.stop is None)
        self._say("resumed", f"The gate opens, and {RECEIVER} works off its queue.")

    def _compare(self) -> None:
        sender, receiver = self._scene.sender, self._scene.receiver

        def has_caught_up() -> bool:
            return self._view.committed_revisions.get(ORIGIN) == str(sender.revision)

        self._until("see the receiver catch up", has_caught_up, sending=False)
        if receiver.rows() != sender.shop.rows:
            raise Derailed(f"At revision {sender.revision}, the copy differs from the sender's.")
        rows = counted(len(sender.shop.rows), "row")
        self._say("equal", f"At revision {sender.revision}, all {rows} of the copy are the shop's.")

    def _linger(self, seconds: int) -> None:
        for _ in range(seconds * BEATS_A_SECOND):
            self._beat(BEAT / self._pace)

    def _until(self, goal: str, probe: Callable[[], _T], sending: bool = True) -> _T:
        for _ in range(PATIENCE):
            if found := probe():
                return found
            self._beat(BEAT, sending)
        raise Derailed(
            f"The demo waited in vain for the sidecar to {goal}. The state of {RECEIVER} is"
            f" {self._view.state}: {self._view.detail}"
        )

    def _beat(self, seconds: float, sending: bool = True) -> None:
        if sending:
            self._scene.sender.send()
        if self._stopping.wait(seconds):
            raise _Ended
        self._scene.receiver.work()
