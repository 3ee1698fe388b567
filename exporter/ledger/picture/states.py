"""A receiver's state: the first that fits, with a sentence that says why."""

from exporter.ledger.events import Membership
from exporter.ledger.judging.queue import Queue, next_batch, stalled_partitions
from exporter.ledger.judging.receiver import Receiver
from exporter.ledger.picture.views import BlindSpotView, GapView, State
from exporter.ledger.picture.wording import counted, duration, moment
from exporter.ledger.repair.remedies import command


def state_of(
    receiver: Receiver,
    queue: Queue,
    gaps: list[GapView],
    spots: list[BlindSpotView],
    unknown: str | None,
    now: float,
    membership: Membership | None = None,
) -> tuple[State, str]:
    """`unknown` is why the stream itself cannot be told, if it cannot."""
    state, settings = receiver.state, receiver.settings
    about_gaps = f"{gaps[0].summary} {gaps[0].repair}" if gaps else ""
    if len(gaps) > 1:
        about_gaps += f" There are {len(gaps)} open gaps in all."
    if gaps:
        about_gaps += f" For the steps, run: {command(receiver, 'recover')}"
    if latch := state.stops.latch:
        advice = about_gaps or f"No gap is open. To go on, run: {command(receiver, 'resume')}"
        if not gaps and (halt := _acknowledged_halt(receiver)):
            advice = f"{halt} For the steps, run: {command(receiver, 'recover')}"
        text = (
            f"Stopped by {latch.who} at {moment(latch.at)} ({state.stops.enforcement}):"
            f" {latch.reason.rstrip('.')}. {advice}"
        )
        return State.STOPPED, text
    if gaps:
        return State.GAP, about_gaps

    is_asleep = state.moved_at <= state.cleared_at or state.members == 0
    sleep_left = state.cleared_at + settings.longest_back_off - now
    if queue.depth and is_asleep and sleep_left > 0 and not unknown:
        return State.WAITING, (
            "Its way is clear again, but it may sleep between retries"
            f" for up to {duration(sleep_left)} more."
        )
    if stalled := stalled_partitions(receiver):
        waited = duration(state.commits_at - min(state.waiting.values()))
        text = f"Work has waited {waited} with no commit"
        cause = _stall_cause(receiver, stalled, spots)
        if membership and membership.has_left:
            left = "Its group is at work, but none of its members reads this topic any more."
            return State.ABSENT, f"{text}. {left} Subscribe it again, or stop watching it."
        if state.members != 0:
            text += _owner(membership, stalled[0])
            return State.STALLED, f"{text}. {cause or 'Read the log of the receiver.'}"
        group = _no_commit(receiver) if not state.commits else "Its group has no members."
        return State.ABSENT, f"{text}. {group} {cause or 'Start the receiver.'}"
    if unknown := unknown or _why_unknown(receiver, queue, now):
        return State.UNKNOWN, unknown

    queued = counted(queue.depth or 0, "record")
    queued = queued if queue.exact else f"up to {queued}"
    if queue.oldest_at is not None and now - queue.oldest_at > settings.max_age:
        age = duration(now - queue.oldest_at)
        return State.LAGGING, f"It is behind by {queued}, of which the oldest is {age} old."
    return State.OK, f"{queued.capitalize()} queued." if queue.depth else "Up to date."


def _acknowledged_halt(receiver: Receiver) -> str | None:
    for footing in receiver.state.footings.values():
        for span in footing.accepted if receiver.checks_every_link else ():
            if (footing.has or 0) < span.high:
                return (
                    f"It refuses to pass an acknowledged gap until its checkpoint is {span.high}."
                )
    return None


def _owner(membership: Membership | None, partition: int) -> str:
    owner = membership.owners.get(partition) if membership else None
    return (
        f" from {owner.client_id} at {owner.host}, which has partition {partition}" if owner else ""
    )


def _why_unknown(receiver: Receiver, queue: Queue, now: float) -> str | None:
    state = receiver.state
    if problem := state.group_problem:
        if receiver.stream.socket:
            return problem.message
        return f"The commits of group {receiver.settings.group} cannot be read: {problem}"
    if problem := state.checkpoint_problem:
        return f"Its checkpoint cannot be read: {problem}"
    if receiver.settings.has_checkpoint and state.checkpoint is None:
        return "Its checkpoint has not been read yet."
    if state.checkpoint and receiver.settings.has_checkpoint:
        age = now - state.checkpoint.ended
        if age > receiver.stream.stale_after:
            return f"Its checkpoint has not been read for {duration(age)}."
    if not state.commits and (queue.depth or not state.members):
        return _no_commit(receiver)
    if state.history:
        return "The sidecar has yet to read up to its commit."
    if state.outdated:
        return "Its commit lies in a part of the log that no longer exists."
    return None


def _no_commit(receiver: Receiver) -> str:
    group = receiver.settings.group
    if receiver.state.members:
        return f"The group {group} has no commit on this topic yet."
    return f"The group {group} does not exist, or has no commit on this topic."


def _stall_cause(receiver: Receiver, stalled: list[int], spots: list[BlindSpotView]) -> str | None:
    if receiver.stream.socket:  # Its records and blind spots are those of the sidecar's socket.
        return None
    chains = receiver.topic.chains
    for partition in stalled:
        for record in next_batch(receiver, partition):
            where = f"offset {record.offset} of partition {partition}"
            if record.is_opaque:
                return f"The record at {where} is unreadable ({record.fault}), which may block it."
            changeset = record.changeset
            if changeset and receiver.stream.format == "tlsync":
                runs = chains[changeset.origin].runs
                index = next((i for i, r in enumerate(runs) if r.opener.offset == record.offset), 0)
                if index and runs[index].linked and not runs[index - 1].linked:
                    return (
                        f"The first version 2 message after legacy ones is at {where}."
                        " Upgrade the receiver, or have the sender send version 1."
                    )
    if halt := _acknowledged_halt(receiver):
        return halt
    if spots:
        return f"This is a suspected gap. {spots[0].summary} Compare its data with the sender's."
    if receiver.settings.checks_order and any(chain.scattered for chain in chains.values()):
        return (
            "A chain is scattered over several partitions, which can jam the receiver"
            " though nothing is lost."
        )
    return None
