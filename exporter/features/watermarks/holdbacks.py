"""Two things that hold a watermark back: late events, and blind spots that nothing has decided."""

from collections.abc import Iterable

from msgspec import Struct

from exporter.core.snapshot import LedgerSnapshot, ReceiverSnapshot
from exporter.model.events import Batch
from exporter.model.gaps import BlindSpot
from exporter.model.records import Record
from exporter.model.settings import REPORTED_FOR
from tlsync import NOTHING

MAX_SKEW = 300  # Seconds. A source time further in the future comes from a wrong clock or zone.
MAX_LATE_EVENTS = 64  # Of each partition. Beyond that, the oldest two become one.
MAX_OLD_SPOTS = 100


class LateEvents(Struct):
    """Changes whose source time is further out of order than `watermark.disorder` allows."""

    latest_ms: dict[int, int] = {}  # By partition.
    # Offsets and source times, both rising: an earlier time at a later offset replaces the others.
    pending: dict[int, list[tuple[int, int]]] = {}
    topic_generation: int = 0
    total: int = 0

    def add(
        self, batch: Batch, records: Iterable[Record], disorder: float, generation: int, wall: float
    ) -> None:
        """`records` are the batch's with its duplicates marked. They are read only if needed."""
        if generation != self.topic_generation:
            self.latest_ms, self.pending, self.topic_generation = {}, {}, generation
        times = list(filter(None, batch.records.source_times_ms))
        if not times:
            return
        latest, allowed = self.latest_ms.get(batch.partition, 0), disorder * 1000
        max_time, ordered = (wall + MAX_SKEW) * 1000, sorted(times)
        is_in_order = times == ordered or ordered[-1] - ordered[0] <= allowed
        if is_in_order and latest - allowed <= ordered[0] and ordered[-1] <= max_time:
            self.latest_ms[batch.partition] = max(latest, ordered[-1])
            return
        for record in records:
            if not (time := record.source_ms) or time > max_time:
                continue
            if time > latest:
                latest = time
            elif time < latest - allowed and record.is_change and not record.repeated:
                self.total += 1
                self._keep(batch.partition, record.offset, time)
        self.latest_ms[batch.partition] = latest

    def earliest_from(self, partition: int, offset: int) -> int | None:
        return next((time for at, time in self.pending.get(partition, ()) if at >= offset), None)

    def forget_before(self, partition: int, offset: int) -> None:
        if pending := self.pending.get(partition):
            pending[:] = [each for each in pending if each[0] >= offset]

    def _keep(self, partition: int, offset: int, time: int) -> None:
        pending = self.pending.setdefault(partition, [])
        while pending and (pending[-1][1] >= time or pending[-1][0] >= offset):
            time = min(time, pending.pop()[1])
        pending.append((offset, time))
        if len(pending) > MAX_LATE_EVENTS:
            pending[:2] = [(pending[1][0], pending[0][1])]


class UndecidedSpot(Struct):
    spot: BlindSpot
    revisions: dict[str, int]  # The receiver decides the spot by verifying these, by origin.


class BlindSpots(Struct):
    """The ledger stops warning of a blind spot after a while, but time decides nothing.

    So here it is kept until the receiver's own checks decide it, or a person vouches for it.
    """

    undecided: list[UndecidedSpot] = []  # Those that the ledger has dropped, or may drop.
    holding: list[BlindSpot] = []  # All that hold the watermark now.
    vouched: list[BlindSpot] = []

    def update(self, ledger: LedgerSnapshot, receiver: ReceiverSnapshot, now: float) -> None:
        shown, expiring = receiver.blind_spots, list(receiver.passed_blind_spots)
        if any(chain.legacy for chain in ledger.chains.values()):  # No link will decide these.
            expiring += receiver.uncertain_losses
        self.vouched = [spot for spot in self.vouched if spot in shown or spot in expiring]
        expired = [
            each
            for each in self.undecided
            if each.spot not in expiring and now - each.spot.since >= REPORTED_FOR
            if not _is_verified(receiver, each)
        ]
        fresh = [_undecided(ledger, spot) for spot in expiring if spot not in self.vouched]
        self.undecided = [*expired[-MAX_OLD_SPOTS:], *fresh]
        unvouched = [spot for spot in shown if spot not in self.vouched]
        self.holding = list(dict.fromkeys([*(each.spot for each in self.undecided), *unvouched]))

    def vouch(self) -> None:
        self.vouched += self.holding
        self.undecided, self.holding = [], []


def _undecided(ledger: LedgerSnapshot, spot: BlindSpot) -> UndecidedSpot:
    if spot.origin is not None and spot.through is not None:
        return UndecidedSpot(spot, {spot.origin: spot.through})
    return UndecidedSpot(spot, {origin: chain.highest for origin, chain in ledger.chains.items()})


def _is_verified(receiver: ReceiverSnapshot, undecided: UndecidedSpot) -> bool:
    verified = {name: origin.verified_revision for name, origin in receiver.origins.items()}
    reached = [verified.get(name, NOTHING) >= each for name, each in undecided.revisions.items()]
    return receiver.checks_every_link and bool(reached) and all(reached)
