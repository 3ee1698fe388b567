"""What each kind of failed run means, and its remedy."""

from datetime import date

from exporter.ledger.merges.clues import Clue, Kind
from exporter.ledger.merges.days import DAY


def explain_failure(day: date, clue: Clue | None) -> tuple[str, str]:
    match clue:
        case Clue(kind=Kind.BASE_MISSING):
            return (
                f"{day} failed: the base table has no partition for {day - DAY}.",
                f"Run {day - DAY} first. If a table's full load never finished, remove that table"
                " from the sync and add it again.",
            )
        case Clue(kind=Kind.FLOW_CONTROL):
            return (
                f"{day} failed: MaxCompute's flow control refused so many subtasks at once.",
                "Lower the node's `concurrency` or stagger the merges, and run the day again."
                " Changing the tables or setting the sync up anew erases that setting.",
            )
        case Clue(kind=Kind.SQL_FAILED, code=code, instance=instance):
            facts = (f" with {code}" if code else "") + (
                f" in instance {instance}" if instance else ""
            )
            look = f"Look {code} up in MaxCompute's error codes" if code else "Open its Logview"
            return (
                f"{day} failed: a SQL subtask ended{facts or ' badly'}.",
                f"{look}, and run the day again.",
            )
        case None:
            return (
                f"{day} failed, and its log was not seen.",
                "Read the log, and run the day again.",
            )
    return (
        f"{day} failed, and its log shows no known cause.",
        "Read the log, and run the day again.",
    )
