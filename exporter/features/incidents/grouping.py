"""Groups one stream's archived gaps and audit entries into incidents.

1. A receiver's gaps and stops that overlap in time belong together. Without a gap, they are no
   incident.
2. Other receivers join an incident that is not over, and was first seen up to SAME_LOSS_WITHIN
   before. The limit keeps one receiver that nobody repairs from collecting every later loss.
3. An incident has the actions on its receivers and on the stream while it lasted, the hold that was
   in force when it began, and the rest of a repair that was started for it.

All times here are monotonic.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from exporter.model.clock import Instant
from exporter.storage.archive_entries import ArchivedAction, ArchivedGap

SAME_LOSS_WITHIN = 300


class Stop(NamedTuple):
    action: ArchivedAction
    resumed: Instant | None


@dataclass
class ReceiverSpan:
    """The time in which one receiver had a gap or a stop, without a break."""

    receiver: str
    start: float
    end: float = -math.inf
    gaps: list[ArchivedGap] = field(default_factory=list)
    stops: list[Stop] = field(default_factory=list)

    @property
    def seen_at(self) -> float:
        return self.gaps[0].opened.monotonic


@dataclass
class IncidentEntries:
    """The archive's entries that belong to one incident."""

    spans: list[ReceiverSpan]
    end: float
    actions: list[ArchivedAction] = field(default_factory=list)

    @property
    def seen_at(self) -> float:
        return self.spans[0].seen_at


def into_incidents(gaps: list[ArchivedGap], actions: list[ArchivedAction]) -> list[IncidentEntries]:
    actions = sorted(actions, key=_time)
    incidents: list[IncidentEntries] = []
    for span in sorted(_spans(gaps, actions), key=lambda span: (span.seen_at, span.receiver)):
        last = incidents[-1] if incidents else None
        if last and span.seen_at <= min(last.end, last.seen_at + SAME_LOSS_WITHIN):
            last.spans.append(span)
            last.end = max(last.end, span.end)
        else:
            incidents.append(IncidentEntries([span], span.end))
    by_receiver = defaultdict(list)
    for action in actions:
        by_receiver[action.entry.receiver].append(action)
    holds = [each for each in actions if each.entry.hold_seconds is not None]
    for each in incidents:
        each.actions = _hold_at(each.seen_at, holds)
        each.actions += _between(by_receiver[None], each.seen_at, each.end)
        each.actions += _rest_of_repair(each, by_receiver[None])
        for span in each.spans:
            each.actions += _between(by_receiver[span.receiver], span.start, span.end)
    return incidents


def _spans(gaps: list[ArchivedGap], actions: list[ArchivedAction]) -> Iterator[ReceiverSpan]:
    periods: list[tuple[str, float, Instant | None, ArchivedGap | Stop]] = []
    periods += [(gap.receiver, gap.opened.monotonic, gap.ended, gap) for gap in gaps]
    periods += [(name, _time(stop.action), stop.resumed, stop) for name, stop in _stops(actions)]
    spans: list[ReceiverSpan] = []
    for receiver, start, end, item in sorted(periods, key=lambda period: period[:2]):
        if not spans or spans[-1].receiver != receiver or spans[-1].end < start:
            spans.append(ReceiverSpan(receiver, start))
        span = spans[-1]
        span.end = max(span.end, end.monotonic if end else math.inf)
        if isinstance(item, Stop):
            span.stops.append(item)
        else:
            span.gaps.append(item)
    return (span for span in spans if span.gaps)


def _stops(actions: list[ArchivedAction]) -> Iterator[tuple[str, Stop]]:
    next_resume: dict[str | None, Instant] = {}
    for action in reversed(actions):
        entry = action.entry
        if entry.action == "resume":
            next_resume[entry.receiver] = action.began
        elif entry.action == "stop" and entry.receiver is not None:
            resumed = action.ended and next_resume.get(entry.receiver, action.ended)
            yield entry.receiver, Stop(action, resumed)


def _hold_at(time: float, holds: list[ArchivedAction]) -> list[ArchivedAction]:
    """Each hold replaces the one before."""
    index = bisect_left(holds, time, key=_time)
    latest = holds[max(0, index - 1) : index]
    return [hold for hold in latest if time < _time(hold) + (hold.entry.hold_seconds or 0)]


def _rest_of_repair(
    incident: IncidentEntries, of_stream: list[ArchivedAction]
) -> list[ArchivedAction]:
    """A repair records its outcome last, when the gaps have ended and the receivers run."""
    repairs = [each.entry.action for each in incident.actions if _is_of_repair(each)]
    if repairs[-1:] != ["repair"]:
        return []
    first = bisect_right(of_stream, incident.end, key=_time)
    for index in range(first, len(of_stream)):
        if _is_of_repair(action := of_stream[index]):
            return [] if action.entry.action == "repair" else of_stream[first : index + 1]
    return []


def _is_of_repair(action: ArchivedAction) -> bool:
    """Whether it is a repair's start, "repair", or its end, such as "repair failed"."""
    return action.entry.action.partition(" ")[0] == "repair"


def _between(actions: list[ArchivedAction], start: float, end: float) -> list[ArchivedAction]:
    return actions[bisect_left(actions, start, key=_time) : bisect_right(actions, end, key=_time)]


def _time(action: ArchivedAction) -> float:
    return action.began.monotonic
