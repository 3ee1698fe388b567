"""Gives findings a lasting identity: a gap opens once, widens, and ends in one of three ways."""

from collections.abc import Callable

from msgspec import Struct

from exporter.ledger.judging.findings import Finding, GapState
from exporter.ledger.judging.holes import MOST_HOLES, MOST_NAMED, Cause, Hole
from exporter.ledger.log.spans import Place

MOST_ENDED = 50

_BY_GRAVITY = (GapState.AHEAD, GapState.REACHED, GapState.PASSED)


class Gap(Struct):
    id: str
    origin: str | None
    cause: Cause
    state: GapState
    opened_at: float
    after: int | None = None
    through: int | None = None
    missing: list[int] = []
    records: int | None = None
    revealed_by: Place | None = None
    blocked_by: Place | None = None  # What stands between the receiver and `resent_at`.
    resent_at: Place | None = None
    commit_seen_at: float | None = None
    overridden: bool = False  # A person resumed in spite of it, so it stops nothing again.
    ended_at: float | None = None

    def covers(self, origin: str | None, hole: Hole) -> bool:
        if origin is None or self.after is None or self.through is None:
            return origin is None and self.origin is None and not hole.doubt
        return origin == self.origin and hole.overlaps(self.after, self.through)

    def includes(self, origin: str, after: int, through: int) -> bool:
        if self.origin != origin or self.after is None or self.through is None:
            return False
        return self.after <= after and through <= self.through

    def widen(self, finding: Finding) -> None:
        hole = finding.hole
        self.origin, self.records = finding.origin, finding.records
        self.revealed_by = self.revealed_by or hole.revealed_by
        self.commit_seen_at = self.commit_seen_at or hole.commit_seen_at
        if finding.origin is not None:
            self.after = hole.after if self.after is None else min(self.after, hole.after)
            self.through = max(hole.through, self.through or hole.through)
            self.missing = sorted({*self.missing, *hole.missing})[:MOST_NAMED]


class GapBook(Struct):
    open: list[Gap] = []
    ended: list[Gap] = []
    totals: dict[Cause, int] = {}

    def reconcile(
        self,
        findings: list[Finding],
        excused: list[tuple[str, Hole]],
        new_id: Callable[[], str],
        now: float,
    ) -> None:
        self._name_unnamed(findings)
        for finding in findings:
            if finding.is_gap:
                self._gap_for(finding, new_id, now).widen(finding)
        for gap in list(self.open):
            own = [finding for finding in findings if gap.covers(finding.origin, finding.hole)]
            if certain := [finding for finding in own if finding.is_gap]:
                gap.state = max((finding.state for finding in certain), key=_BY_GRAVITY.index)
                gap.resent_at = certain[0].resent_at
                gap.blocked_by = certain[0].hole.revealed_by
            elif not own:
                had_it = gap.origin is None or any(gap.covers(*each) for each in excused)
                self.end(gap, GapState.WITHDRAWN if had_it else GapState.REPAIRED, now)

    def end(self, gap: Gap, state: GapState, now: float) -> None:
        gap.state, gap.ended_at = state, now
        gap.blocked_by = gap.resent_at = None
        self.open.remove(gap)
        self.ended = [*self.ended[1 - MOST_ENDED :], gap]

    def _name_unnamed(self, findings: list[Finding]) -> None:
        """A gap in unseen records becomes the gap that the next link reveals."""
        for gap in self.open:
            if gap.origin is None and not any(gap.covers(f.origin, f.hole) for f in findings):
                for finding in findings:
                    is_free = not any(g.covers(finding.origin, finding.hole) for g in self.open)
                    if finding.hole.owed and is_free:
                        gap.widen(finding)
                        break

    def _gap_for(self, finding: Finding, new_id: Callable[[], str], now: float) -> Gap:
        for gap in self.open:
            if gap.covers(finding.origin, finding.hole):
                return gap
        same_origin = [gap for gap in self.open if gap.origin == finding.origin]
        if len(same_origin) >= MOST_HOLES:
            return same_origin[-1]
        cause = finding.hole.cause
        self.totals[cause] = self.totals.get(cause, 0) + 1
        self.open.append(Gap(new_id(), finding.origin, cause, finding.state, now))
        return self.open[-1]
