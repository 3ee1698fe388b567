"""What only the receiver knows, gathered for its reports."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any, Literal, get_args

import msgspec

from tlsync.report import Report, Stage

Total = Literal["reconnects", "duplicates", "idempotency_conflicts", "dead_letters"]


class Stats:
    """Any thread may add to these."""

    def __init__(self, instance: str) -> None:
        self._report = _checked(instance=instance)
        self._seconds = dict.fromkeys(get_args(Stage), 0.0)
        self._totals = dict.fromkeys(get_args(Total), 0)
        self._lock = Lock()

    def count(self, total: Total, amount: int = 1) -> None:
        if total not in self._totals or not isinstance(amount, int) or amount < 0:
            raise ValueError(f"count takes one of {', '.join(self._totals)}, and 0 or more")
        with self._lock:
            self._totals[total] += amount

    def queue(self, depth: int, oldest_at: float | None = None) -> None:
        """Say what waits inside the receiver, and since when (in seconds since the epoch)."""
        self._report = _checked(
            instance=self._report.instance, queue_depth=depth, queue_oldest_at=oldest_at
        )

    @contextmanager
    def timing(self, stage: Stage) -> Iterator[None]:
        if stage not in self._seconds:
            raise ValueError(f"the stage must be one of {', '.join(self._seconds)}")
        began = time.perf_counter()
        try:
            yield
        finally:
            self.spend(stage, time.perf_counter() - began)

    def spend(self, stage: Stage, seconds: float) -> None:
        with self._lock:
            self._seconds[stage] += seconds

    def report(self) -> Report:
        with self._lock:
            # A stage that nobody times is unknown, not instant.
            timed = {stage: seconds for stage, seconds in self._seconds.items() if seconds}
            return msgspec.structs.replace(self._report, stage_seconds=timed, **self._totals)


def _checked(**fields: Any) -> Report:
    """A bad value is the caller's error now, or the sidecar would refuse every later report."""
    try:
        return msgspec.convert(fields, Report)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
