"""Gaps"""

from exporter.ledger.judging.findings import GapState
from exporter.ledger.judging.holes import Cause
from exporter.ledger.picture.views import GapView, ReceiverView
from exporter.metrics.model import of_receiver


def _oldest_gap(receiver: ReceiverView) -> list[GapView]:
    return [gap for gap in receiver.gaps if gap.origin is not None][:1]


METRICS = (
    of_receiver("gaps_open", "Gaps that have not ended.", lambda r: len(r.gaps)),
    of_receiver(
        "gaps_passed",
        "Open gaps that it has gone past, so that its copy is wrong.",
        lambda r: sum(gap.state is GapState.PASSED for gap in r.gaps),
    ),
    of_receiver(
        "gaps_total",
        "Gaps that have opened.",
        lambda r: dict.fromkeys(Cause, 0) | r.gap_totals,
        "cause",
    ),
    of_receiver(
        "gap_after_revision",
        "The revision after which its oldest open gap begins.",
        lambda r: {gap.origin: float(gap.after) for gap in _oldest_gap(r) if gap.after},
        "origin",
    ),
    of_receiver(
        "gap_through_revision",
        "The last revision that its oldest open gap lacks.",
        lambda r: {gap.origin: float(gap.through) for gap in _oldest_gap(r) if gap.through},
        "origin",
    ),
)
