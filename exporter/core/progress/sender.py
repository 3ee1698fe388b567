"""What senders say they have sent, which shows a loss that no later link has revealed yet."""

from collections.abc import Collection
from math import inf

from exporter.core.log import ranges
from exporter.core.log.chain import Chain
from exporter.core.log.instances import SenderInstance
from exporter.core.log.topic import Topic
from exporter.core.progress.backlog import backlog
from exporter.core.progress.receiver import Receiver
from exporter.model.events import ANY_ORIGIN, Checkpoint, Problem
from exporter.model.gaps import BlindSpot, Cause, Hole
from tlsync import NOTHING

MAX_PENDING = 20


class SenderCheckpoints:
    """A checkpoint counts once its grace is over, and the tail has read all sent by then."""

    def __init__(self) -> None:
        self.confirmed: Checkpoint | None = None
        self.problem: Problem | None = None
        self._pending: list[Checkpoint] = []

    def record(self, checkpoint: Checkpoint) -> None:
        self.problem = checkpoint.problem
        if checkpoint.problem:
            return
        known = [*filter(None, [self.confirmed]), *self._pending][-1:]
        if any(
            checkpoint.revisions.get(o, r) < r for each in known for o, r in each.revisions.items()
        ):
            self.confirmed, self._pending = None, []  # It has gone back, so those are out of date.
        # The oldest are kept, or a slow tail would confirm none.
        self._pending[MAX_PENDING - 1 :] = [checkpoint]

    def confirm(self, topic: Topic, grace: float) -> None:
        for index, pending in reversed(list(enumerate(self._pending))):
            has_arrived = all(
                name in topic.chains and sent <= topic.chains[name].highest
                for name, sent in _by_origin(pending, topic).items()
            )
            if topic.complete_at >= pending.ended + (0 if has_arrived else grace):
                self.confirmed, self._pending = pending, self._pending[index + 1 :]
                return


def reported_by(instance: SenderInstance | None) -> Checkpoint | None:
    """Its confirmed report, as a sender's checkpoint. A final one holds for all time."""
    if instance is None or (sent := instance.confirmed) is None:
        return None
    return Checkpoint(
        None, inf if sent.is_final else sent.at, sent.at, sent.revisions, partial=True
    )


def follow_instances(receiver: Receiver) -> None:
    """A receiver lacks all of a new chain, and needs no record that its sender has replaced."""
    topic, progress = receiver.topic, receiver.progress
    for name, chain in topic.chains.items() if topic.state.instances else ():
        if (instance := topic.instance(name)) is None:
            continue
        origin = receiver.origin_progress(name)
        for each in instance.replaced.get(name, ()):
            ranges.add(origin.acknowledged, each)
        is_placed = progress.has_position and not progress.baseline_commit
        if origin.applied_revision is None and is_placed and topic.is_seen_whole(chain):
            earlier = (topic.journal.revisions_before(*each) for each in progress.cursor.items())
            if not any(name in each for each in earlier):
                origin.applied_revision = NOTHING


def record_unsent(
    receiver: Receiver, checkpoint: Checkpoint | None, under_replicated: Collection[int]
) -> list[BlindSpot]:
    """Note as outstanding what was sent and never came. Returns what cannot be told either way."""
    topic, spots = receiver.topic, []
    for name, sent in _by_origin(checkpoint, topic).items() if checkpoint else ():
        assert checkpoint is not None
        if (chain := topic.chains.get(name)) is None:
            if _may_lack_origin(receiver, name, sent):
                spots.append(BlindSpot("unsent", 0))
            continue
        # It may be of a counter that has restarted since.
        begins = [chain.restart.first] if chain.restart else [c.first for c in chain.carried[:1]]
        if not any(first and checkpoint.began <= first.seen_at for first in begins):
            spots += _record_end(receiver, chain, sent, checkpoint.ended)
    for instance in topic.state.instances.values():
        for name, sent in instance.confirmed.revisions.items() if instance.confirmed else ():
            if (chain := topic.chains.get(name)) and sent > chain.highest and instance.confirmed:
                # With acks=1, Kafka hides what it has acknowledged until the replicas have it.
                may_be_hidden = instance.confirmed.partitions[name] in under_replicated
                spots += _record_end(receiver, chain, sent, instance.confirmed.at, may_be_hidden)
    return spots


def _record_end(
    receiver: Receiver, chain: Chain, sent: int, at: float, may_be_hidden: bool = False
) -> list[BlindSpot]:
    name, origin = chain.origin, receiver.origin_progress(chain.origin)
    is_explained = all(name in x.explained_origins for x in receiver.progress.unidentified_losses)
    is_behind = receiver.is_before_restart(chain)
    after = max(chain.highest, NOTHING if is_behind else origin.applied_revision or NOTHING)
    if sent <= after or not is_explained:
        return []
    has_baseline = origin.applied_revision is not None or backlog(receiver, chain)
    is_uncertain = may_be_hidden or chain.may_hide(after, sent) or is_behind or not has_baseline
    if receiver.topic.instance(name):  # Its report only says how far a known loss goes.
        is_uncertain &= not any(each.overlaps(after, sent) for each in origin.outstanding)
    if is_uncertain:
        return [BlindSpot("unsent", 0, name, after, sent)]
    if not any(each.after <= after and sent <= each.through for each in origin.outstanding):
        origin.add_outstanding(Hole(Cause.MISSING, after, sent, at))
    return []


def _by_origin(checkpoint: Checkpoint, topic: Topic) -> dict[str, int]:
    sent = {name: each for name, each in checkpoint.revisions.items() if each != NOTHING}
    if ANY_ORIGIN not in sent or not topic.chains:
        return sent
    return dict.fromkeys(topic.chains, sent[ANY_ORIGIN]) if len(topic.chains) == 1 else {}


def _may_lack_origin(receiver: Receiver, origin: str, sent: int) -> bool:
    """An origin that was never seen may be idle since before the tail began, or send elsewhere."""
    applied = receiver.revision_in(receiver.progress.checkpoint, origin)
    if applied is not None:
        return applied < sent
    return all(log.journal_start == log.start == 0 for log in receiver.topic.logs.values())
