"""Records that leave the stream before a receiver has committed them."""

from msgspec import Struct
from msgspec.structs import replace

from exporter.ledger import holes, spans
from exporter.ledger.chain import Chain, floor
from exporter.ledger.commits import follow_commits
from exporter.ledger.events import Checkpoint
from exporter.ledger.holes import MOST_NAMED, Cause, Hole
from exporter.ledger.receiver import BlindSpot, Receiver, Taken
from exporter.ledger.spans import Span
from exporter.ledger.topic import Offsets
from exporter.ledger.way import walk, way_ahead, way_to
from tlsync import NOTHING, Changeset


class Loss(Struct, frozen=True):
    cause: Cause
    low: Offsets
    high: Offsets
    at: float
    open_ended: str | None = None  # Why more may have gone than was ever seen to be there.


class _Range(Struct):
    after: int
    through: int
    missing: list[int] = []
    linked: bool = True

    def add(self, changeset: Changeset) -> None:
        self.after = min(self.after, floor(changeset))
        self.through = max(self.through, changeset.revision)
        self.linked &= changeset.previous is not None
        if len(self.missing) < MOST_NAMED:
            self.missing.append(changeset.revision)


def lose_deleted(receiver: Receiver, starts: Offsets, now: float) -> None:
    """`starts` were read before the commits, so what lies between was deleted uncommitted."""
    state = receiver.state
    beyond = {
        partition: start
        for partition, start in starts.items()
        if start > max(state.cursor[partition], receiver.commit(partition) or 0)
    }
    if beyond:
        follow_commits(receiver, now, force=True)
        lose(receiver, Loss(Cause.DELETED, dict(state.cursor), beyond, now))
        state.cursor |= beyond


def lose(receiver: Receiver, loss: Loss) -> None:
    """Call while the journal still has the records, and the cursor has followed the commits."""
    state, topic = receiver.state, receiver.topic
    unnamed = unreadable = 0
    for partition, high in loss.high.items():
        low = max(loss.low[partition], state.furthest.get(partition, 0))
        unnamed += topic.logs[partition].unseen_between(low, high)
        if receiver.stream.chained:
            unreadable += sum(r.is_opaque for r in topic.journal.records(partition, low, high))
        elif low < high:
            unnamed += topic.journal.count(partition, low, high)
    is_named = _owe_revisions(receiver, loss) if receiver.stream.chained else False

    if unnamed and not (state.has_committed or state.checkpoint):
        receiver.doubt(BlindSpot("uncommitted", loss.at))
    elif unnamed and (not is_named or any(chain.legacy for chain in topic.chains.values())):
        _take(receiver, loss, unnamed, doubt=None)
    elif doubt := loss.open_ended or ("unseen" if unnamed else "unreadable" if unreadable else ""):
        if receiver.stream.chained:
            _take(receiver, loss, unnamed + unreadable, doubt)
            state.takens[-1].is_beside_named |= bool(unnamed)
        else:
            receiver.doubt(BlindSpot(doubt, loss.at))


def explain_takens(receiver: Receiver, sender: Checkpoint | None, now: float) -> None:
    """Each origin's next link, or its sender's checkpoint, says whether it lost anything."""
    state, topic = receiver.state, receiver.topic
    for taken in state.takens:
        for origin in sorted(topic.chains.keys() - taken.cleared):
            _explain(receiver, taken, topic.chains[origin], sender, now)
        taken.is_settled |= topic.settled_at >= taken.since
    for taken in [taken for taken in state.takens if _is_over(receiver, taken)]:
        state.takens.remove(taken)
        if taken.records and not taken.accepted:
            receiver.doubt(BlindSpot("unseen", now))  # They may be of an origin never seen.


def revive_takens(receiver: Receiver) -> None:
    """It had the named changesets after all, which says nothing of the unseen ones."""
    state = receiver.state
    if receiver.excused and not any(f.owed or f.passed for f in state.footings.values()):
        for taken in state.takens:
            if taken.is_beside_named:
                taken.doubt, taken.is_beside_named = None, False


def _is_over(receiver: Receiver, taken: Taken) -> bool:
    topic = receiver.topic
    if not receiver.stream.chained:
        return taken.accepted
    is_explained = bool(topic.chains) and taken.cleared >= topic.chains.keys()
    return is_explained and bool(taken.doubt or topic.settled_at >= taken.since)


def _owe_revisions(receiver: Receiver, loss: Loss) -> bool:
    state, topic = receiver.state, receiver.topic
    if not (state.has_committed or state.checkpoint):
        _assume_baselines(receiver, loss)
    needed: dict[str, _Range] = {}
    overtaken: dict[str, _Range] = {}
    for partition, high in loss.high.items():
        for record in topic.journal.records(partition, loss.low[partition], high):
            if (changeset := record.changeset) is None:
                continue
            origin, footing = changeset.origin, receiver.footing(changeset.origin)
            if footing.has is None and state.has_committed:
                _assume_baseline(receiver, topic.chains[origin], loss.at)
            if footing.has is None:
                continue
            if changeset.revision > footing.has:
                ranges = needed
            elif (
                # Having a later revision from another partition says nothing of this one.
                topic.chains[origin].scattered
                and record.offset >= state.furthest.get(partition, 0)
                and not record.repeated
            ):
                ranges = overtaken
            else:
                continue
            if origin not in ranges:
                ranges[origin] = _Range(floor(changeset), changeset.revision)
            ranges[origin].add(changeset)

    for origin, chain in topic.chains.items():
        footing = receiver.footing(origin)
        found = walk(receiver, chain, way_to(receiver, chain, loss.high))[1]
        broken = footing.unaccepted([hole for hole in found if not hole.doubt and not hole.owed])
        for hole in broken:
            if hole.cause is Cause.CONFLICT and hole.after < (footing.has or NOTHING):
                receiver.go_past(origin, [hole], loss.at)
        if origin in needed:
            breaks = [
                (hole.after, hole.through)
                for hole in broken
                if hole.cause is not Cause.INCONSISTENT
            ]
            if not receiver.settings.checks_order or chain.legacy:
                # Having read these would not show that it had read what went before them.
                breaks += [(debt.through, debt.through + 1) for debt in footing.owed]
            footing.owe(replace(_hole(receiver, loss, needed[origin]), breaks=tuple(breaks)))
        if origin in overtaken:
            holes.include(footing.passed, _hole(receiver, loss, overtaken[origin]))
    return bool(needed or overtaken)


def _assume_baseline(receiver: Receiver, chain: Chain, now: float) -> None:
    """A receiver with a commit is taken to have what came before its way."""
    if runs := way_ahead(receiver, chain):
        receiver.go_past(chain.origin, walk(receiver, chain, runs[:1])[1], now)
        receiver.footing(chain.origin).has = runs[0].floor


def _assume_baselines(receiver: Receiver, loss: Loss) -> None:
    """What a receiver with no commit has is unknown, but an open gap must outlive a purge."""
    for gap in receiver.state.gaps.open:
        if gap.origin is not None and receiver.footing(gap.origin).has is None:
            receiver.footing(gap.origin).has = gap.after
    journal = receiver.topic.journal
    if any(journal.count(p, loss.low[p], high) > 0 for p, high in loss.high.items()):
        receiver.doubt(BlindSpot("uncommitted", loss.at))


def _hole(receiver: Receiver, loss: Loss, lost: _Range) -> Hole:
    return Hole(
        loss.cause,
        lost.after,
        lost.through,
        since=loss.at,
        missing=tuple(sorted(set(lost.missing))),
        provable=lost.linked,
        commit_seen_at=receiver.state.commits_at if loss.cause is Cause.RESET else None,
    )


def _take(receiver: Receiver, loss: Loss, records: int, doubt: str | None) -> None:
    state, topic = receiver.state, receiver.topic
    marks = {origin: chain.highest for origin, chain in topic.chains.items()}
    if not loss.open_ended:
        for partition, high in loss.high.items():
            before = topic.journal.revisions_before(partition, high)
            for origin, chain in topic.chains.items():
                if chain.partition == partition and not chain.scattered:
                    marks[origin] = before.get(origin, NOTHING)
    ends = {p: loss.low[p] for p in loss.high} if loss.open_ended else loss.high
    taken = Taken(loss.cause, loss.at, dict(ends), records, doubt, marks)
    if loss.cause is Cause.RESET:
        taken.ends, taken.commit_seen_at = dict.fromkeys(ends, 0), state.commits_at
        taken.is_settled = True
    # Of one kind, the later loss is explained no sooner than the earlier, so they are one.
    for old in [t for t in state.takens if bool(t.doubt) == bool(doubt) and not t.accepted]:
        state.takens.remove(old)
        taken = replace(
            taken,
            records=old.records + records,
            ends=old.ends | taken.ends,
            unproven=old.unproven,
            unlinked=old.unlinked,
            passed=old.passed,
            is_beside_named=old.is_beside_named,
        )
    state.takens.append(taken)


def _explain(
    receiver: Receiver, taken: Taken, chain: Chain, sender: Checkpoint | None, now: float
) -> None:
    origin, footing = chain.origin, receiver.footing(chain.origin)
    mark = taken.marks.get(origin, NOTHING)
    lost = Hole(taken.cause, mark, mark, now, provable=True, commit_seen_at=taken.commit_seen_at)
    if origin in taken.unproven:
        if footing.proven > mark:
            taken.cleared.add(origin)
        return
    if chain.highest <= mark:
        is_fresh = sender is not None and sender.began >= taken.since
        sent = receiver.checkpointed(sender, origin) if is_fresh else None
        if sent is None or footing.has is None:
            return
        after = max(mark, footing.has)
        found = [replace(lost, after=after, through=sent, provable=not chain.legacy)]
        found = found if sent > after else []
    elif chain.legacy or origin in taken.unlinked:
        taken.unlinked.add(origin)
        if taken.doubt:
            receiver.doubt(BlindSpot(taken.doubt, taken.since))
            taken.cleared.add(origin)
        return
    else:
        broken = walk(receiver, chain, way_ahead(receiver, chain))[1]
        is_elsewhere = chain.scattered or chain.partition not in taken.ends
        if is_elsewhere and not taken.is_settled and not broken:
            taken.marks[origin] = chain.highest  # These may have been sent before what was lost.
            return
        if any(hole.since > receiver.topic.settled_at for hole in broken if not hole.owed):
            return  # What they name may yet be read in another partition.
        if broken and broken[0].doubt == "baseline":
            (taken.cleared if taken.doubt else taken.unproven).add(origin)
            return
        edge = max(mark, footing.has or NOTHING)
        found = [
            replace(lost, after=hole.after, through=hole.through)
            for hole in broken
            if hole.cause in (Cause.MISSING, Cause.DELETED) and not hole.owed
            if taken.records or not hole.doubt
            if hole.after <= edge < hole.through or (is_elsewhere and hole.doubt)
        ]
    taken.cleared.add(origin)
    for hole in found:
        if taken.accepted:
            spans.add(footing.accepted, Span(hole.after, hole.through))
        footing.owe(hole)
    others = [receiver.topic.chains[name] for name in receiver.topic.chains.keys() - taken.cleared]
    if found and not any(other.legacy for other in others):
        taken.doubt = taken.doubt or "unseen"  # This origin's gap now stands for the loss.
        taken.is_beside_named = False
