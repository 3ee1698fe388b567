"""Finds out which revisions an `UnidentifiedLoss` held.

Each origin's next link says so: it either joins the origin's last revision before the loss, or
points at what is gone. While an origin is silent, its sender's checkpoint can say so too.
"""

from msgspec.structs import replace

from exporter.core.log import ranges
from exporter.core.log.chain import Chain
from exporter.core.log.ranges import RevisionRange
from exporter.core.progress.backlog import backlog
from exporter.core.progress.evidence import is_confirmed_by_topic
from exporter.core.progress.receiver import Receiver, UnidentifiedLoss
from exporter.core.progress.replay import replay
from exporter.core.progress.sender import reported_by
from exporter.model.events import Checkpoint
from exporter.model.gaps import BlindSpot, Cause, Hole
from tlsync import NOTHING


def identify_losses(receiver: Receiver, sender: Checkpoint | None, now: float) -> None:
    """Turn what can be identified into outstanding holes, and drop the losses so explained.

    While a link that would identify a loss is unconfirmed, the cursor must not pass it.
    """
    losses, topic = receiver.progress.unidentified_losses, receiver.topic
    receiver.awaits_link = False
    for loss in losses:
        for origin in sorted(topic.chains.keys() - loss.explained_origins):
            chain, instance = topic.chains[origin], topic.instance(origin)
            if not any(topic.may_use(chain, partition) for partition in loss.resume_offsets):
                loss.explained_origins.add(origin)
                continue
            _identify(receiver, loss, chain, reported_by(instance) or sender, now)
            if instance and instance.is_silent:
                _stop_awaiting_link(receiver, loss, origin, now)
        loss.is_caught_up |= topic.caught_up_at >= loss.noticed_at
    for loss in [loss for loss in losses if _is_explained(receiver, loss)]:
        losses.remove(loss)
        if loss.records and not loss.acknowledged:  # They may be of an origin that was never seen.
            receiver.add_blind_spot(BlindSpot("unseen", now))


def reopen_unidentified_parts(receiver: Receiver) -> None:
    """Once the identified part of a loss is disproved, the unseen part needs a gap of its own."""
    progress = receiver.progress
    if receiver.disproved and not any(o.outstanding or o.passed for o in progress.origins.values()):
        for loss in progress.unidentified_losses:
            if loss.reopens_if_disproved:
                loss.uncertainty, loss.reopens_if_disproved = None, False


def _stop_awaiting_link(
    receiver: Receiver, loss: UnidentifiedLoss, origin: str, now: float
) -> None:
    """No link may ever come from a silent instance. A loss that is certain stays a gap."""
    if origin not in loss.explained_origins and (loss.uncertainty or loss.acknowledged):
        loss.explained_origins.add(origin)
        if loss.uncertainty and not loss.acknowledged:
            spot = BlindSpot(loss.uncertainty, now)
            if spot not in receiver.progress.blind_spots:
                receiver.add_blind_spot(spot)


def _is_explained(receiver: Receiver, loss: UnidentifiedLoss) -> bool:
    topic = receiver.topic
    if not receiver.stream.chained:
        return loss.acknowledged
    has_origins = bool(topic.chains) or loss.acknowledged
    has_every_origin = has_origins and loss.explained_origins >= topic.chains.keys()
    if loss.uncertainty or not has_every_origin:
        return has_every_origin
    is_accounted_for = loss.acknowledged or _is_bridged(receiver, loss)
    return is_accounted_for and topic.caught_up_at >= loss.noticed_at


def _is_bridged(receiver: Receiver, loss: UnidentifiedLoss) -> bool:
    """Whether unbroken links show that the records held no changeset, rather than earlier ones.

    On several partitions, a receiver may have applied revisions beyond those that it has lost.
    """
    chains = receiver.topic.chains.values()
    if receiver.topic.state.instances and not receiver.progress.reconciled_checkpoint:
        return False  # They may be of an instance that came and went unseen.
    for chain in chains:
        reached = loss.last_revisions.get(chain.origin, NOTHING)
        for each in chain.carried if chain.multi_partition else ():
            is_first = each is chain.carried[0] and reached != NOTHING
            if reached < each.after and not is_first and chain.may_hide(reached, each.after):
                return False
            reached = each.through
    is_there = (c.multi_partition or c.partition in (None, *loss.resume_offsets) for c in chains)
    return any(is_there)


def _identify(
    receiver: Receiver, loss: UnidentifiedLoss, chain: Chain, sender: Checkpoint | None, now: float
) -> None:
    name, chains = chain.origin, receiver.topic.chains
    origin = receiver.origin_progress(name)
    last = loss.last_revisions.get(name, NOTHING)
    lost = Hole(
        loss.cause, last, last, now, may_be_applied=True, commit_seen_at=loss.commit_seen_at
    )
    if name in loss.origins_without_baseline:
        if origin.verified_revision > last:
            loss.explained_origins.add(name)
        return
    if chain.highest <= last:
        found = _by_sender(receiver, chain, lost, sender, loss.noticed_at)
    elif name in loss.legacy_origins or _resumes_unlinked(receiver, chain):
        loss.legacy_origins.add(name)
        if loss.uncertainty:  # No link will ever decide it.
            receiver.add_blind_spot(BlindSpot(loss.uncertainty, loss.noticed_at))
            loss.explained_origins.add(name)
        return
    else:
        found = _by_next_link(receiver, loss, chain, lost)
    if found is None:
        return
    is_in_order = not chain.multi_partition and loss.resume_offsets.keys() == {chain.partition}
    if found and not (is_in_order or loss.is_caught_up):
        loss.last_revisions[name] = chain.highest  # Later ones than this link may be lost too.
    else:
        loss.explained_origins.add(name)
    for hole in found:
        if loss.acknowledged:
            ranges.add(origin.acknowledged, RevisionRange(hole.after, hole.through))
        if _may_have_read_end(receiver, loss):
            hole = replace(hole, never_carried=((hole.after, hole.through),))
        receiver.add_loss(chain, hole)
    if found and not any(chains[other].legacy for other in chains.keys() - loss.explained_origins):
        # This origin's gap now reports the loss, so the other origins get only a blind spot.
        loss.uncertainty, loss.reopens_if_disproved = loss.uncertainty or "unseen", False


def _may_have_read_end(receiver: Receiver, loss: UnidentifiedLoss) -> bool:
    """Whether the link may point at later unseen records, which the receiver went on with.

    Its checkpoint then says nothing of the loss, unless it checks order.
    """
    has_gap = not loss.uncertainty and any(gap.origin is None for gap in receiver.open_gaps)
    has_later_records = receiver.topic.has_unobserved_since(loss.noticed_at)
    return has_gap and has_later_records and not receiver.checks_order


def _resumes_unlinked(receiver: Receiver, chain: Chain) -> bool:
    """A sender may have been upgraded since, so look at its first changeset after the loss too."""
    return chain.legacy or not all(run.linked for run in backlog(receiver, chain)[:1])


def _by_sender(
    receiver: Receiver, chain: Chain, lost: Hole, sender: Checkpoint | None, lost_at: float
) -> list[Hole] | None:
    """What the sender has sent beyond all that the receiver can have. None: not known yet."""
    sent = receiver.revision_in(sender, chain.origin)
    applied = receiver.origin_progress(chain.origin).applied_revision
    has_baseline = applied is not None or backlog(receiver, chain)
    if sender is None or sent is None or not has_baseline:
        return None
    # An instance may have died since. If it has not, its next report widens the loss.
    if sender.began < lost_at and not receiver.topic.instance(chain.origin):
        return None
    after = max(lost.after, applied or NOTHING)
    if sent <= after:  # A checkpoint may trail what was sent, so only a later one clears it.
        return [] if sender.began >= lost_at + receiver.stream.sender_grace else None
    return [replace(lost, after=after, through=sent, may_be_applied=not chain.legacy)]


def _by_next_link(
    receiver: Receiver, loss: UnidentifiedLoss, chain: Chain, lost: Hole
) -> list[Hole] | None:
    """What the origin's first link after the loss points at. None: not known yet."""
    name = chain.origin
    broken = replay(receiver, chain, backlog(receiver, chain))
    has_other_partition = chain.multi_partition or chain.partition not in loss.resume_offsets
    if has_other_partition and not loss.is_caught_up and all(h.outstanding for h in broken):
        loss.last_revisions[name] = chain.highest  # These may have been sent before the loss.
        return None
    last = max(lost.after, receiver.origin_progress(name).applied_revision or NOTHING)
    has_other_partition |= len(loss.resume_offsets) > 1  # It may have used one that was never read.
    links = [
        hole
        for hole in broken
        if hole.cause in (Cause.MISSING, Cause.DELETED)
        if not hole.outstanding or loss.reopens_if_disproved
        if hole.after <= last < hole.through or (has_other_partition and hole.uncertainty)
    ]
    if not all(is_confirmed_by_topic(receiver, name, h) for h in links if not h.outstanding):
        receiver.awaits_link = True  # Its changeset may yet be read from another partition.
        return None
    has_no_baseline = bool(broken) and broken[0].uncertainty == "baseline"
    may_be_compacted = bool(links) and receiver.topic.was_compacted_since(loss.noticed_at)
    if has_no_baseline or (may_be_compacted and not loss.uncertainty):
        (loss.explained_origins if loss.uncertainty else loss.origins_without_baseline).add(name)
        loss.last_revisions[name] = last  # A checkpoint must verify more than it had.
        return None
    return [
        replace(lost, after=hole.after, through=hole.through)
        for hole in links
        if loss.records or not hole.uncertainty
    ]
