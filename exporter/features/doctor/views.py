"""What the doctor shows: the ways in which a stream may lose data that is not lost yet."""

from enum import StrEnum

from msgspec import Struct

from exporter.status.views import Section


class Verdict(StrEnum):
    RISK = "risk"
    UNCHECKED = "not_checked"
    SOUND = "sound"


class CheckResult(Struct, frozen=True):
    check: str
    verdict: Verdict
    detail: str  # What was seen, and for a risk also how it loses data.
    remedy: str = ""
    commands: tuple[str, ...] = ()


class Retention(Struct, frozen=True):
    """When Kafka may delete a record. None is no limit."""

    seconds: float | None
    bytes: int | None  # Of each partition.


class CheckReport(Struct, frozen=True):
    at: float
    results: list[CheckResult]
    retention: Retention | None  # None: not known.


class Outlook(Struct, frozen=True):
    """Seconds until retention reaches a queue, and until the queue is empty. None is unknown."""

    headroom_by_time: float | None = None  # Also None with no limit, or nothing queued.
    headroom_by_size: float | None = None
    catch_up: float | None = None  # Infinite, and null as JSON, while the queue does not shrink.
    is_not_shrinking: bool = False  # In JSON, it tells that null from an unknown one.

    @property
    def headroom(self) -> float | None:
        both = (self.headroom_by_time, self.headroom_by_size)
        return min((each for each in both if each is not None), default=None)


CHECK_REPORT = Section[CheckReport | None]("checkup", None)
OUTLOOK = Section("outlook", Outlook(), per_receiver=True)
