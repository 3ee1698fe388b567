"""Catches a feature's exceptions, so that they cost that feature alone, and reports them."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from exporter.model.settings import REPORTED_FOR

LOG_INTERVAL = 60  # Seconds. A feature that fails on every call would otherwise flood the log.

log = structlog.get_logger()


class FeatureFailures:
    """Any thread may use it."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[str, float]] = {}  # By feature: the error, shown until when.
        self._logged_at: dict[str, float] = {}

    @contextmanager
    def isolate(
        self, feature: str, *expected: type[Exception], is_lasting: bool = False
    ) -> Iterator[None]:
        """Record and swallow any exception but the `expected`, which the caller handles.

        `is_lasting` says that the call is not tried again, so its warning never expires.
        """
        try:
            yield
        except expected:
            raise
        except Exception as error:
            self.record(feature, error, is_lasting)

    def record(self, feature: str, error: BaseException, is_lasting: bool = False) -> None:
        now = time.monotonic()
        until = math.inf if is_lasting else now + REPORTED_FOR
        _, earlier_until = self._latest.get(feature, ("", 0))
        self._latest[feature] = (type(error).__name__, max(until, earlier_until))
        if now - self._logged_at.get(feature, -math.inf) > LOG_INTERVAL:
            self._logged_at[feature] = now
            log.error("feature failed", feature=feature, exc_info=error)

    def warnings(self) -> list[str]:
        return [
            f"The feature {feature} failed ({error}), so what it shows may be absent or out of"
            " date. Gaps are still found, and stops still work. Please report this, with the log."
            for feature, (error, until) in self._latest.copy().items()
            if time.monotonic() < until
        ]
