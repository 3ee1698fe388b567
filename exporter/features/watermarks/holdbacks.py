"""What holds a watermark back: wrong source times, and blind spots that nothing has decided."""

from collections import defaultdict
from collections.abc import Container, Iterable

from msgspec import Struct

from exporter.core.snapshot import LedgerSnapshot, ReceiverSnapshot
from exporter.model.events import Batch
from exporter.model.gaps import BlindSpot
from exporter.model.records import Record, Records
from exporter.model.settings import REPORTED_FOR

MAX_SKEW = 300  # Seconds. A source time further in the future comes from a wrong clock or zone.
MAX_LATE_EVENTS = 64  # Of each partition. Beyond that, the oldest two become one.
MAX_OLD_SPOTS = 100


class LateEvents(Struct):
    """Changes whose source time is further out of order than `watermark.disorder` allows.

    It also keeps those that were dated in the future, since time will catch up with their dates.
    """

    latest_ms: dict[tuple[int, str | None], int] = {}  # By partition and origin.
    # Offsets and source times, both rising: an earlier time at a later offset replaces the others.
    pending: dict[int, list[tuple[int, int]]] = {}
    future: dict[int, list[tuple[int, int]]] = {}  # The first and last offset of each stretch.
    topic_generation: int = 0
    total: int = 0

    def add(
        self, batch: Batch, records: Iterable[Record], disorder: float, generation: int, wall: float
    ) -> None:
        """`records` are the batch's with its duplicates marked. They are read only if needed."""
        if generation != self.topic_generation:
            self.latest_ms, self.pending, self.future = {}, {}, {}
            self.topic_generation = generation
        partition, allowed, max_time = batch.partition, disorder * 1000, (wall + MAX_SKEW) * 1000
        disordered = set()
        for origin, times in _times_by_origin(batch.records).items():
            latest, ordered = self.latest_ms.get((partition, origin), 0), sorted(times)
            is_in_order = times == ordered or ordered[-1] - ordered[0] <= allowed
            if is_in_order and latest - allowed <= ordered[0] and ordered[-1] <= max_time:
                self.latest_ms[partition, origin] = max(latest, ordered[-1])
            else:
                disordered.add(origin)
        for record in records if disordered else ():
            changeset = record.changeset
            origin = changeset.origin if changeset else None
            time = changeset.commit_time_ms if changeset else record.source_ms
            if not time or origin not in disordered:
                continue
            latest = self.latest_ms.get((partition, origin), 0)
            if time > max_time:
                self._keep_future(partition, record.offset)
            elif time > latest:
                self.latest_ms[partition, origin] = time
            elif time < latest - allowed and record.is_change and not record.repeated:
                self.total += 1
                self._keep(partition, record.offset, time)

    def was_future(self, partition: int, offset: int) -> bool:
        return any(first <= offset <= last for first, last in self.future.get(partition, ()))

    def earliest_from(self, partition: int, offset: int) -> int | None:
        return next((time for at, time in self.pending.get(partition, ()) if at >= offset), None)

    def forget_before(self, partition: int, offset: int) -> None:
        if pending := self.pending.get(partition):
            pending[:] = [each for each in pending if each[0] >= offset]
        if future := self.future.get(partition):
            future[:] = [each for each in future if each[1] >= offset]

    def forget_retired(self, origins: Container[str]) -> None:
        for key in [
            (p, origin) for p, origin in self.latest_ms if origin and origin not in origins
        ]:
            del self.latest_ms[key]

    def _keep_future(self, partition: int, offset: int) -> None:
        future, first = self.future.setdefault(partition, []), offset
        while future and future[-1][1] >= offset - 1:  # After a truncation, it may lie beyond.
            first = min(first, future.pop()[0])
        future.append((first, offset))
        if len(future) > MAX_LATE_EVENTS:
            future[:2] = [(future[0][0], future[1][1])]

    def _keep(self, partition: int, offset: int, time: int) -> None:
        pending = self.pending.setdefault(partition, [])
        while pending and (pending[-1][1] >= time or pending[-1][0] >= offset):
            time = min(time, pending.pop()[1])
        pending.append((offset, time))
        if len(pending) > MAX_LATE_EVENTS:
            pending[:2] = [(pending[1][0], pending[0][1])]


def _times_by_origin(records: Records) -> dict[str | None, list[int]]:
    origins = records.origins
    column = records.commit_times_ms if any(origins) else records.source_times_ms
    if origins.count(origins[0]) == len(origins):  # Nearly every batch has one origin, or none.
        times = list(filter(None, column))
        return {origins[0]: times} if times else {}
    found: defaultdict[str | None, list[int]] = defaultdict(list)
    for origin, time in zip(origins, column, strict=True):
        if time:
            found[origin].append(time)
    return found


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
    # An origin is retired only after the receiver has come to its end.
    reached = [verified.get(name, each) >= each for name, each in undecided.revisions.items()]
    return receiver.checks_every_link and bool(reached) and all(reached)
