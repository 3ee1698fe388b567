"""Gives findings a lasting identity: a gap opens once, may widen, and ends in one of three ways."""

from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct

from exporter.core.progress.holes import MAX_HOLES, MAX_LISTED
from exporter.model.gaps import Cause, Finding, Gap, GapState, Hole

MAX_ENDED = 50

_T = TypeVar("_T", Gap, Finding)
_BY_SEVERITY = (GapState.AHEAD, GapState.REACHED, GapState.PASSED)


class GapBook(Struct):
    open: list[Gap] = []  # Always changed in place, because the Receiver reads the same list.
    ended: list[Gap] = []
    totals: dict[Cause, int] = {}

    def reconcile(
        self,
        findings: list[Finding],
        disproved: list[tuple[str, Hole]],
        new_id: Callable[[], str],
        now: float,
    ) -> None:
        """Open or widen a gap for each proven finding, and end each gap that has no finding."""
        self._identify_gaps(findings)
        gaps_of, findings_of = _by_origin(self.open), _by_origin(findings)
        for finding in findings:
            if finding.is_gap:
                _widen(self._gap_for(finding, gaps_of[finding.origin], new_id, now), finding)
        for gap in list(self.open):
            own = [each for each in findings_of[gap.origin] if gap.matches(each.origin, each.hole)]
            if proven := [finding for finding in own if finding.is_gap]:
                gap.state = max((finding.state for finding in proven), key=_BY_SEVERITY.index)
                gap.skips_copies = any(finding.skips_copies for finding in proven)
                gap.first_copy = proven[0].first_copy
                gap.blocked_by = proven[0].hole.revealed_by
            elif not own:
                was_no_loss = gap.origin is None and not gap.is_of_missing_rows
                was_no_loss |= any(gap.matches(*each) for each in disproved)
                self.end(gap, GapState.WITHDRAWN if was_no_loss else GapState.REPAIRED, now)

    def end(self, gap: Gap, state: GapState, now: float) -> None:
        gap.state, gap.ended_at = state, now
        gap.blocked_by = gap.first_copy = None
        self.open.remove(gap)
        self.ended = [*self.ended[1 - MAX_ENDED :], gap]

    def _identify_gaps(self, findings: list[Finding]) -> None:
        """When a link identifies a loss, its gap keeps its id and takes on the revisions."""
        for gap in self.open:
            if gap.origin is None and not any(gap.matches(f.origin, f.hole) for f in findings):
                for finding in findings:
                    has_gap = any(each.matches(finding.origin, finding.hole) for each in self.open)
                    if finding.hole.outstanding and not has_gap:
                        _widen(gap, finding)
                        break

    def _gap_for(
        self, finding: Finding, same_origin: list[Gap], new_id: Callable[[], str], now: float
    ) -> Gap:
        for gap in same_origin:
            if gap.matches(finding.origin, finding.hole):
                return gap
        if len(same_origin) >= MAX_HOLES:
            return same_origin[-1]
        cause = finding.hole.cause
        self.totals[cause] = self.totals.get(cause, 0) + 1
        self.open.append(Gap(new_id(), finding.origin, cause, finding.state, now))
        same_origin.append(self.open[-1])
        return self.open[-1]


def _by_origin(items: list[_T]) -> defaultdict[str | None, list[_T]]:
    found = defaultdict(list)
    for item in items:
        found[item.origin].append(item)
    return found


def _widen(gap: Gap, finding: Finding) -> None:
    hole = finding.hole
    gap.origin, gap.records = finding.origin, finding.records
    gap.lost = finding.lost or gap.lost
    gap.revealed_by = gap.revealed_by or hole.revealed_by
    gap.commit_seen_at = gap.commit_seen_at or hole.commit_seen_at
    if finding.origin is not None:
        gap.after = hole.after if gap.after is None else min(gap.after, hole.after)
        gap.through = max(hole.through, gap.through or hole.through)
        gap.missing = sorted({*gap.missing, *hole.missing})[:MAX_LISTED]
