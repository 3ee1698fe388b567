"""The counters and timings that the guard reports to the sidecar."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any, Literal, get_args

import msgspec

from tlsync.report import Report, Stage

Total = Literal["reconnects", "duplicates", "idempotency_conflicts", "dead_letters"]


class Stats:
    """Thread-safe totals. `count`, `queue` and `timing` raise ValueError for a bad argument."""

    def __init__(self, instance: str) -> None:
        self._report = _validated_report(instance=instance)
        self._seconds = dict.fromkeys(get_args(Stage), 0.0)
        self._totals = dict.fromkeys(get_args(Total), 0)
        self._lock = Lock()

    def count(self, total: Total, amount: int = 1) -> None:
        if total not in self._totals or not isinstance(amount, int) or amount < 0:
            raise ValueError(f"count takes one of {', '.join(self._totals)}, and 0 or more")
        with self._lock:
            self._totals[total] += amount

    def queue(self, depth: int, oldest_at: float | None = None) -> None:
        """Set the depth of the receiver's own queue, and its oldest item's time (epoch seconds)."""
        self._report = _validated_report(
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
            # Omit stages that were never timed, so that they show as unknown and not as 0.
            timed = {stage: seconds for stage, seconds in self._seconds.items() if seconds}
            return msgspec.structs.replace(self._report, stage_seconds=timed, **self._totals)


def _validated_report(**fields: Any) -> Report:
    """Raise ValueError now for a bad value, or the sidecar would refuse every later report."""
    try:
        return msgspec.convert(fields, Report)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
