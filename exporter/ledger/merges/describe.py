"""Takes the picture of a stream's merges."""

from exporter.ledger.completeness.views import Completeness
from exporter.ledger.merges import days
from exporter.ledger.merges.days import DAY
from exporter.ledger.merges.views import JobView
from exporter.ledger.merges.why import Inquiry
from exporter.ledger.picture.views import ReceiverView
from exporter.ledger.stream import StreamLedger


def inquiry(ledger: StreamLedger, name: str, receivers: list[ReceiverView], now: float) -> Inquiry:
    settings = ledger.settings.completeness.jobs[name]
    own = (each.completeness for each in receivers if each.name == settings.receiver)
    return Inquiry(settings, ledger.state.completeness.jobs[name], next(own, Completeness()), now)


def jobs(ledger: StreamLedger, receivers: list[ReceiverView], now: float) -> list[JobView]:
    spent = len(ledger.state.completeness.budget.spent(now))
    names = ledger.settings.completeness.jobs
    return [_job(inquiry(ledger, name, receivers, now), spent) for name in names]


def _job(inquiry: Inquiry, spent: int) -> JobView:
    settings, job, _, now = inquiry
    zone, budget = settings.zone, settings.call_budget
    yesterday = days.today(zone, now) - DAY
    unmerged = job.unmerged(settings, yesterday)
    merged = max(filter(job.has_merged, job.runs), default=None)
    was_asked = budget is not None and (job.asked_at or job.problem) is not None
    return JobView(
        name=settings.name,
        receiver=settings.receiver,
        zone=str(zone),
        latest=inquiry.explain(yesterday),
        is_late=bool(unmerged) and now > days.at(unmerged[0] + DAY, settings.deadline, zone),
        blocked_days=len(unmerged[1:]),
        merged_through=days.last_instant(merged, zone) if merged else None,
        dataworks_up=job.problem is None if was_asked else None,
        dataworks_problem=job.problem if was_asked else None,
        calls_left=None if budget is None else max(0, budget - spent),
    )
