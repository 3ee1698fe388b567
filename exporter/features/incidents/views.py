"""The types of /api/v1/incidents. As in the status, times are wall time and revisions strings."""

from enum import StrEnum

from msgspec import Struct

from exporter.core.control.stops import Enforcement
from exporter.model.gaps import Cause
from exporter.status.views import LocationView, LostView

ROUTE = "/api/v1/incidents"

# The events of a timeline that are no audit entries.
GAP_SEEN = "gap seen"
STOP_ENFORCED = "stop enforced"


class Outcome(StrEnum):
    """The worst comes first."""

    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    REPAIRED = "repaired"
    WITHDRAWN = "withdrawn"


class IncidentGap(Struct, frozen=True):
    id: str
    receiver: str
    origin: str | None
    cause: Cause
    after: str | None
    through: str | None
    missing: list[str] | None
    records: int | None
    lost: LostView | None
    revealed_by: LocationView | None
    passed: bool | None  # While it was open, the receiver went on without the data.
    seen_at: float
    ended_at: float | None
    seconds: float  # So far, if it is open. The same holds for a stop and an incident.
    outcome: Outcome


class IncidentStop(Struct, frozen=True):
    receiver: str
    who: str
    at: float
    enforcement: Enforcement | None  # As it was last seen.
    enforced_at: float | None
    resumed_at: float | None
    seconds: float


class TimelineEvent(Struct, frozen=True):
    at: float
    stream: str
    receiver: str | None
    event: str
    who: str | None  # None: nobody did it, and the sidecar saw it.
    detail: str


class Incident(Struct, frozen=True):
    id: str  # That of its first gap.
    stream: str
    topic: str | None
    receivers: list[str]
    outcome: Outcome  # The worst of its gaps'.
    seen_at: float
    ended_at: float | None  # None: a gap is open, or a receiver is yet to be resumed.
    seconds: float
    gaps: list[IncidentGap]
    stops: list[IncidentStop]
    timeline: list[TimelineEvent]


class Report(Struct, frozen=True):
    since: float
    until: float
    stream: str | None
    receiver: str | None
    warnings: list[str]  # Why something may be lacking.
    incidents: list[Incident]
    other_actions: list[TimelineEvent]  # Audit entries that belong to no incident.

    @property
    def unfinished(self) -> list[Incident]:
        return [each for each in self.incidents if each.ended_at is None]
