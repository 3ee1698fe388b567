"""What people, schedulers and queries may tell a ledger of completeness and merges."""

from datetime import date

from exporter.ledger.changes.changes import MOST_TABLES
from exporter.ledger.control import Order, Refused
from exporter.ledger.events import Problem
from exporter.ledger.stream import StreamLedger


def vouch(ledger: StreamLedger, name: str, order: Order) -> None:
    """Let the watermark pass the blind spots that hold it now."""
    doubts = ledger.state.completeness.watermarks[name].doubts
    if not order.reason:
        raise Refused("Vouching needs a reason.")
    if not doubts.holding:
        raise Refused(f"No blind spot holds the watermark of {name}.")
    reasons = ", ".join(dict.fromkeys(spot.reason for spot in doubts.holding))
    doubts.vouch()
    ledger.record(order.act("vouch", ledger.receivers[name], f"blind spot ({reasons})"))


def note_queried_loads(ledger: StreamLedger, name: str, answer: dict[str, int] | Problem) -> None:
    loads = ledger.state.completeness.loads[name]
    if isinstance(answer, Problem):
        loads.queried, loads.query_problem = None, str(answer)
    else:
        loads.queried, loads.query_problem = {t: bool(done) for t, done in answer.items()}, None


def restart_chain(ledger: StreamLedger, name: str, day: date, order: Order) -> None:
    """From now on this day waits for no earlier one."""
    settings = ledger.settings.completeness.jobs[name]
    if not order.reason:
        raise Refused("Starting a chain afresh needs a reason.")
    ledger.state.completeness.jobs[name].restart(settings, day, order.at)
    ledger.record(order.act("restart", ledger.receivers[settings.receiver], f"{name} from {day}"))


def report_loads(ledger: StreamLedger, name: str, tables: list[str], is_done: bool) -> None:
    loads = ledger.state.completeness.loads[name]
    reported = loads.reported | {table.casefold(): is_done for table in tables}
    if len(reported) > MOST_TABLES:
        raise Refused(f"No more than {MOST_TABLES:,} tables can be reported.")
    loads.reported = reported
