"""Takes the picture of a ledger."""

from exporter.ledger.datastreams.socket_view import as_data_stream
from exporter.ledger.merges.describe import jobs
from exporter.ledger.picture.gap_view import describe_blind_spots
from exporter.ledger.picture.receiver_view import describe_receiver, with_dead_letters
from exporter.ledger.picture.troubles import failure_of, is_gone, is_stale, warnings_of
from exporter.ledger.picture.views import (
    Operation,
    OriginView,
    PartitionView,
    StreamView,
)
from exporter.ledger.stream import StreamLedger


def describe(
    ledger: StreamLedger, now: float, dead_letters: dict[str, StreamLedger] | None = None
) -> StreamView:
    """`dead_letters` are the ledgers of the receivers' dead-letter topics."""
    settings, state, topic = ledger.settings, ledger.state, ledger.topic
    counters, leaderless = state.counters, ledger.leaderless
    receivers = [describe_receiver(ledger, receiver, now) for receiver in ledger.receivers.values()]
    for index, view in enumerate(receivers):
        if letters := (dead_letters or {}).get(view.name):
            receivers[index] = with_dead_letters(view, letters, now)
    lag = sum(max(0, log.end - log.next) for log in topic.logs.values())
    layouts = ledger.reading.layouts if ledger.reading else {}
    described = StreamView(
        name=settings.name,
        topic=settings.topic,
        format=settings.format,
        tailed=settings.tailed,
        discovered=settings.discovered,
        quiet=settings.quiet,
        sums_partitions=settings.sums_partitions,
        brokers=ledger.reading.brokers if ledger.reading else None,
        up=is_gone(ledger) or (ledger.is_up and not is_stale(ledger, now)),
        failure=failure_of(ledger, now),
        problem=ledger.outage.problem if ledger.outage else ledger.tail_problem,
        warnings=warnings_of(ledger, now),
        last_poll_at=ledger.reading.ended if ledger.reading else None,
        reconnects=counters.reconnects,
        tail_lag=lag if ledger.reading and not is_stale(ledger, now) else None,
        partitions=[
            PartitionView(
                p, log.start, log.end, log.next, log.generation, p not in leaderless, layouts.get(p)
            )
            for p, log in sorted(topic.logs.items())
        ],
        origins=[
            OriginView(chain.origin, str(chain.highest), chain.legacy, chain.scattered)
            for chain in topic.chains.values()
        ],
        received_at=counters.received_at,
        changesets=counters.changesets,
        bytes=counters.bytes,
        duplicates=counters.duplicates,
        conflicts=counters.conflicts,
        unchecked=counters.unchecked,
        invalid=dict(counters.invalid),
        last_invalid=counters.last_invalid,
        operations=[Operation(*key, *totals) for key, totals in counters.operations.items()],
        blind_spots=[
            spot for name in ledger.receivers for spot in describe_blind_spots(ledger, name)
        ],
        changes=state.changes.view(settings.format),
        blind_spots_total=counters.blind_spots,
        checkup=ledger.checkup,
        late_changes=state.completeness.latecomers.total,
        jobs=jobs(ledger, receivers, now),
        held_until=state.held_until if state.held_until > now else None,
        acts=state.acts,
        receivers=receivers,
    )
    return as_data_stream(described, ledger, now)
