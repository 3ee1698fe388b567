"""Keeps one brake as its receiver's latch wants it.

It reads only snapshots, which are published after they are saved. So a stop is on disk before
any brake acts, and one that a crash interrupted is taken up again.
"""

import time
from collections.abc import Callable
from threading import Event as Signal

import structlog

from exporter.backoff import Backoff
from exporter.brakes.base import Brake, BrakeError
from exporter.engine import Engine
from exporter.ledger.judging import stops

CHECK_INTERVAL = 60.0

log = structlog.get_logger()


class Driver:
    def __init__(self, engine: Engine, stream: str, receiver: str, name: str, brake: Brake) -> None:
        self._engine, self._stream, self._receiver = engine, stream, receiver
        self._name, self._brake = name, brake
        self._backoff = Backoff(first=0.5, cap=30)
        self._failed: tuple[bool, float] | None = None  # What was wanted, and when to try again.

    def run(self, stopping: Signal) -> None:
        check_at = 0.0
        while not stopping.is_set():
            seen = self._engine.snapshot
            if due := self._due():
                self._turn(due)
            elif time.monotonic() >= check_at:
                check_at = time.monotonic() + (CHECK_INTERVAL if self._check() else 5)
            else:
                self._engine.await_snapshot(after=seen)

    def _due(self) -> stops.Brake | None:
        view, failed = self._engine.snapshot.receiver(self._stream, self._receiver), self._failed
        state = view.brakes.get(self._name) if view else None
        if state is None or state.done_at is not None:
            return None
        is_backing_off = failed and failed[0] == state.wanted and time.monotonic() < failed[1]
        return None if is_backing_off else state

    def _turn(self, state: stops.Brake) -> None:
        name, error = self._name, None
        try:
            if state.wanted and state.is_ours is None:
                is_ours = not self._brake.is_engaged()
                self._note(lambda stops: stops.note_owner(name, is_ours))
                return
            if state.wanted:
                self._brake.engage()
            elif state.is_ours:
                self._brake.release()
        except BrakeError as failure:
            error = str(failure)
        except Exception as failure:
            log.exception("brake crashed", brake=name)
            error = f"it failed unexpectedly ({type(failure).__name__})"
        if error:
            self._failed = (state.wanted, time.monotonic() + self._backoff.next())
        else:
            self._failed = None
            self._backoff.reset()
        self._note(lambda stops: stops.note_brake(name, state.wanted, error, time.time()))

    def _check(self) -> bool:
        problem = None
        try:
            self._brake.check()
        except BrakeError as error:
            problem = str(error)
        self._note(lambda stops: stops.note_readiness(self._name, problem))
        return problem is None

    def _note(self, change: Callable[[stops.Stops], None]) -> None:
        """Returns once the change is saved and published."""
        name = self._receiver
        self._engine.ask(self._stream, lambda it: change(it.receivers[name].state.stops)).result()
