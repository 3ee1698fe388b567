"""The guard itself.

It never trusts its memory of a checkpoint: each changeset is judged by what the open transaction
reads, and moves it only if it is unchanged. So neither a rollback nor a second instance can make
it skip or repeat a changeset.
"""

import os
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from threading import Lock
from typing import Self

from msgspec.structs import replace

from tlsync.changeset import Changeset
from tlsync.guard.checkpoints import Checkpoints, Position
from tlsync.guard.liaison import Liaison, log
from tlsync.guard.refusals import Raced, Stopped
from tlsync.guard.sidecar import Sidecar
from tlsync.guard.stats import Stats
from tlsync.guard.step import step
from tlsync.report import Accepted, Gate, Report

MOST_REPORTED_ORIGINS = 1_000  # The sidecar follows no more.

_OPEN = Gate(stopped=False)
_UNANSWERED = Gate(stopped=True, reason="The sidecar has not answered yet.")


class Guard:
    """Use it in a `with` block, and from one thread, like the connection under it."""

    def __init__(
        self,
        checkpoints: Checkpoints,
        sidecar: Sidecar | None = None,
        *,
        instance: str | None = None,
        interval: float = 0.5,
        wait_for_gate: bool = False,
    ) -> None:
        """With `wait_for_gate`, nothing is admitted until the sidecar has answered once."""
        if not interval > 0 or (wait_for_gate and not sidecar):
            raise ValueError("interval must be above 0, and wait_for_gate needs a sidecar")
        self.stats = Stats(instance or f"{socket.gethostname()[:240]}-{os.getpid()}")
        self._checkpoints = checkpoints
        self._liaison = Liaison(sidecar, self.report, interval) if sidecar else None
        self._first_gate = _UNANSWERED if wait_for_gate else _OPEN
        self._accepted: set[Accepted] = set()
        self._committed: Mapping[str, Position] | None = None
        self._is_running = self._in_transaction = self._is_writing = False
        self._own_seconds = 0.0
        self._gate_lock = Lock()  # So that no report says "stopped" while a changeset slips in.

    def __enter__(self) -> Self:
        self._committed = dict(self._checkpoints.load())
        self._checkpoints.commit()
        if self._liaison:
            self._liaison.start()
        self._is_running = True
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_running = False
        if self._liaison:
            self._liaison.stop()

    @property
    def gate(self) -> Gate:
        """The sidecar's last answer."""
        return (self._liaison and self._liaison.gate) or self._first_gate

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commits the data and the checkpoint together, or on any exception neither."""
        if self._in_transaction or not self._is_running:
            raise RuntimeError("transaction() belongs inside `with guard:`, and does not nest")
        self._in_transaction, self._own_seconds = True, 0
        began = time.perf_counter()
        try:
            yield
            if self._is_writing:
                self.stats.spend("write", max(0, time.perf_counter() - began - self._own_seconds))
            with self.stats.timing("checkpoint"):
                positions = dict(self._checkpoints.load())
                self._checkpoints.commit()
            self._committed = positions
        except BaseException:
            self._checkpoints.rollback()
            raise
        finally:
            self._in_transaction = self._is_writing = False

    def admit(self, changeset: Changeset) -> bool:
        """True: write it now. False: skip it. Raises Refused: Gap, Stopped or Raced."""
        if not self._in_transaction:
            raise RuntimeError("admit() belongs inside `with guard.transaction():`")
        began, is_first = time.perf_counter(), not self._is_writing
        with self._gate_lock:
            if (gate := self.gate).stopped:
                raise Stopped(gate.reason or "The gate is closed.")
            self._is_writing = True
        try:
            return self._advance(changeset, gate, is_first)
        finally:
            self._own_seconds += time.perf_counter() - began

    def accept(self, origin: str, after: int, through: int) -> None:
        """Go on without these revisions, as if the sidecar's gate listed them as acknowledged."""
        self._accepted.add(Accepted(origin, str(after), str(through)))

    def report(self) -> Report:
        """What the sidecar is told. Its checkpoint is never ahead of what was committed."""
        with self._gate_lock:
            stopped = self.gate.stopped and not self._is_writing
        positions, checkpoint = self._committed, None
        if positions is not None and len(positions) <= MOST_REPORTED_ORIGINS:
            checkpoint = {origin: str(each.revision) for origin, each in positions.items()}
        return replace(self.stats.report(), checkpoint=checkpoint, stopped=stopped)

    def _advance(self, changeset: Changeset, gate: Gate, is_first: bool) -> bool:
        origin = changeset.origin
        with self.stats.timing("validate"):
            positions = self._checkpoints.load()
            if is_first:  # A person or another instance may have moved it.
                self._committed = dict(positions)
            accepted = (
                (int(loss.after), int(loss.through))
                for losses in (gate.accepted, self._accepted)
                for loss in losses
                if loss.origin == origin
            )
            old = positions.get(origin)
            applies, new, passed = step(old, changeset, accepted)
        if new is None:
            self.stats.count("duplicates", int(passed is None))
        else:
            with self.stats.timing("checkpoint"):
                if not self._checkpoints.save(origin, old, new):
                    raise Raced(f"Another instance has moved the checkpoint of origin {origin}")
        if passed:
            log.warning("Going past what was acknowledged: %s", passed)
        return applies
