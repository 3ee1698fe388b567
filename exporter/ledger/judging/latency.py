"""The time from a changeset's commit at its source to the receiver's commit."""

from bisect import bisect_left

from msgspec import Struct, field

BOUNDS = (0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600, 21600, 86400)


class Latency(Struct):
    counts: list[int] = field(default_factory=lambda: [0] * (len(BOUNDS) + 1))
    seconds: float = 0
    skewed: int = 0  # Changesets from the future: the source's clock is ahead of ours.

    def observe(self, seconds: float) -> None:
        if seconds < 0:
            self.skewed += 1
        else:
            self.counts[bisect_left(BOUNDS, seconds)] += 1
            self.seconds += seconds
