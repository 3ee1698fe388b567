import random


class Backoff:
    """Delays that double up to a cap, jittered so that a fleet does not retry in step."""

    def __init__(self, first: float = 0.25, cap: float = 10) -> None:
        self._first, self._cap = first, cap
        self.failures = 0

    def next(self) -> float:
        """Count a failure, and return the seconds to wait before the next attempt."""
        delay = min(self._cap, self._first * 2.0 ** min(self.failures, 32))
        self.failures += 1
        return random.uniform(delay / 2, delay)

    def reset(self) -> None:
        self.failures = 0
