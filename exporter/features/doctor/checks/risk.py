"""What a check finds, and the words that several checks share."""

from collections.abc import Sequence
from typing import NamedTuple

from exporter.features.doctor.case import Case, Unchecked
from exporter.ledger.picture.wording import duration

SPARE = 2  # A mend leaves room, or a delay that still grows would undo it at once.


class Risk(NamedTuple):
    why: str  # What was seen, and how it loses data.
    remedy: str
    commands: Sequence[str] = ()


def need(case: Case) -> str:
    if slowest := case.slowest:
        return f"twice the {duration(slowest.delay)} that {slowest.name} has been behind"
    return f"an outage of {duration(case.outage)}"


def enough(case: Case, seen: str) -> str:
    """Enough for the stated outage is not yet enough for a receiver whose delay is not known."""
    for reader in case.traffic.readers:
        if reader.problem:
            why = reader.problem.message
            raise Unchecked(f"{seen}, but the delay of {reader.name} is not known. {why}")
    return f"{seen}, enough for {need(case)}."


def size(count: float) -> str:
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if count >= scale:
            return f"{count / scale:,.1f} {unit}"
    return f"{count:.0f} bytes"
