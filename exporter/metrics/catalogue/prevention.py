"""Loss that can still be prevented"""

from exporter.ledger.picture.views import StreamView
from exporter.ledger.prevention.risks import Result, Verdict
from exporter.metrics.model import of_receiver, of_stream


def _made(stream: StreamView) -> list[Result]:
    results = stream.checkup.results if stream.checkup else []
    return [each for each in results if each.verdict is not Verdict.UNCHECKED]


METRICS = (
    of_stream(
        "doctor_risk",
        "1 where this check finds a way to lose data. Absent where it could not be made.",
        lambda s: {each.check: each.verdict is Verdict.RISK for each in _made(s)},
        "check",
    ),
    of_stream(
        "doctor_unchecked",
        "Checks that could not be made.",
        lambda s: len(s.checkup.results) - len(_made(s)) if s.checkup else None,
    ),
    of_receiver(
        "retention_headroom_seconds",
        "Until retention may delete the oldest queued record, by time or by size."
        " Absent where that is unknown or unlimited, and while the queue is empty.",
        lambda r: r.outlook.headroom,
    ),
    of_receiver(
        "catch_up_seconds",
        "Until the queue is empty, at the pace of the last 5 minutes."
        " +Inf while it does not shrink.",
        lambda r: r.outlook.catch_up,
    ),
)
