"""The state of a stream's source and of each receiver, with a sentence that says why."""

from operator import attrgetter

from exporter.core.control.stops import Enforcement
from exporter.core.snapshot import LedgerSnapshot, ReceiverSnapshot
from exporter.formats import FORMATS
from exporter.model.clock import Instant
from exporter.model.events import Membership
from exporter.model.settings import KAFKA
from exporter.status import wording
from exporter.status.acknowledged import AcknowledgedGap, next_acknowledged_gap
from exporter.status.views import GapView, QueueView, State, StopView
from exporter.status.wording import counted, duration, moment

PENDING_SHOWN_AFTER = 5  # Seconds. Any broken link is pending for a poll or two.

_IF_IT_ASSIGNS = (
    " If it runs and assigns its partitions, as Flink does, raise stall_after above the time"
    " between its commits."
)


def is_stale(ledger: LedgerSnapshot, now: Instant) -> bool:
    return now.monotonic - ledger.answered_at > ledger.settings.stale_after


def is_deleted_discovery(ledger: LedgerSnapshot) -> bool:
    """No one asked for a discovered topic by name, so its deletion is no failure."""
    return ledger.settings.discovered and ledger.is_topic_missing


def source_problem(ledger: LedgerSnapshot, now: Instant) -> str | None:
    """Why the stream cannot be read at this moment."""
    if ledger.problem:
        return str(ledger.problem)
    if ledger.poll is None:
        return f"{ledger.settings.source} has not answered yet."
    return f"{ledger.settings.source} has stopped answering." if is_stale(ledger, now) else None


def source_failure(ledger: LedgerSnapshot, now: Instant) -> str | None:
    """A problem that is not retryable, or has lasted for `stale_after`."""
    if ledger.problem and not ledger.problem.retryable:
        return str(ledger.problem)
    if is_stale(ledger, now) and not is_deleted_discovery(ledger):
        silence = duration(now.monotonic - ledger.answered_at)
        return f"The stream has not been read for {silence}. {source_problem(ledger, now)}"
    return None


def open_transaction(ledger: LedgerSnapshot, seconds: float) -> str | None:
    """Names a transaction that has hidden records for so long, as of the last poll."""
    polled_at = ledger.poll.began if ledger.poll else 0
    for partition, log in sorted(ledger.logs.items()):
        if log.unstable_since is not None and polled_at - log.unstable_since >= seconds:
            return (
                f"A transaction has been open at offset {log.end} of partition {partition} for"
                f" {duration(polled_at - log.unstable_since)}, and hides up to"
                f" {counted(log.unstable, 'record')}. Find its producer with kafka-transactions.sh."
            )
    return None


def membership_of(
    ledger: LedgerSnapshot, receiver: ReceiverSnapshot, now: Instant
) -> Membership | None:
    group = ledger.poll.groups.get(receiver.settings.name) if ledger.poll else None
    is_fresh = not is_stale(ledger, now) and not receiver.group_problem
    return group.membership if group and is_fresh else None


def receiver_state(
    ledger: LedgerSnapshot,
    receiver: ReceiverSnapshot,
    queue: QueueView,
    gaps: list[GapView],
    stop: StopView | None,
    now: Instant,
) -> tuple[State, str]:
    """The first state that fits."""
    if stop or gaps:
        return _stopped_or_gap(ledger, receiver, gaps, stop)
    unknown = source_problem(ledger, now)
    if not unknown and (leaderless := ledger.leaderless):
        unknown = f"Partition {leaderless[0]} has no leader, so its queue is not known."

    acknowledged = next_acknowledged_gap(ledger, receiver)
    if queue.depth and not unknown:
        if acknowledged and acknowledged.is_halted:
            return State.STALLED, acknowledged.advice
        if state := _asleep_between_retries(receiver, acknowledged, now):
            return state
    # A group that was absent may have appeared as a share group, whose commits cannot be read.
    if receiver.stalled_partitions and (receiver.has_committed or not receiver.group_problem):
        return _stalled_or_absent(ledger, receiver, membership_of(ledger, receiver, now))
    if unknown := unknown or _why_unknown(ledger, receiver, queue, now):
        return State.UNKNOWN, unknown
    if queue.depth and acknowledged and acknowledged.is_reached:
        return State.UNKNOWN, acknowledged.advice

    queued = counted(queue.depth or 0, "record")
    queued = queued if queue.exact else f"up to {queued}"
    if queue.oldest_at is not None and now.wall - queue.oldest_at > receiver.settings.max_age:
        age = duration(now.wall - queue.oldest_at)
        return State.LAGGING, f"It is behind by {queued}, of which the oldest is {age} old."
    if (max_depth := receiver.settings.max_depth) and (queue.depth or 0) > max_depth:
        return State.LAGGING, f"It is behind by {queued}, and its max_depth is {max_depth:,}."
    return State.OK, f"{queued.capitalize()} queued." if queue.depth else "Up to date."


def _asleep_between_retries(
    receiver: ReceiverSnapshot, acknowledged: AcknowledgedGap | None, now: Instant
) -> tuple[State, str] | None:
    """Once unblocked, a receiver may sleep until its next retry. That is no stall."""
    sleep_left = receiver.unblocked_at + receiver.settings.max_retry_delay - now.monotonic
    if not receiver.unblocked_at or sleep_left <= 0:
        return None
    sleep = f"may sleep between retries for up to {duration(sleep_left)} more."
    if acknowledged and not acknowledged.is_checkpoint_known:
        return State.UNKNOWN, f"It {sleep} {acknowledged.advice}"
    if acknowledged and acknowledged.is_reached:
        return None
    return State.WAITING, f"Nothing blocks it any more, but it {sleep}"


def _stopped_or_gap(
    ledger: LedgerSnapshot, receiver: ReceiverSnapshot, gaps: list[GapView], stop: StopView | None
) -> tuple[State, str]:
    names = ledger.settings.name, receiver.settings.name
    if gaps:
        count = f" There are {len(gaps)} open gaps in all." if gaps[1:] else ""
        advice = f"{gaps[0].summary} {gaps[0].repair}{count} {wording.recovery_hint(*names)}"
    elif acknowledged := next_acknowledged_gap(ledger, receiver):
        advice = acknowledged.advice
    else:
        advice = f"No gap is open. To go on, run: {wording.command('resume', names)}"
    if stop is None:
        return State.GAP, advice
    verb = "Stopped" if stop.enforcement is Enforcement.ENFORCED else "Told to stop"
    return State.STOPPED, (
        f"{verb} by {stop.who} at {moment(stop.at)} ({stop.enforcement}):"
        f" {stop.reason.rstrip('.')}. {advice}"
    )


def _stalled_or_absent(
    ledger: LedgerSnapshot, receiver: ReceiverSnapshot, membership: Membership | None
) -> tuple[State, str]:
    waited = duration(receiver.commits_read_at - min(receiver.waiting_since.values()))
    text, cause = f"Work has waited {waited} with no commit", _stall_cause(ledger, receiver)
    if membership and membership.has_left:
        left = "Its group is active, but none of its members reads this topic any more."
        return State.ABSENT, f"{text}. {left} Subscribe it again, or stop watching it."
    if receiver.members == 0:
        group = "Its group has no members." if receiver.commits else _no_commit(receiver)
        may_assign = receiver.commits and not receiver.has_subscribed
        advice = cause or "Start the receiver."
        hint = _IF_IT_ASSIGNS if may_assign and not cause else ""
        return State.ABSENT, f"{text}. {group} {advice}{hint}"
    partition = receiver.stalled_partitions[0]
    if membership and (owner := membership.owners.get(partition)):
        text += f" from {owner.client_id} at {owner.host}, which has partition {partition}"
    if membership and membership.protocol == "streams":
        text += ". Its group is of the Streams protocol, whose members the sidecar cannot read"
    return State.STALLED, f"{text}. {cause or 'Read the log of the receiver.'}"


def _stall_cause(ledger: LedgerSnapshot, receiver: ReceiverSnapshot) -> str | None:
    if ledger.settings.source != KAFKA:  # The receiver has its own socket, with other records.
        return None
    for record in receiver.suspect_records:
        where = f"offset {record.offset} of partition {record.partition}"
        if record.fault:
            return f"The record at {where} is unreadable ({record.fault}), which may block it."
        if advice := FORMATS[ledger.settings.format].upgrade_advice:
            return advice.format(where=where)
    if acknowledged := next_acknowledged_gap(ledger, receiver):
        return acknowledged.advice
    if receiver.blind_spots:
        spot = wording.blind_spot_summary(receiver.blind_spots[0])
        return f"This is a suspected gap. {spot} Compare its data with the sender's."
    if receiver.checks_order and any(c.multi_partition for c in ledger.chains.values()):
        return (
            "A chain is spread over several partitions, which can block the receiver"
            " though nothing is lost."
        )
    return None


def _why_unknown(
    ledger: LedgerSnapshot, receiver: ReceiverSnapshot, queue: QueueView, now: Instant
) -> str | None:
    if problem := receiver.group_problem:
        if ledger.settings.source != KAFKA:
            return problem.message
        return f"The commits of group {receiver.settings.group} cannot be read: {problem}"
    if problem := receiver.checkpoint_problem:
        is_awaited = any(each.pending and each.hole.outstanding for each in receiver.findings)
        risk = " Records that it had not committed are gone, and only that can show if it has them."
        return f"Its checkpoint cannot be read: {problem}{risk if is_awaited else ''}"
    if receiver.settings.has_checkpoint:
        if receiver.checkpoint_read_at is None:
            return "Its checkpoint has not been read yet."
        if (age := now.monotonic - receiver.checkpoint_read_at) > ledger.settings.stale_after:
            return f"Its checkpoint has not been read for {duration(age)}."
    if hidden := open_transaction(ledger, receiver.settings.stall_after):
        return hidden
    if not receiver.commits and (queue.depth or not receiver.members):
        return _no_commit(receiver)
    if receiver.awaits_baseline:
        return "The sidecar has yet to read up to its commit."
    if receiver.is_commit_truncated:
        return _commit_beyond_end(ledger, receiver)
    return _why_unjudged(ledger, receiver, now)


def _commit_beyond_end(ledger: LedgerSnapshot, receiver: ReceiverSnapshot) -> str:
    if any(log.truncations for log in ledger.logs.values()):
        return "Its commit lies in a part of the log that no longer exists."
    return (
        "Its commit lay beyond the end of the log, so it may skip the records that come below it."
        " MirrorMaker writes such commits for a topic that is still empty."
    )


def _why_unjudged(ledger: LedgerSnapshot, receiver: ReceiverSnapshot, now: Instant) -> str | None:
    """The sidecar has not read all that could show a gap, or refute one."""
    stale_after = ledger.settings.stale_after
    unread = sum(
        max(0, min(commit, log.end) - log.journal_end)
        for partition, commit in receiver.commits.items()
        if (log := ledger.logs.get(partition))
    )
    if unread and now.monotonic - ledger.caught_up_at > stale_after:
        return (
            f"It has committed up to {counted(unread, 'record')} that the sidecar has not read yet."
            " Check the sidecar's quota, network and processor."
        )
    if ledger.settings.source == KAFKA and now.monotonic - receiver.commits_read_at > stale_after:
        return "The sidecar has yet to check that the topic is still the one that it read."
    for finding in filter(attrgetter("pending"), receiver.findings):
        # On a chain over several partitions, some link is broken for a while all the time.
        chain = ledger.chains.get(finding.origin or "")
        usual = ledger.settings.late_after if chain and chain.multi_partition else 0
        is_overdue = now.monotonic - finding.hole.noticed_at > usual + PENDING_SHOWN_AFTER
        if is_overdue or finding.hole.is_removed:
            return (
                "It may lack changesets. The sidecar waits to see whether they come or were taken."
            )
    return None


def _no_commit(receiver: ReceiverSnapshot) -> str:
    if receiver.members:
        return f"The group {receiver.settings.group} has no commit on this topic yet."
    return f"The group {receiver.settings.group} does not exist, or has no commit on this topic."
