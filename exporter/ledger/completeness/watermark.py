"""The source time through which one receiver has everything: the least over its lanes."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct, field

from exporter.ledger.completeness.doubts import Doubts
from exporter.ledger.completeness.lanes import Lane
from exporter.ledger.completeness.latecomers import Latecomers
from exporter.ledger.judging.findings import Finding
from exporter.ledger.judging.receiver import Receiver
from exporter.ledger.log.chain import Chain
from tlsync import NOTHING
from tlsync.changeset import MAX_REVISION


class Bound(Struct, frozen=True, array_like=True):
    """How far one lane lets the watermark go, and why no further."""

    through_ms: int | None
    cause: str
    partition: int = 0
    origin: str | None = None


class Scene(NamedTuple):
    receiver: Receiver
    findings: list[Finding]
    latecomers: Latecomers
    incarnation: int
    has_many_sources: bool  # Their times are mixed, and the journal does not say whose is whose.
    now: float


class Watermark(Struct):
    through_ms: int | None = None
    least: Bound | None = None
    is_assumed: bool = False
    is_frozen: bool = True
    lanes: dict[tuple[int, str | None], Lane] = {}
    doubts: Doubts = field(default_factory=Doubts)

    def follow(self, scene: Scene) -> None:
        receiver, topic, known = scene.receiver, scene.receiver.topic, self.lanes
        self.lanes, bounds = {}, []
        for partition, chain in _lanes(receiver):
            key, limit = (partition, chain.origin if chain else None), _limit(scene, chain)
            lane = self.lanes[key] = _follow(scene, known.get(key), partition, chain, limit)
            bounds.append(_bound(scene, lane, partition, chain, limit))
        self.least = min(bounds, key=lambda bound: bound.through_ms or 0, default=None)
        through = self.least.through_ms if self.least else None

        # What may be lost lies beyond all that the receiver had before, so that still holds.
        self.is_frozen = (
            receiver.undecided
            or bool(self.doubts.holding)
            or any(each.origin is None and not each.hole.doubt for each in scene.findings)
            or any(each.origin is None and each.pending for each in scene.findings)
            or scene.now - topic.settled_at > receiver.stream.stale_after
        )
        is_assumed = any(bound.cause == "assumed" for bound in bounds)
        if not self.is_frozen:
            self.through_ms, self.is_assumed = through, is_assumed
        elif through is None or self.through_ms is None or through < self.through_ms:
            self.through_ms, self.is_assumed = self.through_ms and through, is_assumed


def _lanes(receiver: Receiver) -> Iterator[tuple[int, Chain | None]]:
    """Only its links show that an origin has sent nothing to the other partitions."""
    chains = receiver.topic.chains.values()
    for partition in receiver.topic.logs:
        own = [c for c in chains if c.scattered or c.legacy or c.partition in (None, partition)]
        yield from ((partition, chain) for chain in own or [None])  # type: ignore[list-item]


def _position(receiver: Receiver, partition: int) -> int:
    return min(receiver.state.cursor[partition], receiver.topic.logs[partition].next)


def _limit(scene: Scene, chain: Chain | None) -> int:
    """The highest revision that may count: none beyond a hole, nor beyond its checkpoint."""
    if chain is None:
        return MAX_REVISION
    receiver, origin = scene.receiver, chain.origin
    checkpoint = receiver.checkpointed(receiver.state.checkpoint, origin)
    if checkpoint is None and receiver.settings.has_checkpoint:
        return NOTHING
    holes = [
        each.hole.after
        for each in scene.findings
        if each.origin == origin and (each.pending or not each.hole.doubt)
    ]
    limits = (checkpoint, receiver.footing(origin).has, MAX_REVISION, *holes)
    return min(limit for limit in limits if limit is not None)


def _follow(
    scene: Scene, lane: Lane | None, partition: int, chain: Chain | None, limit: int
) -> Lane:
    receiver, journal = scene.receiver, scene.receiver.topic.journal
    log = (scene.incarnation, journal.logs[partition].generation)
    position = _position(receiver, partition)
    if lane is None or lane.log != log or lane.offset >= position or lane.revision > limit:
        lane = Lane(log)
    lane.searched = min(lane.searched, position)
    if chain:
        lane.follow_origin(journal, partition, position, chain.origin, limit, scene.now)
        if lane.highest != chain.highest:
            lane.highest, lane.heard_at = chain.highest, scene.now
    elif not receiver.stream.chained:
        lane.follow_times(journal, partition, position, scene.now)
    return lane


def _bound(scene: Scene, lane: Lane, partition: int, chain: Chain | None, limit: int) -> Bound:
    receiver, log = scene.receiver, scene.receiver.topic.logs[partition]
    settings, origin = receiver.stream.completeness, chain.origin if chain else None
    position = _position(receiver, partition)
    # More changes may come with the very time of the last one, hence the millisecond.
    through = lane.time_ms and lane.time_ms - round(settings.disorder * 1000) - 1
    through = None if scene.has_many_sources else through

    is_queued = receiver.topic.journal.count(partition, position, log.next) > 0
    quiet_since, is_withheld = log.grew_at, False
    if chain:
        latest = log.revisions.get(chain.origin, NOTHING) if chain.scattered else chain.highest
        is_withheld = limit < latest or any(each.origin == origin for each in scene.findings)
        if not chain.scattered and lane.revision >= latest:  # What waits is another origin's.
            is_queued, quiet_since = False, min(quiet_since, lane.heard_at)

    if (late := scene.latecomers.earliest_from(partition, position)) and late <= (through or 0):
        return Bound(late - 1, "latecomer", partition, origin)
    if is_queued or is_withheld:
        return Bound(through, "queued" if is_queued else "unconfirmed", partition, origin)
    if settings.idle_after is not None and quiet_since <= log.settled_at - settings.idle_after:
        assumed = int((log.settled_at - settings.idle_after) * 1000) - 1
        if assumed > (through or 0):
            return Bound(assumed, "assumed", partition, origin)
    if scene.has_many_sources or lane.is_future:
        return Bound(through, "future" if lane.is_future else "sources", partition, origin)
    cause = "unread" if log.next < log.end else "idle" if through else "timeless"
    return Bound(through, cause, partition, origin)
