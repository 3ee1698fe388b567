"""Builds the report from the archive's entries, one stream at a time."""

from collections import defaultdict
from collections.abc import Iterator

from exporter.features.incidents import grouping
from exporter.features.incidents.views import (
    GAP_SEEN,
    STOP_ENFORCED,
    Incident,
    IncidentGap,
    IncidentStop,
    Outcome,
    Report,
    TimelineEvent,
)
from exporter.model.clock import Instant
from exporter.status import wording
from exporter.status.describe import describe_location, describe_lost
from exporter.storage.archive import KEPT_DAYS
from exporter.storage.archive_entries import ArchivedAction, ArchivedGap, Dropped, Entry


class ReportBuilder:
    def __init__(
        self, since: float, now: Instant, stream: str | None, receiver: str | None
    ) -> None:
        self._since, self._now, self._stream, self._receiver = since, now, stream, receiver
        self.has_streams = False
        self.receivers: set[str | None] = set()  # All that are on record.
        self._incidents: list[Incident] = []
        self._other_actions: list[TimelineEvent] = []
        self._warnings: list[str] = []

    def add_stream(self, stream: str, entries: list[Entry | None]) -> None:
        """None stands for an entry that cannot be read."""
        gaps = [each for each in entries if isinstance(each, ArchivedGap)]
        actions = [each for each in entries if isinstance(each, ArchivedAction)]
        self.has_streams = True
        self.receivers |= {gap.receiver for gap in gaps} | {a.entry.receiver for a in actions}
        if self._receiver is not None:
            gaps = [gap for gap in gaps if gap.receiver == self._receiver]
            actions = [each for each in actions if each.entry.receiver in (None, self._receiver)]
        others = set(actions)
        for incident in grouping.into_incidents(gaps, actions):
            if self._is_in_period(_end_of(incident)):
                self._incidents.append(_incident(stream, incident, self._now))
                others -= set(incident.actions)
        in_period = (each for each in others if self._is_in_period(each.began))
        self._other_actions += [_action_event(stream, each) for each in in_period]
        self._warnings += self._what_is_lacking(stream, entries)

    def report(self, storage_problem: str | None) -> Report:
        warnings = list(self._warnings)
        if self._now.wall - self._since > KEPT_DAYS * 86400:
            warnings.append(f"Incidents are kept for {KEPT_DAYS} days, and the period is longer.")
        if storage_problem:
            warnings.append(f"The latest entries are not saved. {storage_problem}")
        incidents = sorted(self._incidents, key=lambda each: each.seen_at)
        others = sorted(self._other_actions, key=lambda each: (each.at, each.stream, each.event))
        scope = self._since, self._now.wall, self._stream, self._receiver
        return Report(*scope, warnings, incidents, others)

    def _is_in_period(self, end: Instant | None) -> bool:
        """By the wall clock as it was then or as it is now, since either may be the wrong one."""
        return end is None or max(end.wall, self._now.to_wall(end.monotonic)) >= self._since

    def _what_is_lacking(self, stream: str, entries: list[Entry | None]) -> Iterator[str]:
        for each in entries:
            if isinstance(each, Dropped) and self._is_in_period(each.through):
                yield (
                    f"Gaps or actions of {stream} up to {wording.moment(each.through.wall)} may be"
                    " lacking: there were more than could be kept."
                )
        if unreadable := entries.count(None):
            yield f"{wording.counted(unreadable, 'row')} on record for {stream} cannot be read."


def _end_of(incident: grouping.IncidentEntries) -> Instant | None:
    ends = [gap.ended for span in incident.spans for gap in span.gaps]
    ends += [stop.resumed for span in incident.spans for stop in span.stops]
    return None if None in ends else max(filter(None, ends))


def _incident(stream: str, incident: grouping.IncidentEntries, now: Instant) -> Incident:
    gaps = sorted((gap for span in incident.spans for gap in span.gaps), key=lambda gap: gap.opened)
    first, ended = gaps[0], _end_of(incident)
    return Incident(
        id=first.gap.id,
        stream=stream,
        topic=first.topic,
        receivers=sorted({span.receiver for span in incident.spans}),
        outcome=min(map(_outcome, gaps), key=list(Outcome).index),
        seen_at=first.opened.wall,
        ended_at=_wall(ended),
        seconds=(ended or now).monotonic - first.opened.monotonic,
        gaps=[_gap(each, now) for each in gaps],
        stops=[_stop(span.receiver, stop, now) for span in incident.spans for stop in span.stops],
        timeline=_timeline(stream, gaps, incident.actions),
    )


def _outcome(entry: ArchivedGap) -> Outcome:
    return Outcome(entry.gap.state) if entry.ended else Outcome.OPEN


def _gap(entry: ArchivedGap, now: Instant) -> IncidentGap:
    gap = entry.gap
    return IncidentGap(
        id=gap.id,
        receiver=entry.receiver,
        origin=gap.origin,
        cause=gap.cause,
        after=None if gap.after is None else str(gap.after),
        through=None if gap.through is None else str(gap.through),
        missing=[str(revision) for revision in gap.missing] or None,
        records=gap.records,
        lost=describe_lost(gap.lost) if gap.lost else None,
        revealed_by=describe_location(gap.revealed_by),
        passed=entry.was_passed,
        seen_at=entry.opened.wall,
        ended_at=_wall(entry.ended),
        seconds=(entry.ended or now).monotonic - entry.opened.monotonic,
        outcome=_outcome(entry),
    )


def _stop(receiver: str, stop: grouping.Stop, now: Instant) -> IncidentStop:
    action = stop.action
    return IncidentStop(
        receiver=receiver,
        who=action.entry.who,
        at=action.began.wall,
        enforcement=action.enforcement,
        enforced_at=_wall(action.enforced),
        resumed_at=_wall(stop.resumed),
        seconds=(stop.resumed or now).monotonic - action.began.monotonic,
    )


def _timeline(
    stream: str, gaps: list[ArchivedGap], actions: list[ArchivedAction]
) -> list[TimelineEvent]:
    gap_ids = defaultdict(list)
    for each in gaps:
        gap_ids[each.opened, each.receiver, GAP_SEEN].append(each.gap.id)
        if each.ended:
            gap_ids[each.ended, each.receiver, f"gap {each.gap.state}"].append(each.gap.id)
    events = [(each.began, _action_event(stream, each)) for each in actions]
    events += [
        (at, TimelineEvent(at.wall, stream, each.entry.receiver, STOP_ENFORCED, None, ""))
        for each in actions
        if (at := each.enforced)
    ]
    events += [
        (at, TimelineEvent(at.wall, stream, receiver, event, None, f"gap {wording.gap_ids(ids)}"))
        for (at, receiver, event), ids in gap_ids.items()
    ]
    # One evaluation sees a gap, stops the receiver and starts the repair, all at the same time.
    rank = {GAP_SEEN: 0, "stop": 1}
    events.sort(key=lambda each: (each[0].monotonic, rank.get(each[1].event, len(rank))))
    return [event for _, event in events]


def _action_event(stream: str, action: ArchivedAction) -> TimelineEvent:
    entry, at = action.entry, action.began
    detail = wording.audit_reason(entry, at)
    return TimelineEvent(at.wall, stream, entry.receiver, entry.action, entry.who, detail)


def _wall(instant: Instant | None) -> float | None:
    return instant.wall if instant else None
