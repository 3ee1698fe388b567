"""One function a check, under its own name. It gives a risk, or says what it found sound."""

from collections.abc import Callable

from exporter.features.doctor.case import Case, Unchecked
from exporter.features.doctor.checks import brokers, keeping, records, replicas, rights
from exporter.features.doctor.checks.risk import Risk
from exporter.ledger.prevention.risks import Checkup, Result, Verdict

Check = Callable[[Case], Risk | str | None]  # None: it does not apply to this stream.

CHECKS: tuple[Check, ...] = (
    keeping.retention_time,
    keeping.retention_size,
    keeping.compaction,
    replicas.replication,
    replicas.min_in_sync,
    replicas.unclean_election,
    brokers.auto_creation,
    brokers.log_directories,
    brokers.offset_expiry,
    records.partitions,
    records.message_size,
    records.versions,
    records.sender_ahead,
    rights.rights,
)


def examine(case: Case, now: float) -> Checkup:
    results = [result for check in CHECKS if (result := _result(check, case))]
    try:
        return Checkup(now, results, case.retention)
    except Unchecked:
        return Checkup(now, results, None)


def _result(check: Check, case: Case) -> Result | None:
    try:
        found = check(case)
    except Unchecked as why:
        return Result(check.__name__, Verdict.UNCHECKED, str(why))
    if isinstance(found, Risk):
        return Result(check.__name__, Verdict.RISK, found.why, found.remedy, tuple(found.commands))
    return Result(check.__name__, Verdict.SOUND, found) if found else None
