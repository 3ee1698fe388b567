"""What is wrong with a stream's source, in words."""

from exporter.ledger.log.topic import MOST_ORIGINS
from exporter.ledger.picture import wording
from exporter.ledger.settings import RECENT
from exporter.ledger.stream import StreamLedger


def is_gone(ledger: StreamLedger) -> bool:
    """No one asked for a discovered topic by name, so its deletion is no failure."""
    return ledger.settings.discovered and ledger.outage is not None and ledger.outage.topic_missing


def is_stale(ledger: StreamLedger, now: float) -> bool:
    return now - (ledger.up_at or ledger.started_at) > ledger.settings.stale_after


def trouble_of(ledger: StreamLedger, now: float) -> str | None:
    if problem := ledger.outage.problem if ledger.outage else ledger.tail_problem:
        return str(problem)
    source = "GoldenGate" if ledger.settings.socket else "Kafka"
    if ledger.reading is None:
        return f"{source} has not answered yet."
    return f"{source} has stopped answering." if is_stale(ledger, now) else None


def failure_of(ledger: StreamLedger, now: float) -> str | None:
    problem = ledger.outage.problem if ledger.outage else ledger.tail_problem
    if problem and problem.incurable:
        return trouble_of(ledger, now)
    if is_stale(ledger, now) and not is_gone(ledger):
        silence = wording.duration(now - (ledger.up_at or ledger.started_at))
        return f"The stream has not been read for {silence}. {trouble_of(ledger, now)}"
    return None


def warnings_of(ledger: StreamLedger, now: float) -> list[str]:
    topic, invalid = ledger.topic, ledger.state.counters.last_invalid
    warnings = []
    if (trouble := trouble_of(ledger, now)) and not failure_of(ledger, now):
        warnings.append(trouble)
    warnings += ledger.state.changes.warnings(ledger.settings.format)
    if invalid and now - invalid.at < RECENT:
        where = f"The record at offset {invalid.offset} of partition {invalid.partition}"
        warnings.append(
            f"{'A recent record' if ledger.settings.socket else where} is unreadable"
            f" ({invalid.reason}). Find its producer, or correct the stream's format."
        )
    if legacy := [chain.origin for chain in topic.chains.values() if chain.legacy]:
        warnings.append(
            f"{_origins(legacy)} legacy messages, which name no previous revision, so one that"
            " never arrives cannot be noticed. Upgrade the sender."
        )
    if scattered := [chain.origin for chain in topic.chains.values() if chain.scattered]:
        warnings.append(
            f"{_origins(scattered)} one chain over several partitions, which can jam a receiver"
            " that checks order. Use a topic with one partition."
        )
    if topic.state.too_many_origins:
        warnings.append(f"Only the first {MOST_ORIGINS:,} origins are checked, and there are more.")
    if problem := ledger.sender_problem:
        warnings.append(f"The sender's checkpoint cannot be read: {problem}")
    return warnings


def _origins(names: list[str]) -> str:
    others = f" and {wording.counted(len(names) - 1, 'other')} send" if names[1:] else " sends"
    return f"Origin {names[0]}{others}"
