"""The picture of one receiver."""

from copy import deepcopy

from msgspec.structs import replace

from exporter.ledger.completeness.describe import completeness
from exporter.ledger.events import Group
from exporter.ledger.judging.queue import Queue, measure
from exporter.ledger.judging.receiver import Receiver
from exporter.ledger.picture import wording
from exporter.ledger.picture.gap_view import describe_blind_spots, describe_gap
from exporter.ledger.picture.states import state_of
from exporter.ledger.picture.troubles import failure_of, is_stale, trouble_of
from exporter.ledger.picture.views import (
    DeadLetterKind,
    DeadLetters,
    ReceiverView,
    ReportView,
    StopView,
)
from exporter.ledger.settings import RECENT
from exporter.ledger.stream import StreamLedger
from tlsync import NOTHING
from tlsync.report import Accepted

_UNKNOWN_QUEUE = Queue(None, None, None, exact=False)


def describe_receiver(ledger: StreamLedger, receiver: Receiver, now: float) -> ReceiverView:
    state, name = receiver.state, receiver.settings.name
    unknown = trouble_of(ledger, now)
    if not unknown and (leaderless := ledger.leaderless):
        unknown = f"Partition {leaderless[0]} has no leader, so its queue is not known."
    queue = _queue(ledger, receiver, now)
    gaps = [describe_gap(ledger, name, gap) for gap in state.gaps.open]
    spots = describe_blind_spots(ledger, name)
    stop, enforcement = state.stops.latch, state.stops.enforcement
    is_current = not is_stale(ledger, now) and not state.group_problem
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
        completeness=completeness(ledger, name, trouble_of(ledger, now)),
        rewinds=state.rewinds,
        latency=replace(state.latency, counts=list(state.latency.counts)),
        gaps=gaps,
        ended_gaps=[describe_gap(ledger, name, gap) for gap in state.gaps.ended],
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


def with_dead_letters(view: ReceiverView, ledger: StreamLedger, now: float) -> ReceiverView:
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
    if not is_missing and (failure := failure_of(ledger, now)):
        warnings.append(f"Its dead letters cannot be counted. {failure}")
    return replace(view, dead_letters=letters, warnings=warnings)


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
