"""What the user has said of a stream's completeness. Durations are in seconds."""

from datetime import date, time, tzinfo

from msgspec import Struct


class LoadSettings(Struct, frozen=True):
    tables: tuple[str, ...] = ()
    has_query: bool = False


class JobSettings(Struct, frozen=True):
    name: str
    receiver: str
    zone: tzinfo
    deadline: time
    slow_after: float = 3600
    since: date | None = None
    call_budget: int | None = None  # A day's calls to DataWorks, if that is asked about it.


class CompletenessSettings(Struct, frozen=True):
    disorder: float = 0
    idle_after: float | None = None
    loads: dict[str, LoadSettings] = {}  # By receiver.
    jobs: dict[str, JobSettings] = {}
