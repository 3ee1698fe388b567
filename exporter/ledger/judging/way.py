"""The order rule, applied a run at a time to what lies on a receiver's way."""

from collections.abc import Iterator
from functools import reduce

from msgspec.structs import replace

from exporter.ledger.judging.holes import MOST_NAMED, Cause, Hole, join
from exporter.ledger.judging.receiver import Receiver
from exporter.ledger.log import spans
from exporter.ledger.log.chain import Chain, Run, floor
from exporter.ledger.log.spans import Place, Span
from exporter.ledger.log.topic import Offsets
from tlsync import NOTHING, Verdict, verdict


def way_to(receiver: Receiver, chain: Chain, offsets: Offsets) -> list[Run]:
    """The runs from its cursor up to these offsets, in the order in which it meets them."""
    cursor, journal = receiver.state.cursor, receiver.topic.journal
    runs = receiver.topic.runs(chain, cursor, offsets)
    if not chain.scattered:
        return runs
    met = (
        record.changeset.revision
        for partition, offset in offsets.items()
        for record in journal.records(partition, cursor[partition], offset)
        if record.changeset and record.changeset.origin == chain.origin
    )
    return [*_scattered_way(receiver, chain, max(met, default=NOTHING)), *runs]


def way_ahead(receiver: Receiver, chain: Chain) -> list[Run]:
    runs = receiver.topic.runs(chain, receiver.state.cursor, receiver.topic.ends)
    return [*_scattered_way(receiver, chain, chain.highest), *runs] if chain.scattered else runs


def walk(receiver: Receiver, chain: Chain, runs: list[Run]) -> tuple[int | None, list[Hole]]:
    """The revision that the receiver comes to over these runs, and what it misses on the way."""
    reach = receiver.footing(chain.origin).has
    holes: list[Hole] = []
    for run in runs:
        if reach is None:
            if run.linked and run.floor != NOTHING:
                since = _confirmable_since(receiver, run.opener)
                holes.append(Hole(Cause.MISSING, NOTHING, run.baseline, since, doubt="baseline"))
            reach = run.highest
            continue
        hole = _broken_link(receiver, chain, run, reach) if run.highest > reach else None
        if run.overwrites is not None and _may_have_old(receiver, chain, run, reach):
            place = receiver.topic.first_above(chain, run, run.opener.revision - 1)
            through = max(run.overwrites, hole.through if hole else NOTHING)
            hole = Hole(Cause.CONFLICT, min(reach, run.floor), through, revealed_by=place)
        if hole:
            holes.append(hole)
        reach = max(reach, run.highest)
    return reach, holes


def holes_ahead(receiver: Receiver, chain: Chain, runs: list[Run]) -> list[Hole]:
    """What it misses on these runs, and what it is still owed at their end."""
    footing = receiver.footing(chain.origin)
    reach, holes = walk(receiver, chain, runs)
    if reach is not None and (debts := [debt for debt in footing.owed if debt.through > reach]):
        holes.append(_unpaid(debts, reach, debts[-1].through))
    return footing.unaccepted(holes)


def furthest(has: int, runs: list[Run]) -> int:
    """The revision that it comes to if it sets aside whatever is too new."""
    for run in runs:
        if run.floor <= has:
            has = max(has, run.highest)
    return has


def _may_have_old(receiver: Receiver, chain: Chain, run: Run, reach: int) -> bool:
    """With no checkpoint, it may have applied what vanished before it committed that."""
    owed = [] if receiver.state.checked else receiver.footing(chain.origin).owed
    return run.floor < min(max([reach, *(debt.through for debt in owed)]), run.overwrites or 0)


def _broken_link(receiver: Receiver, chain: Chain, run: Run, reach: int) -> Hole | None:
    if run.floor == reach and run.opener.previous in (None, reach):
        return None
    footing = receiver.footing(chain.origin)
    owed = footing.unaccepted(footing.owed)
    if not run.linked:
        if not any(debt.overlaps(reach, run.highest) for debt in owed):
            return None
        place = receiver.topic.first_above(chain, run, max(reach, run.floor))  # Past any copies.
        debts = [debt for debt in owed if _needs(debt, reach, place.revision - 1)]
        through = min(place.revision - 1, max((debt.through for debt in debts), default=reach))
        return _unpaid(debts, reach, through, place) if debts else None

    if run.last_offset < 0:  # A span of a scattered chain, whose inner links cannot be looked up.
        if run.floor < reach:
            return None
        place, through = run.opener, run.floor
    else:
        place = receiver.topic.first_above(chain, run, max(reach, run.opener.revision - 1))
        found = verdict(None if reach == NOTHING else reach, place.previous, place.revision)
        if found is Verdict.INCONSISTENT:
            return Hole(Cause.INCONSISTENT, reach, place.revision, revealed_by=place)
        if found is not Verdict.MISSING or place.previous is None:
            return None
        through = min(place.previous, place.revision)  # A first copy names a later one.

    if debts := [debt for debt in owed if debt.overlaps(reach, through)]:
        return _unpaid(debts, reach, through, place)
    is_first = place.revision == chain.lowest  # So `reach` comes from a checkpoint, maybe old.
    since = (
        place.seen_at
        if is_first and receiver.state.checked
        else _confirmable_since(receiver, place)
    )
    hole = Hole(Cause.MISSING, reach, through, since, revealed_by=place)
    if spans.overlaps(chain.murk, reach, through):
        if any(gap.covers(chain.origin, hole) for gap in receiver.state.gaps.open):
            return replace(hole, provable=True)  # The stream may since have carried copies.
        shades = receiver.topic.state.shades.values()
        latest = max(shades, key=lambda shade: shade.at, default=None)
        return replace(hole, doubt=latest.reason if latest else "unseen")
    if is_first:  # The stream may have carried them before it was watched.
        is_trimmed = receiver.topic.logs[place.partition].start > 0
        cause = Cause.DELETED if is_trimmed else Cause.MISSING
        return replace(hole, cause=cause, provable=True)
    return hole


def _confirmable_since(receiver: Receiver, place: Place) -> float:
    """On several partitions, the link may be waiting in one that has not been read so far."""
    return place.seen_at if receiver.topic.state.partitions > 1 else 0


def _needs(debt: Hole, after: int, through: int) -> bool:
    if not debt.overlaps(after, through):
        return False
    named = debt.missing
    is_complete = named and (len(named) < MOST_NAMED or through <= named[-1])
    return not is_complete or any(after < revision <= through for revision in named)


def _unpaid(debts: list[Hole], after: int, through: int, place: Place | None = None) -> Hole:
    debt = reduce(join, debts)
    missing = tuple(revision for revision in debt.missing if after < revision <= through)
    return replace(debt, after=after, through=through, missing=missing, revealed_by=place)


def _scattered_way(receiver: Receiver, chain: Chain, top: int) -> Iterator[Run]:
    """Across partitions there is no order, so all that was carried counts, by revision."""
    footing = receiver.footing(chain.origin)
    held = chain.carried
    if footing.owed:
        held = list(held)
        for debt in footing.owed:
            spans.remove(held, debt.after, debt.through)
        for span in _copies(receiver, chain):
            spans.add(held, span)
    for span in held:
        if span.low < top and (footing.has is None or span.high > footing.has):
            place = span.opener or Place(chain.partition or 0, -1, span.low + 1, span.low)
            yield Run(replace(place, previous=span.low), -1, min(span.high, top), linked=True)


def _copies(receiver: Receiver, chain: Chain) -> list[Span]:
    footing, topic = receiver.footing(chain.origin), receiver.topic
    if footing.searched is None:
        footing.searched, footing.copies = dict(receiver.state.cursor), []
    after, through = footing.owed[0].after, footing.owed[-1].through
    for partition, end in topic.ends.items():
        for record in topic.journal.records(partition, footing.searched.get(partition, 0), end):
            found = record.changeset
            if found and found.origin == chain.origin and after < found.revision <= through:
                spans.add(footing.copies, Span(floor(found), found.revision))
        footing.searched[partition] = end
    return footing.copies
