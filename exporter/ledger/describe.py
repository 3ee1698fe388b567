"""Takes the picture of a ledger."""

from copy import deepcopy

from msgspec.structs import replace

from exporter.ledger import wording
from exporter.ledger.completeness.describe import completeness
from exporter.ledger.events import Group
from exporter.ledger.gaps import Gap
from exporter.ledger.merges.describe import jobs
from exporter.ledger.queue import Queue, measure
from exporter.ledger.receiver import BlindSpot, Receiver
from exporter.ledger.settings import RECENT
from exporter.ledger.socket_view import as_data_stream
from exporter.ledger.spans import Place
from exporter.ledger.states import state_of
from exporter.ledger.stream import StreamLedger
from exporter.ledger.topic import MOST_ORIGINS
from exporter.ledger.views import (
    BlindSpotView,
    DeadLetterKind,
    DeadLetters,
    GapView,
    Operation,
    OriginView,
    PartitionView,
    PlaceView,
    ReceiverView,
    ReportView,
    StopView,
    StreamView,
)
from tlsync import NOTHING
from tlsync.report import Accepted

_UNKNOWN_QUEUE = Queue(None, None, None, exact=False)


def describe(
    ledger: StreamLedger, now: float, dead_letters: dict[str, StreamLedger] | None = None
) -> StreamView:
    """`dead_letters` are the ledgers of the receivers' dead-letter topics."""
    settings, state, topic = ledger.settings, ledger.state, ledger.topic
    counters, leaderless = state.counters, ledger.leaderless
    receivers = [_receiver(ledger, receiver, now) for receiver in ledger.receivers.values()]
    for index, view in enumerate(receivers):
        if letters := (dead_letters or {}).get(view.name):
            receivers[index] = _with_dead_letters(view, letters, now)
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
        up=_is_gone(ledger) or (ledger.is_up and not _is_stale(ledger, now)),
        failure=_failure(ledger, now),
        problem=ledger.outage.problem if ledger.outage else ledger.tail_problem,
        warnings=_warnings(ledger, now),
        last_poll_at=ledger.reading.ended if ledger.reading else None,
        reconnects=counters.reconnects,
        tail_lag=lag if ledger.reading and not _is_stale(ledger, now) else None,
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
        blind_spots=[spot for name in ledger.receivers for spot in _blind_spots(ledger, name)],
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


def _is_gone(ledger: StreamLedger) -> bool:
    """No one asked for a discovered topic by name, so its deletion is no failure."""
    return ledger.settings.discovered and ledger.outage is not None and ledger.outage.topic_missing


def _is_stale(ledger: StreamLedger, now: float) -> bool:
    return now - (ledger.up_at or ledger.started_at) > ledger.settings.stale_after


def _trouble(ledger: StreamLedger, now: float) -> str | None:
    if problem := ledger.outage.problem if ledger.outage else ledger.tail_problem:
        return str(problem)
    source = "GoldenGate" if ledger.settings.socket else "Kafka"
    if ledger.reading is None:
        return f"{source} has not answered yet."
    return f"{source} has stopped answering." if _is_stale(ledger, now) else None


def _failure(ledger: StreamLedger, now: float) -> str | None:
    problem = ledger.outage.problem if ledger.outage else ledger.tail_problem
    if problem and problem.incurable:
        return _trouble(ledger, now)
    if _is_stale(ledger, now) and not _is_gone(ledger):
        silence = wording.duration(now - (ledger.up_at or ledger.started_at))
        return f"The stream has not been read for {silence}. {_trouble(ledger, now)}"
    return None


def _warnings(ledger: StreamLedger, now: float) -> list[str]:
    topic, invalid = ledger.topic, ledger.state.counters.last_invalid
    warnings = []
    if (trouble := _trouble(ledger, now)) and not _failure(ledger, now):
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


def _receiver(ledger: StreamLedger, receiver: Receiver, now: float) -> ReceiverView:
    state, name = receiver.state, receiver.settings.name
    unknown = _trouble(ledger, now)
    if not unknown and (leaderless := ledger.leaderless):
        unknown = f"Partition {leaderless[0]} has no leader, so its queue is not known."
    queue = _queue(ledger, receiver, now)
    gaps = [_gap(ledger, name, gap) for gap in state.gaps.open]
    spots = _blind_spots(ledger, name)
    stop, enforcement = state.stops.latch, state.stops.enforcement
    is_current = not _is_stale(ledger, now) and not state.group_problem
    membership = _group(ledger, name).membership if is_current else None
    owners = membership.owners if membership else {}
    present, detail = state_of(receiver, queue, gaps, spots, unknown, now, membership)
    has_checkpoint = state.checkpoint is not None and state.checkpoint_problem is None
    return ReceiverView(
        name=name,
        group=receiver.settings.group,
        state=present,
        detail=detail,
        warnings=[*_brake_warnings(receiver), *list(dict.fromkeys(s.summary for s in spots))[:3]],
        checks_order=receiver.settings.checks_order,
        quiet=receiver.settings.quiet,
        members=state.members if is_current else None,
        group_state=membership.state if membership else None,
        group_protocol=membership.protocol if membership else None,
        owners={p: owner for p, owner in owners.items() if p in state.waiting},
        commits_known=is_current,
        committed_revisions=_committed(receiver),
        committed_offsets=dict(state.commits),
        checkpoint_up=has_checkpoint if receiver.settings.has_checkpoint else None,
        queue=queue,
        outlook=ledger.paces[name].outlook(queue, ledger.checkup, now),
        completeness=completeness(ledger, name, _trouble(ledger, now)),
        rewinds=state.rewinds,
        latency=replace(state.latency, counts=list(state.latency.counts)),
        gaps=gaps,
        ended_gaps=[_gap(ledger, name, gap) for gap in state.gaps.ended],
        gap_totals=dict(state.gaps.totals),
        stop=StopView(stop.who, stop.at, stop.reason, enforcement, state.stops.overrun_at)
        if stop and enforcement
        else None,
        stops_total=state.stops.total,
        brakes=deepcopy(state.stops.brakes),
        unready_brakes=state.stops.unready,
        brake_failures=state.stops.brake_failures,
        accepted=[
            Accepted(origin, str(span.low), str(span.high))
            for origin, footing in state.footings.items()
            for span in footing.accepted
        ],
        report=_report(receiver, now),
    )


def _group(ledger: StreamLedger, receiver: str) -> Group:
    return (ledger.reading.groups.get(receiver) if ledger.reading else None) or Group()


def _brake_warnings(receiver: Receiver) -> list[str]:
    stops = receiver.state.stops
    failed = {
        name: f"The brake {name} failed to {'stop' if brake.wanted else 'resume'} it, and is being"
        f" tried again: {brake.error}."
        for name, brake in stops.brakes.items()
        if brake.error
    }
    unready = {name: f"The brake {name} would fail: {why}." for name, why in stops.unready.items()}
    return list((unready | failed).values())


def _report(receiver: Receiver, now: float) -> ReportView | None:
    reports = receiver.state.reports
    if not reports.instances:
        return None
    fresh = reports.since(now - receiver.stream.stale_after)
    depths = [each.queue_depth for each in fresh if each.queue_depth is not None]
    return ReportView(
        at=max(instance.at for instance in reports.instances.values()),
        instances=len(fresh),
        queue_depth=sum(depths) if depths else None,
        queue_oldest_at=min(filter(None, (each.queue_oldest_at for each in fresh)), default=None),
        counts=dict(reports.counts),
        stage_seconds=dict(reports.stage_seconds),
    )


def _queue(ledger: StreamLedger, receiver: Receiver, now: float) -> Queue:
    state, outage = receiver.state, ledger.outage
    is_old = now - state.commits_at > ledger.settings.stale_after
    if is_old or not ledger.topic.logs or (outage and outage.topic_missing):
        return _UNKNOWN_QUEUE
    queue = measure(receiver)
    if ledger.leaderless:
        return replace(queue, exact=False) if queue.depth else _UNKNOWN_QUEUE
    return queue


def _committed(receiver: Receiver) -> dict[str, str]:
    state, committed = receiver.state, {}
    for origin in receiver.topic.chains:
        revision = receiver.checkpointed(state.checkpoint, origin)
        if revision is None and state.has_committed and not receiver.settings.has_checkpoint:
            revision = receiver.footing(origin).has
        if revision is not None and revision != NOTHING:
            committed[origin] = str(revision)
    return committed


def _with_dead_letters(view: ReceiverView, ledger: StreamLedger, now: float) -> ReceiverView:
    counters, topic = ledger.state.counters, ledger.settings.topic
    (reader,) = ledger.receivers.values()
    # Connect and Spring make the topic with its first letter, so until then there are none.
    is_missing = ledger.outage is not None and ledger.outage.topic_missing
    letters = DeadLetters(
        topic=topic,
        total=counters.changesets,
        held=0 if is_missing else _queue(ledger, reader, now).depth,
        last_at=counters.arrived_at,
        kinds=[DeadLetterKind(*key, count) for key, (count, _) in counters.operations.items()],
    )
    warnings = list(view.warnings)
    if letters.last_at and now - letters.last_at < RECENT:
        age = wording.duration(now - letters.last_at)
        warnings.append(f"A dead letter arrived in {topic} {age} ago. Read it and send it again.")
    if not is_missing and (failure := _failure(ledger, now)):
        warnings.append(f"Its dead letters cannot be counted. {failure}")
    return replace(view, dead_letters=letters, warnings=warnings)


def _gap(ledger: StreamLedger, receiver: str, gap: Gap) -> GapView:
    view = GapView(
        id=gap.id,
        stream=ledger.settings.name,
        receiver=receiver,
        origin=gap.origin,
        cause=gap.cause,
        state=gap.state,
        after=_text(gap.after),
        through=_text(gap.through),
        missing=[str(revision) for revision in gap.missing] or None,
        records=gap.records,
        revealed_by=_place(gap.revealed_by),
        blocked_by=_place(gap.blocked_by),
        resent_at=_place(gap.resent_at),
        commit_seen_at=gap.commit_seen_at,
        overridden=gap.overridden,
        opened_at=gap.opened_at,
        ended_at=gap.ended_at,
    )
    return replace(view, summary=wording.gap_summary(view), repair=wording.gap_repair(view))


def _blind_spots(ledger: StreamLedger, receiver: str) -> list[BlindSpotView]:
    def view(spot: BlindSpot) -> BlindSpotView:
        revisions = (_text(spot.after), _text(spot.through))
        since, summary = ledger.first_seen(spot), wording.blind_spot_summary(spot)
        return BlindSpotView(receiver, spot.reason, since, spot.origin, *revisions, summary)

    return [view(spot) for spot in ledger.blind_spots.get(receiver, [])]


def _place(place: Place | None) -> PlaceView | None:
    if place is None or place.offset < 0:
        return None
    return PlaceView(place.partition, place.offset, str(place.revision), _text(place.previous))


def _text(revision: int | None) -> str | None:
    return None if revision is None else str(revision)
