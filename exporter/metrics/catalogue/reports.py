"""What receivers report of themselves"""

from collections.abc import Callable

from exporter.ledger.picture.views import ReportView
from exporter.metrics.model import Metric, Values, of_receiver


def _reported(name: str, help: str, read: Callable[[ReportView], Values], *labels: str) -> Metric:
    return of_receiver(
        f"receiver_{name}", help, lambda r: read(r.report) if r.report else None, *labels
    )


def _count(name: str, help: str) -> Metric:
    return _reported(f"{name}_total", help, lambda report: report.counts[name])


METRICS = (
    _reported("report_timestamp_seconds", "When it last reported.", lambda r: r.at),
    _reported("queue_depth", "Items in its own queue.", lambda r: r.queue_depth),
    _reported(
        "queue_oldest_timestamp_seconds",
        "When the oldest item in its own queue arrived.",
        lambda r: r.queue_oldest_at,
    ),
    _reported(
        "stage_seconds_total",
        "Time spent in receiving, validating, writing and checkpointing.",
        lambda r: r.stage_seconds,
        "stage",
    ),
    _count("reconnects", "Times that it connected again."),
    _count("duplicates", "Duplicates that it skipped."),
    _count("idempotency_conflicts", "Writes that met a row which was there already."),
    _count("dead_letters", "Records that it set aside as dead letters."),
)
