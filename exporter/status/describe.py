"""Builds a stream's view from its ledger's snapshot."""

from collections.abc import Iterator
from typing import TypeVar

from msgspec.structs import replace

from exporter.core.log.topic import MAX_ORIGINS
from exporter.core.snapshot import LedgerSnapshot, ReceiverSnapshot
from exporter.model.clock import Instant
from exporter.model.gaps import Gap, Location
from exporter.model.losses import LostContents
from exporter.model.settings import (
    DEFAULT_STALL_AFTER,
    KAFKA,
    REPORTED_FOR,
    ReceiverSettings,
    StreamSettings,
)
from exporter.status import out_of_range, states, views, wording
from exporter.status.acknowledged import next_acknowledged_gap
from exporter.status.views import GapView, QueueView, ReceiverView, State, StreamView
from tlsync import NOTHING
from tlsync.report import Accepted

MAX_BLIND_SPOT_WARNINGS = 3

_T = TypeVar("_T")

_UNBLOCKED = (State.OK, State.LAGGING, State.WAITING)
_UNKNOWN_QUEUE = QueueView(None, None, None, exact=False)


def describe(ledger: LedgerSnapshot, now: Instant) -> StreamView:
    settings, counters, poll = ledger.settings, ledger.counters, ledger.poll
    problem, invalid = ledger.problem, counters.last_invalid
    is_fresh = poll is not None and not states.is_stale(ledger, now)
    tail_lag = sum(max(0, log.end - log.journal_end) for log in ledger.logs.values())
    return StreamView(
        name=settings.name,
        topic=settings.topic,
        format=settings.format,
        tailed=settings.tailed,
        discovered=settings.discovered,
        quiet=settings.quiet,
        sums_partitions=settings.sums_partitions,
        brokers=len(poll.brokers) if poll and poll.brokers else None,
        up=states.is_deleted_discovery(ledger) or (is_fresh and not problem),
        failure=states.source_failure(ledger, now),
        problem=views.ProblemView(problem.message, not problem.retryable) if problem else None,
        warnings=list(_stream_warnings(ledger, now)),
        last_poll_at=now.to_wall(poll.ended) if poll else None,
        reconnects=counters.reconnects,
        tail_lag=tail_lag if is_fresh else None,
        partitions=list(_partitions(ledger)),
        origins=[
            views.OriginView(chain.origin, str(chain.highest), chain.legacy, chain.multi_partition)
            for chain in ledger.chains.values()
            if chain.highest != NOTHING  # It is only known from its sender's report.
        ],
        received_at=counters.received_at,
        changesets=counters.changesets,
        bytes=counters.bytes,
        duplicates=counters.duplicates,
        conflicts=counters.conflicts,
        unchecked=counters.unchecked,
        invalid=counters.invalid,
        last_invalid=views.InvalidRecordView(
            invalid.reason, invalid.partition, invalid.offset, now.to_wall(invalid.at)
        )
        if invalid
        else None,
        operations=[views.OperationView(*key, *sums) for key, sums in counters.operations.items()],
        blind_spots=list(_blind_spots(ledger, now)),
        blind_spots_total=counters.blind_spots,
        held_until=now.to_wall(ledger.held_until) if ledger.held_until > now.monotonic else None,
        acts=[
            views.ActionView(
                e.action, e.who, now.to_wall(e.at), wording.audit_reason(e, now), e.receiver
            )
            for e in ledger.audit_log
        ],
        receivers=[_receiver(ledger, receiver, now) for receiver in ledger.receivers.values()],
        labels=settings.labels,
        broker_addresses=poll.brokers if poll else {},
    )


def _partitions(ledger: LedgerSnapshot) -> Iterator[views.PartitionView]:
    layouts, leaderless = ledger.poll.layouts if ledger.poll else {}, ledger.leaderless
    for partition, log in sorted(ledger.logs.items()):
        known = layouts.get(partition)
        layout = views.LayoutView(known.leader, known.replicas, known.in_sync) if known else None
        has_leader = partition not in leaderless
        yield views.PartitionView(
            partition, log.start, log.end, log.journal_end, log.truncations, has_leader, layout
        )


def _blind_spots(ledger: LedgerSnapshot, now: Instant) -> Iterator[views.BlindSpotView]:
    for name, receiver in ledger.receivers.items():
        for spot in receiver.blind_spots:
            since = now.to_wall(ledger.first_seen_at(spot))
            summary = wording.blind_spot_summary(spot)
            revisions = spot.origin, _text(spot.after), _text(spot.through)
            yield views.BlindSpotView(name, spot.reason, since, *revisions, summary)


def _stream_warnings(ledger: LedgerSnapshot, now: Instant) -> Iterator[str]:
    if (problem := states.source_problem(ledger, now)) and not states.source_failure(ledger, now):
        yield problem
    if (invalid := ledger.counters.last_invalid) and now.monotonic - invalid.at < REPORTED_FOR:
        record = f"The record at offset {invalid.offset} of partition {invalid.partition}"
        yield (
            f"{record if ledger.settings.source == KAFKA else 'A recent record'} is unreadable"
            f" ({invalid.reason}). {wording.unreadable_advice(invalid.reason)}"
        )
    if legacy := [chain.origin for chain in ledger.chains.values() if chain.legacy]:
        yield (
            f"{_origins_send(legacy)} legacy messages, which name no previous revision, so one that"
            " never arrives cannot be noticed. Upgrade the sender."
        )
    if spread := [chain.origin for chain in ledger.chains.values() if chain.multi_partition]:
        yield (
            f"{_origins_send(spread)} one chain over several partitions, which can block a receiver"
            " that checks order. Use a topic with one partition."
        )
    for chain in ledger.chains.values():
        restart = chain.restart
        if restart and restart.is_checked and now.monotonic - restart.first.seen_at < REPORTED_FOR:
            yield (
                f"Origin {chain.origin} has restarted its counter: after revision"
                f" {restart.reuses_through}, it began again with other data at offset"
                f" {restart.first.offset} of partition {restart.first.partition}."
                " Give a sender a new origin each time that it starts to count."
            )
    stall_after = [each.settings.stall_after for each in ledger.receivers.values()]
    if hidden := states.open_transaction(ledger, min(stall_after, default=DEFAULT_STALL_AFTER)):
        yield hidden
    if ledger.too_many_origins:
        yield f"Only the first {MAX_ORIGINS:,} origins are checked, and there are more."
    if ledger.sender_problem:
        yield f"The sender's checkpoint cannot be read: {ledger.sender_problem}"


def _origins_send(names: list[str]) -> str:
    others = f" and {wording.counted(len(names) - 1, 'other')} send" if names[1:] else " sends"
    return f"Origin {names[0]}{others}"


def _receiver(ledger: LedgerSnapshot, receiver: ReceiverSnapshot, now: Instant) -> ReceiverView:
    settings, stops, latency = receiver.settings, receiver.stops, receiver.latency
    stream = ledger.settings
    queue, stop = _queue(ledger, receiver, now), _stop(receiver, now)
    gaps = [_gap(stream, settings, gap, now) for gap in receiver.gaps]
    state, detail = states.receiver_state(ledger, receiver, queue, gaps, stop, now)
    are_commits_known = not states.is_stale(ledger, now) and not receiver.group_problem
    membership = states.membership_of(ledger, receiver, now)
    is_checkpoint_up = receiver.checkpoint_read_at is not None and not receiver.checkpoint_problem
    return ReceiverView(
        name=settings.name,
        group=settings.group,
        state=state,
        detail=detail,
        warnings=_receiver_warnings(ledger, receiver, state),
        checks_order=receiver.checks_order,
        quiet=settings.quiet,
        members=receiver.members if are_commits_known else None,
        group_state=membership.state if membership else None,
        group_protocol=membership.protocol if membership else None,
        owners={
            partition: views.MemberView(owner.client_id, owner.host)
            for partition, owner in (membership.owners if membership else {}).items()
            if partition in receiver.waiting_since
        },
        commits_known=are_commits_known,
        committed_revisions=dict(_committed_revisions(ledger, receiver)),
        committed_offsets=receiver.commits,
        checkpoint_up=is_checkpoint_up if settings.has_checkpoint else None,
        queue=queue,
        rewinds=receiver.rewinds,
        latency=views.LatencyView(latency.counts, latency.seconds, latency.skewed),
        gaps=gaps,
        ended_gaps=[_gap(stream, settings, gap, now) for gap in receiver.ended_gaps],
        gap_totals=receiver.gap_totals,
        stop=stop,
        stops_total=stops.total,
        brakes={
            name: views.BrakeView(each.wanted, now.to_wall(each.done_at), each.error, each.is_ours)
            for name, each in _by_name(settings, stops.brakes).items()
        },
        unready_brakes=_by_name(settings, stops.unready),
        brake_failures=stops.brake_failures,
        accepted=[
            Accepted(name, str(loss.after), str(loss.through))
            for name, origin in receiver.origins.items()
            for loss in origin.acknowledged
        ],
        report=_report(ledger, receiver, now),
    )


def _queue(ledger: LedgerSnapshot, receiver: ReceiverSnapshot, now: Instant) -> QueueView:
    queue = receiver.queue
    is_old = now.monotonic - receiver.commits_read_at > ledger.settings.stale_after
    if is_old or not ledger.logs or ledger.is_topic_missing:
        return _UNKNOWN_QUEUE
    if ledger.leaderless and not queue.depth:
        return _UNKNOWN_QUEUE
    return QueueView(
        queue.depth, queue.bytes, queue.oldest_at, queue.exact and not ledger.leaderless
    )


def _stop(receiver: ReceiverSnapshot, now: Instant) -> views.StopView | None:
    stops = receiver.stops
    if stops.active is None or stops.enforcement is None:
        return None
    at, reason = now.to_wall(stops.active.at), wording.audit_reason(stops.active, now)
    return views.StopView(
        stops.active.who, at, reason, stops.enforcement, now.to_wall(stops.overrun_at)
    )


def _gap(stream: StreamSettings, receiver: ReceiverSettings, gap: Gap, now: Instant) -> GapView:
    view = GapView(
        id=gap.id,
        stream=stream.name,
        receiver=receiver.name,
        origin=gap.origin,
        cause=gap.cause,
        state=gap.state,
        after=_text(gap.after),
        through=_text(gap.through),
        missing=[str(revision) for revision in gap.missing] or None,
        records=gap.records,
        revealed_by=describe_location(gap.revealed_by),
        blocked_by=describe_location(gap.blocked_by),
        resent_at=describe_location(gap.first_copy),
        commit_seen_at=now.to_wall(gap.commit_seen_at),
        overridden=gap.overridden,
        opened_at=now.to_wall(gap.opened_at),
        ended_at=now.to_wall(gap.ended_at),
        lost=describe_lost(gap.lost) if gap.lost else None,
    )
    repair = wording.gap_repair(view, gap.skips_copies, receiver.idempotent)
    return replace(view, summary=wording.gap_summary(view, stream.chained), repair=repair)


def describe_lost(lost: LostContents) -> views.LostView:
    first, last = lost.earliest, lost.latest
    return views.LostView(
        offsets=[views.OffsetRangeView(r.partition, r.first, r.last) for r in lost.offsets],
        unread=lost.unread,
        tables=dict(sorted(lost.row_counts.items(), key=lambda each: -each[1])),
        first_source_at=first.time_ms / 1000 if first else None,
        last_source_at=last.time_ms / 1000 if last else None,
        first_position=first.position if first else None,
        last_position=last.position if last else None,
        transactions=lost.transactions,
    )


def _receiver_warnings(
    ledger: LedgerSnapshot, receiver: ReceiverSnapshot, state: State
) -> list[str]:
    settings, stops = receiver.settings, receiver.stops
    unready = _by_name(settings, stops.unready)
    brakes = {name: f"The brake {name} would fail: {why}." for name, why in unready.items()}
    brakes |= {
        name: f"The brake {name} failed to {'stop' if brake.wanted else 'resume'} it, and is being"
        f" tried again: {brake.error}."
        for name, brake in _by_name(settings, stops.brakes).items()
        if brake.error
    }
    spots = list(dict.fromkeys(map(wording.blind_spot_summary, receiver.blind_spots)))
    warnings = [*brakes.values(), *spots[:MAX_BLIND_SPOT_WARNINGS]]
    gap = next_acknowledged_gap(ledger, receiver)
    if gap and state in _UNBLOCKED and not receiver.reports.is_guarded:
        warnings.append(gap.advice)
    if not receiver.gaps and (offsets := out_of_range.offsets_to_restore(ledger, receiver)):
        hint = wording.recovery_hint(ledger.settings.name, settings.name)
        warnings.append(f"{out_of_range.describe_risk(offsets)} {hint}")
    commits = ((ledger.logs.get(p), commit) for p, commit in receiver.commits.items())
    if any(log and log.end < commit <= log.high_watermark for log, commit in commits):
        warnings.append(
            "It has committed inside an open transaction, so it seems to read uncommitted."
            " If so, set the stream's isolation to read_uncommitted."
        )
    return warnings


def _by_name(settings: ReceiverSettings, by_brake_id: dict[str, _T]) -> dict[str, _T]:
    return {name: by_brake_id[id] for id, name in settings.brakes.items() if id in by_brake_id}


def _committed_revisions(
    ledger: LedgerSnapshot, receiver: ReceiverSnapshot
) -> Iterator[tuple[str, str]]:
    for name in ledger.chains:
        revision = receiver.origins[name].checkpoint
        if revision is None and receiver.has_committed and not receiver.settings.has_checkpoint:
            revision = receiver.origins[name].applied_revision
        if revision is not None and revision != NOTHING:
            yield name, str(revision)


def _report(
    ledger: LedgerSnapshot, receiver: ReceiverSnapshot, now: Instant
) -> views.ReportView | None:
    reports = receiver.reports
    if not reports.instances:
        return None
    fresh = reports.since(now.monotonic - ledger.settings.stale_after)
    depths = [each.queue_depth for each in fresh if each.queue_depth is not None]
    return views.ReportView(
        at=now.to_wall(max(instance.at for instance in reports.instances.values())),
        instances=len(fresh),
        queue_depth=sum(depths) if depths else None,
        queue_oldest_at=min(filter(None, (each.queue_oldest_at for each in fresh)), default=None),
        counts=reports.counts,
        stage_seconds=reports.stage_seconds,
    )


def describe_location(at: Location | None) -> views.LocationView | None:
    if at is None or at.offset < 0:
        return None
    return views.LocationView(at.partition, at.offset, str(at.revision), _text(at.previous))


def _text(revision: int | None) -> str | None:
    return None if revision is None else str(revision)
