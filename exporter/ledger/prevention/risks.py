"""What a checkup says of a stream: the ways in which it may lose data that is not lost yet."""

from enum import StrEnum

from msgspec import Struct


class Verdict(StrEnum):
    RISK = "risk"
    UNCHECKED = "not_checked"
    SOUND = "sound"


class Result(Struct, frozen=True):
    check: str
    verdict: Verdict
    detail: str  # What was seen. Of a risk, also why it loses data.
    remedy: str = ""
    commands: tuple[str, ...] = ()


class Retention(Struct, frozen=True):
    """When Kafka may delete a record. None is no limit."""

    seconds: float | None
    bytes: int | None  # Of each partition.


class Checkup(Struct, frozen=True):
    at: float
    results: list[Result]
    retention: Retention | None  # None: not known.
