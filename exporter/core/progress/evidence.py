"""What an observation proves, and when. These are rules 1 and 3 at the top of gaps/judge.py."""

from collections.abc import Iterator

from msgspec.structs import replace

from exporter.core.log import ranges
from exporter.core.log.ranges import RevisionRange
from exporter.core.progress.receiver import Committer, Receiver
from exporter.model.gaps import Cause, Hole


def committer(
    receiver: Receiver, members: int | None, polled_at: float, is_announced: bool = False
) -> Committer:
    """Who made a commit, by the group's members at the last recorded poll and at this one.

    | Announced | Members     | Seen to subscribe | So it was                               |
    |-----------|-------------|-------------------|-----------------------------------------|
    | yes       |             |                   | a person                                |
    | no        | at either   |                   | a member                                |
    | no        | at neither  | yes               | a person                                |
    | no        | at neither  | no                | the receiver, which assigns partitions  |
    | no        | not known   |                   | the receiver                            |
    """
    if is_announced:
        return Committer.PERSON
    members_before = receiver.progress.members if receiver.was_polled_before(polled_at) else None
    if members or members_before:
        return Committer.MEMBER
    is_empty = members == members_before == 0
    return Committer.PERSON if is_empty and receiver.progress.has_subscribed else Committer.RECEIVER


def is_confirmed(receiver: Receiver, origin: str | None, hole: Hole, now: float) -> bool:
    """Whether every source that could refute the hole has been read since it was noticed."""
    if receiver.is_cursor_waiting or not is_confirmed_by_topic(receiver, origin, hole):
        return False
    if hole.outstanding or hole.may_be_applied:
        return not receiver.awaits_checkpoint(hole.noticed_at, now)
    return not receiver.awaits_first_checkpoint(now)


def is_confirmed_by_topic(receiver: Receiver, origin: str | None, hole: Hole) -> bool:
    topic = receiver.topic
    may_be_late = hole.is_link and hole.noticed_at and hole.uncertainty != "baseline"
    if may_be_late and topic.may_come_late(origin or ""):
        # The changeset may also lie behind an open transaction.
        return topic.complete_at >= receiver.end_of_wait(
            hole.noticed_at, receiver.stream.late_after
        )
    chain = topic.chains.get(origin or "")
    log = topic.logs.get(chain.partition or 0) if chain and not chain.multi_partition else None
    if hole.cause is Cause.DELETED and log:
        # Another partition without a leader must not hide what was deleted from this one.
        return log.caught_up_at >= hole.noticed_at
    return topic.caught_up_at >= hole.noticed_at


def unproven(receiver: Receiver, origin: str, hole: Hole, reason: str) -> list[Hole]:
    """Split a hole that the records cannot prove: an open gap stays one, and does not widen."""
    known: list[RevisionRange] = []
    for gap in receiver.open_gaps:
        if gap.origin == origin and gap.after is not None and gap.through is not None:
            ranges.add(known, RevisionRange(gap.after, gap.through))
    return list(_split(hole, known, reason))


def _split(hole: Hole, known: list[RevisionRange], reason: str) -> Iterator[Hole]:
    reached = hole.after
    for each in known:
        after, through = max(each.after, hole.after), min(each.through, hole.through)
        if after < through:
            if reached < after:
                yield replace(hole, after=reached, through=after, uncertainty=reason)
            yield replace(hole, after=after, through=through)
            reached = through
    if reached < hole.through or hole.after >= hole.through:
        yield replace(hole, after=reached, uncertainty=reason)


def is_possibly_marker(receiver: Receiver, partition: int, low: int, high: int) -> bool:
    """Whether the only unseen offset of these follows a commit, as a transaction's marker does."""
    log, head = receiver.topic.logs[partition], receiver.heads.get(partition)
    if head and head.offset == low and head.time_ms is not None:
        return False
    is_first_unseen = log.unseen_between(low, high) == log.unseen_between(low, low + 1) == 1
    return is_first_unseen and 0 < low == receiver.progress.commits.get(partition)
