"""What the senders must send again, and the steps by which a person has them do it."""

from collections.abc import Iterator, Mapping
from functools import partial

from exporter.core.snapshot import LedgerSnapshot, ReceiverSnapshot
from exporter.features.repair.settings import RepairSettings
from exporter.features.repair.views import PlanStep, StepKind
from exporter.formats import FORMATS
from exporter.formats.dialects import Dialect
from exporter.model.commands import MovePlan
from exporter.model.gaps import Cause, GapState
from exporter.status.wording import listed
from tlsync import NOTHING

_UNSEEN = " The sidecar cannot see this step, and ticks it once the copies have arrived."


def resend_points(receiver: ReceiverSnapshot, plan: MovePlan) -> dict[str, int]:
    """By origin, the revision after which the receiver needs copies."""
    points = {name: receiver.origins[name].applied_revision for name in plan.origins_to_resend}
    for gap in receiver.gaps:
        if gap.origin is None or not gap.can_be_resent:
            continue
        if gap.state is GapState.PASSED:
            known = points.get(gap.origin, gap.after)
            points[gap.origin] = min(or_nothing(known), or_nothing(gap.after))
        elif gap.cause is Cause.CONFLICT:
            # A restore may show in its checkpoint before its commits.
            points[gap.origin] = receiver.origins[gap.origin].checkpoint
    return {name: or_nothing(after) for name, after in points.items()}


def or_nothing(revision: int | None) -> int:
    return NOTHING if revision is None else revision


def describe_resend(points: Mapping[str, int]) -> str:
    wanted = (
        f"origin {name} " + ("from its first" if after == NOTHING else f"after {after}")
        for name, after in points.items()
    )
    return listed(list(wanted))


def resend_by_hand(
    ledger: LedgerSnapshot, settings: RepairSettings, points: Mapping[str, int], is_done: bool
) -> Iterator[PlanStep]:
    step = partial(PlanStep, done=is_done, kind=StepKind.RESEND)
    # Only one sender's database is configured, and another's may be of another kind.
    is_configured = len(ledger.chains) == 1 or all(
        origin in (ledger.sender_revisions or ()) for origin in points
    )
    dialect = settings.dialects.get(None) if is_configured else None
    dialect = dialect or Dialect.UNKNOWN
    sql = FORMATS[ledger.settings.format].sender_sql(dialect)
    senders = "senders" if len(points) > 1 else "sender"
    detail = "Nothing new may come between the copies. Pause all before any sends again."
    if sql:
        detail += f" Run this in the database of each.{dialect.note}"
    yield step(
        f"Pause the {senders} of origin {listed(list(points))}",
        detail + _UNSEEN,
        _statements(sql.pause()) if sql else [],
        subject="pause",
    )
    if not sql:
        detail = f"In order, with their first links and commit times: {describe_resend(points)}."
        yield step("Send the changesets again", detail, subject="send")
        return
    detail = (
        "Repeat this query until both values are equal. If it is told to send again in the"
        " middle of a round, it skips the lost changesets, and the receiver does not notice."
    )
    yield step(
        "Wait until its round has ended",
        detail,
        _statements([sql.check_idle()]),
        subject="wait",
    )
    for origin, after in points.items():
        what = "everything" if after == NOTHING else f"all after revision {after}"
        detail = f"Run this in its database.{_UNSEEN}"
        title = f"Have origin {origin} send {what} again"
        yield step(title, detail, _statements(sql.resend(after)), subject=f"send {origin}")
    detail = "Only then does it send the copies."
    yield step(f"Unpause the {senders}", detail, _statements(sql.unpause()), subject="unpause")


def _statements(sql: list[str]) -> list[str]:
    return [f"{each};" for each in sql]
