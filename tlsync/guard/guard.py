"""The guard applies the order rule inside a receiver's transaction.

It never trusts its memory of a checkpoint: each changeset is judged by what the open transaction
reads, and the checkpoint moves only if it is unchanged. So neither a rollback nor a second instance
can make the guard skip or repeat a changeset.
"""

import os
import socket
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from threading import Lock
from typing import NamedTuple, Self

from msgspec.structs import replace

from tlsync.changeset import NOTHING, Changeset
from tlsync.guard.checkpoints import Checkpoints, Position
from tlsync.guard.refusals import Gap, Raced, Stopped
from tlsync.guard.sidecar import GatePoller, Sidecar, log
from tlsync.guard.stats import Stats
from tlsync.order import Verdict, verdict
from tlsync.report import Accepted, Gate, Report

MAX_REPORTED_ORIGINS = 1_000  # The sidecar refuses a report with more.

_OPEN = Gate(stopped=False)
_UNANSWERED = Gate(stopped=True, reason="The sidecar has not answered yet.")


class Guard:
    """Admits changesets in order. Use it in a `with` block, and from one thread.

    Entering blocks for the first gate poll, and raises ValueError if that answers 404. Leaving
    blocks for a last report. With `wait_for_gate`, nothing is admitted until a poll succeeds.
    """

    def __init__(
        self,
        checkpoints: Checkpoints,
        sidecar: Sidecar | None = None,
        *,
        instance: str | None = None,
        interval: float = 0.5,
        wait_for_gate: bool = False,
    ) -> None:
        if not interval > 0 or (wait_for_gate and not sidecar):
            raise ValueError("interval must be above 0, and wait_for_gate needs a sidecar")
        self.stats = Stats(instance or f"{socket.gethostname()[:240]}-{os.getpid()}")
        self._checkpoints = checkpoints
        self._poller = GatePoller(sidecar, self.report, interval) if sidecar else None
        self._initial_gate = _UNANSWERED if wait_for_gate else _OPEN
        self._accepted: set[Accepted] = set()
        self._committed: Mapping[str, Position] | None = None
        self._is_running = self._in_transaction = self._is_writing = False
        self._admit_seconds = 0.0
        self._gate_lock = Lock()  # So that no report says "stopped" while a changeset slips in.

    def __enter__(self) -> Self:
        self._committed = dict(self._checkpoints.load())
        self._checkpoints.commit()
        if self._poller:
            self._poller.start()
        self._is_running = True
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_running = False
        if self._poller:
            self._poller.stop()

    @property
    def gate(self) -> Gate:
        """The sidecar's last answer. Makes no request."""
        return (self._poller and self._poller.gate) or self._initial_gate

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit the data and the checkpoint together, or roll both back on any exception."""
        if self._in_transaction or not self._is_running:
            raise RuntimeError("transaction() belongs inside `with guard:`, and does not nest")
        self._in_transaction, self._admit_seconds = True, 0
        began = time.perf_counter()
        try:
            yield
            if self._is_writing:
                self.stats.spend("write", max(0, time.perf_counter() - began - self._admit_seconds))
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
        """Move the checkpoint, and return True to write the changeset or False to skip it.

        Blocks on the checkpoint store, never on the sidecar. Raises Gap, Stopped or Raced.
        """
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
            self._admit_seconds += time.perf_counter() - began

    def accept(self, origin: str, after: int, through: int) -> None:
        """Let `admit` pass the loss of these revisions, as if `tlsync ack` had acknowledged it."""
        self._accepted.add(Accepted(origin, str(after), str(through)))

    def report(self) -> Report:
        """Build the report for the sidecar. Its checkpoint is never ahead of the last commit."""
        with self._gate_lock:
            stopped = self.gate.stopped and not self._is_writing
        positions, checkpoint = self._committed, None
        if positions is not None and len(positions) <= MAX_REPORTED_ORIGINS:
            checkpoint = {origin: str(each.revision) for origin, each in positions.items()}
        return replace(self.stats.report(), checkpoint=checkpoint, stopped=stopped)

    def _advance(self, changeset: Changeset, gate: Gate, is_first: bool) -> bool:
        origin = changeset.origin
        with self.stats.timing("validate"):
            positions = self._checkpoints.load()
            if is_first:  # A person or another instance may have moved the checkpoint.
                self._committed = dict(positions)
            accepted = (
                (int(loss.after), int(loss.through))
                for losses in (gate.accepted, self._accepted)
                for loss in losses
                if loss.origin == origin
            )
            old = positions.get(origin)
            applies, new, passed = _decide(old, changeset, accepted)
        if new is None:
            self.stats.count("duplicates", int(passed is None))
        else:
            with self.stats.timing("checkpoint"):
                if not self._checkpoints.save(origin, old, new):
                    raise Raced(f"Another instance has moved the checkpoint of origin {origin}")
        if passed:
            log.warning("Going past what was acknowledged: %s", passed)
        return applies


class _Decision(NamedTuple):
    applies: bool
    position: Position | None  # None if the checkpoint does not move.
    passed: Gap | None = None


def _decide(
    old: Position | None, changeset: Changeset, accepted: Iterable[tuple[int, int]]
) -> _Decision:
    """Apply the order rule. Raise Gap unless the `accepted` (after, through) ranges cover it."""
    gap = _find_gap(old, changeset)
    if gap and not _is_covered(gap, accepted):
        raise gap
    if old and changeset.revision <= old.revision:
        return _Decision(False, None, gap)
    times = (changeset.commit_time_ms, old.commit_time_ms if old else None)
    latest = max((time for time in times if time is not None), default=None)
    # Skip an inconsistent changeset: its own revision is in the range that was accepted as lost.
    applies = gap is None or gap.cause == "missing"
    return _Decision(applies, Position(changeset.revision, latest), gap)


def _find_gap(old: Position | None, changeset: Changeset) -> Gap | None:
    applied = old.revision if old else NOTHING
    revision, previous = changeset.revision, changeset.previous
    match verdict(None if applied == NOTHING else applied, previous, revision):
        case Verdict.MISSING if previous is not None:
            return Gap("missing", changeset, applied, previous)
        case Verdict.INCONSISTENT:
            return Gap("inconsistent", changeset, applied, revision)
        case Verdict.DUPLICATE if old and _is_later(changeset.commit_time_ms, old.commit_time_ms):
            after = revision - 1 if previous is None else min(previous, revision - 1)
            return Gap("conflict", changeset, after, applied)
    return None


def _is_later(time: int | None, latest: int | None) -> bool:
    return time is not None and latest is not None and time > latest


def _is_covered(gap: Gap, accepted: Iterable[tuple[int, int]]) -> bool:
    covered_through = gap.after
    for after, through in sorted(accepted):
        if after <= covered_through:
            covered_through = max(covered_through, through)
    return covered_through >= gap.through
