"""Records that leave the stream before a receiver has committed them."""

from msgspec import Struct
from msgspec.structs import replace

from exporter.ledger.judging import holes
from exporter.ledger.judging.commits import follow_commits
from exporter.ledger.judging.holes import MOST_NAMED, Cause, Hole
from exporter.ledger.judging.receiver import BlindSpot, Receiver, Taken
from exporter.ledger.judging.way import walk, way_ahead, way_to
from exporter.ledger.log.chain import Chain, floor
from exporter.ledger.log.topic import Offsets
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


def _owe_revisions(receiver: Receiver, loss: Loss) -> bool:
    state, topic = receiver.state, receiver.topic
    if not (state.has_committed or state.checkpoint):
        _assume_baselines(receiver, loss)
    needed: dict[str, _Range] = {}
    overtaken: dict[str, _Range] = {}
    copies = _copies_behind(receiver)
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
                and (origin, changeset.revision) not in copies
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


def _copies_behind(receiver: Receiver) -> set[tuple[str, int]]:
    """A retry may go to another partition, and be read there before its original."""
    topic = receiver.topic
    if not any(chain.scattered for chain in topic.chains.values()):
        return set()
    return {
        (record.changeset.origin, record.changeset.revision)
        for partition, end in receiver.state.furthest.items()
        for record in topic.journal.records(partition, end - 10 * MOST_NAMED, end)
        if record.repeated and record.changeset
    }


def _assume_baseline(receiver: Receiver, chain: Chain, now: float) -> None:
    """A receiver with a commit is taken to have what came before its way."""
    if runs := way_ahead(receiver, chain):
        receiver.go_past(chain.origin, walk(receiver, chain, runs[:1])[1], now)
        receiver.footing(chain.origin).has = runs[0].baseline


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
