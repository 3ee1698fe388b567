"""Completeness and daily merges"""

from collections.abc import Callable

from exporter.ledger.merges.views import Cause, JobView
from exporter.ledger.picture.views import ReceiverView
from exporter.metrics.model import Metric, of_receiver, of_records, of_stream


def _of_merge(name: str, help: str, read: Callable[[JobView], float | None]) -> Metric:
    """Prometheus keeps the label `job` for itself."""
    return of_stream(name, help, lambda s: {job.name: read(job) for job in s.jobs}, "merge")


def _pending_tables(receiver: ReceiverView) -> int | None:
    load = receiver.completeness.full_load
    return None if load.is_done is None else len(load.pending)


METRICS = (
    of_receiver(
        "watermark_timestamp_seconds",
        "The source time through which the receiver has every change. Absent while unknown.",
        lambda r: r.completeness.watermark,
    ),
    of_receiver(
        "full_load_pending_tables",
        "Tables whose first full load the receiver does not have yet. Absent while unknown.",
        _pending_tables,
    ),
    of_records(
        "late_changes_total",
        "Changes whose source time was further out of order than watermark.disorder allows.",
        lambda s: s.late_changes,
    ),
    of_stream(
        "merge_state",
        "1 for how the merge of the last full day stands, 0 for the other causes.",
        lambda s: {(j.name, cause): j.latest.cause is cause for j in s.jobs for cause in Cause},
        "merge",
        "cause",
    ),
    _of_merge("merge_late", "1 while a day is past its deadline, unmerged.", lambda j: j.is_late),
    _of_merge(
        "merge_blocked_days",
        "Days that wait behind an earlier day that is not merged.",
        lambda j: j.blocked_days,
    ),
    _of_merge(
        "merged_through_timestamp_seconds",
        "The end of the latest day that is merged.",
        lambda j: j.merged_through,
    ),
    _of_merge(
        "dataworks_up",
        "0 while DataWorks cannot be asked about this merge.",
        lambda j: j.dataworks_up,
    ),
    _of_merge(
        "dataworks_calls_left",
        "What the last 24 hours have left of the budget, which all merges share.",
        lambda j: j.calls_left,
    ),
)
