"""The clock that orders events.

The wall clock can step, so it cannot say which of two events came first. The sidecar's time
starts at the wall time of its first run and from then on only advances, across restarts too.
Every time in an event or in the core is this monotonic time, in seconds. Wall time is needed only
to show a time, and to compare it with a record's timestamp.
"""

import time
from collections.abc import Callable
from typing import NamedTuple, overload

MIN_STEP = 0.01  # Seconds. A smaller difference between the two clocks is noise in reading them.


class Instant(NamedTuple):
    monotonic: float
    wall_offset: float = 0  # The sum of all steps of the wall clock so far.

    @property
    def wall(self) -> float:
        return self.monotonic + self.wall_offset

    @overload
    def to_wall(self, monotonic: float) -> float: ...
    @overload
    def to_wall(self, monotonic: float | None) -> float | None: ...
    def to_wall(self, monotonic: float | None) -> float | None:
        """Convert a monotonic time for display. None and 0 stand for never, and stay so."""
        return monotonic and monotonic + self.wall_offset


class Clock:
    """Any thread may read it."""

    def __init__(
        self, monotonic: Callable[[], float] = time.monotonic, wall: Callable[[], float] = time.time
    ) -> None:
        self._monotonic, self._wall = monotonic, wall
        self._start, self._wall_offset = wall() - monotonic(), 0.0

    def now(self) -> float:
        return self._start + self._monotonic()

    def instant(self) -> Instant:
        before, wall, now = self.now(), self._wall(), self.now()
        was_interrupted = now - before > MIN_STEP / 2
        if not was_interrupted and abs(wall - now - self._wall_offset) > MIN_STEP:
            self._wall_offset = wall - now
        return Instant(now, self._wall_offset)

    def restore(self, saved: Instant) -> None:
        """Go on from the last run's time, plus the downtime. Call it before the first reading."""
        self._start = self._wall() - saved.wall_offset - self._monotonic()
        self._wall_offset = saved.wall_offset
        self.advance_to(saved.monotonic)

    def advance_to(self, monotonic: float) -> None:
        """Make sure that what happens from now on is ordered after this time."""
        self._start += max(0, monotonic - self.now())
