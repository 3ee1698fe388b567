"""Runs the checks on a stream. A check returns a Risk, or a sentence on why all is well."""

from collections.abc import Callable

from exporter.features.doctor.checks import brokers, records, topic
from exporter.features.doctor.model import CannotCheck, Risk, StreamFacts
from exporter.ledger.prevention.risks import Checkup, Result, Verdict

Check = Callable[[StreamFacts], Risk | str | None]  # None: the check does not apply.

CHECKS: tuple[Check, ...] = (
    topic.retention_time,
    topic.retention_size,
    topic.compaction,
    topic.replication,
    topic.min_in_sync,
    topic.unclean_election,
    brokers.auto_creation,
    brokers.log_directories,
    brokers.offset_expiry,
    records.partitions,
    records.message_size,
    records.versions,
    records.sender_ahead,
    topic.rights,
)


def run_checks(facts: StreamFacts, now: float) -> Checkup:
    """Runs every check that applies to the stream. It does no I/O."""
    results = [result for check in CHECKS if (result := _result(check, facts))]
    try:
        return Checkup(now, results, facts.retention)
    except CannotCheck:
        return Checkup(now, results, None)


def _result(check: Check, facts: StreamFacts) -> Result | None:
    try:
        found = check(facts)
    except CannotCheck as reason:
        return Result(check.__name__, Verdict.UNCHECKED, str(reason))
    if isinstance(found, Risk):
        return Result(
            check.__name__, Verdict.RISK, found.reason, found.remedy, tuple(found.commands)
        )
    return Result(check.__name__, Verdict.SOUND, found) if found else None
