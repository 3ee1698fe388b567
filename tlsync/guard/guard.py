"""The guard applies the order rule inside a receiver's transaction.

It never trusts its memory of a checkpoint: each changeset is judged by what the open transaction
reads, and the checkpoint moves only if it is unchanged. So neither a rollback nor a second instance
can make the guard skip or repeat a changeset.
"""

import os
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Self

from msgspec.structs import replace

from tlsync.changeset import NOTHING, Changeset, begins_chain, digest
from tlsync.guard.checkpoints import Checkpoints, CommittedPositions, Histories, Position
from tlsync.guard.history import EMPTY, History
from tlsync.guard.refusals import Gap, Raced, Stopped
from tlsync.guard.sidecar import GatePoller, Sidecar, log
from tlsync.guard.stats import Stats
from tlsync.order import Verdict, verdict
from tlsync.report import Accepted, Gate, Report

MAX_HISTORIES = 1_000  # In memory. Origins come and go with their senders' processes.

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
        if sidecar and not sidecar.has_gate:
            raise ValueError("a guard's sidecar needs the names of the stream and the receiver")
        self.stats = Stats(instance or f"{socket.gethostname()[:240]}-{os.getpid()}")
        self._checkpoints = checkpoints
        self._store = checkpoints if isinstance(checkpoints, Histories) else None
        self._histories: dict[str, History] = {}  # By origin, for a store that keeps none.
        self._last_gaps: dict[str, tuple[Position, Gap]] = {}  # With the checkpoint at that time.
        self._poller = GatePoller(sidecar, self.report, interval) if sidecar else None
        self._initial_gate = _UNANSWERED if wait_for_gate else _OPEN
        self._accepted: set[Accepted] = set()
        self._positions = CommittedPositions(checkpoints)
        self._admitted: set[str] = set()  # The origins of the open transaction.
        self._is_running = self._in_transaction = self._is_writing = False
        self._admit_seconds = 0.0
        self._gate_lock = Lock()  # So that no report says "stopped" while a changeset slips in.

    def __enter__(self) -> Self:
        # This stage tells the sidecar that the receiver checks order, so every report must have it.
        with self.stats.timing("validate"):
            self._positions.reported = self._positions.load(())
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
        self._in_transaction, self._admit_seconds, self._admitted = True, 0, set()
        began, histories = time.perf_counter(), dict(self._histories)
        try:
            yield
            if self._is_writing:
                self.stats.spend("write", max(0, time.perf_counter() - began - self._admit_seconds))
            with self.stats.timing("checkpoint"):
                positions = self._positions.load(self._admitted)
                self._checkpoints.commit()
            self._positions.reported = positions
        except BaseException:
            self._histories = histories
            self._checkpoints.rollback()
            raise
        finally:
            self._in_transaction = self._is_writing = False

    def admit(self, changeset: Changeset, value: bytes | None = None) -> bool:
        """Move the checkpoint, and return True to write the changeset or False to skip it.

        Pass the record's `value` if copies have the same bytes. Where there is no commit time,
        nothing else tells a sender that restarted its counter from one that sends again.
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
            return self._advance(
                changeset, None if value is None else digest(value), gate, is_first
            )
        finally:
            self._admit_seconds += time.perf_counter() - began

    def accept(self, origin: str, after: int, through: int) -> None:
        """Let `admit` pass the loss of these revisions, as if `tlsync ack` had acknowledged it."""
        self._accepted.add(Accepted(origin, str(after), str(through)))

    def report(self) -> Report:
        """Build the report for the sidecar. Its checkpoint is never ahead of the last commit."""
        with self._gate_lock:
            stopped = self.gate.stopped and not self._is_writing
        positions, checkpoint = self._positions.reported, None
        if positions is not None:
            checkpoint = {origin: str(each.revision) for origin, each in positions.items()}
        return replace(self.stats.report(), checkpoint=checkpoint, stopped=stopped)

    def _advance(
        self, changeset: Changeset, value_digest: int | None, gate: Gate, is_first: bool
    ) -> bool:
        origin = changeset.origin
        with self.stats.timing("validate"):
            positions = self._positions.load([origin])
            self._admitted.add(origin)
            if is_first:  # A person or another instance may have moved the checkpoint.
                self._positions.reported = positions
            old = positions.get(origin)
            history = self._load_history(origin, old)
            if gap := self._find_gap(history, changeset, value_digest):
                self._last_gaps[origin] = history.position, gap
                if not _is_covered(gap, (*gate.accepted, *self._accepted)):
                    raise gap
        is_new = changeset.revision > history.position.revision
        with self.stats.timing("checkpoint"):
            if is_new:
                history = history.advanced(changeset, value_digest)
                if not self._checkpoints.save(origin, old, history.position):
                    raise Raced(f"Another instance has moved the checkpoint of origin {origin}")
                self._save_history(origin, history)
            elif gap:
                self._save_history(origin, history.reused_by(changeset))
            else:
                self.stats.count("duplicates")
                if history.has_other_value(changeset, value_digest):  # It may be delivered again.
                    self._save_history(origin, history.with_first_value(changeset, value_digest))
        if gap:
            log.warning("Going past what was acknowledged: %s", gap)
        # Skip an inconsistent changeset: its own revision is in the range that was accepted.
        return is_new and (gap is None or gap.cause == "missing")

    def _find_gap(
        self, history: History, changeset: Changeset, value_digest: int | None
    ) -> Gap | None:
        applied, revision, previous = (
            history.position.revision,
            changeset.revision,
            changeset.previous,
        )
        match verdict(None if applied == NOTHING else applied, previous, revision):
            case Verdict.MISSING if previous is not None:
                return Gap("missing", changeset, applied, previous)
            case Verdict.INCONSISTENT:
                return Gap("inconsistent", changeset, applied, revision)
            case Verdict.DUPLICATE if self._is_reused(history, changeset, value_digest):
                after = revision - 1 if previous is None else min(previous, revision - 1)
                return Gap("conflict", changeset, after, applied)
        return None

    def _is_reused(self, history: History, changeset: Changeset, value_digest: int | None) -> bool:
        """Whether an old revision is new data, rather than a copy."""
        if history.is_later(changeset):
            return True
        position, gap = self._last_gaps.get(changeset.origin, (None, None))
        if position != history.position:
            gap = None
        if gap and gap.cause == "missing":  # It asked for a resend, whose bytes may differ.
            return False
        if (differs := history.has_other_value(changeset, value_digest)) is not None:
            if not differs:
                self._last_gaps.pop(changeset.origin, None)
            return differs
        if changeset.commit_time_ms is not None:
            return False
        if gap and gap.cause == "conflict":  # What follows a reused revision is new too.
            return changeset.revision > gap.after
        if begins_chain(changeset):
            log.warning(
                "Origin %s begins again at revision %d. Skipping up to %d as copies: with no commit"
                " time or earlier value, a restarted counter looks the same",
                changeset.origin,
                changeset.revision,
                history.position.revision,
            )
        return False

    def _load_history(self, origin: str, position: Position | None) -> History:
        """The history that belongs to this checkpoint, which others may have moved."""
        if position is None:
            return EMPTY
        stored = (
            History.decode(self._store.load_history(origin)) if self._store is not None else None
        )
        for history in (stored, self._histories.get(origin)):
            if history and history.position == position:
                return history
        return History.at(position)

    def _save_history(self, origin: str, history: History) -> None:
        self._histories.pop(origin, None)
        self._histories[origin] = history
        if len(self._histories) > MAX_HISTORIES:
            del self._histories[next(iter(self._histories))]
        if self._store is not None:
            self._store.save_history(origin, history.encode())


def _is_covered(gap: Gap, accepted: Iterable[Accepted]) -> bool:
    losses = (
        (int(each.after), int(each.through)) for each in accepted if each.origin == gap.origin
    )
    covered_through = gap.after
    for after, through in sorted(losses):
        if after <= covered_through:
            covered_through = max(covered_through, through)
    return covered_through >= gap.through
