"""Tells copies and latecomers in a stream whose events name no predecessor.

Order holds only within a lane: one table of one source on one partition. A position that jumps
proves nothing. Events at the highest position are told apart by their digests. One below it
is a copy if its position is remembered, and is out of order if its position would be.
Below what is remembered it is taken for a copy, as a restarted connector goes back
that far and a latecomer hardly does, unless it was committed after all that came before.
"""

from hashlib import blake2b
from heapq import nsmallest

from msgspec import Struct

from tlsync.change import Change

REMEMBERED = 2_048  # Positions and digests, at the least. They are written again at each save.
MOST_LANES = 5_000  # 400 tables on each of 12 partitions. The longest silent are forgotten.

_PLACE = 2**63 - 1  # The bits of a position that its copies share.


class Run(Struct, frozen=True, gc=False):
    """Row changes of one lane, with no copy among them, whose positions never fall.

    The batch has decoded changes of that lane at a lower position before, and a higher one after.
    """

    sample: Change  # It shows their columns, if any of them does.
    indexes: list[int]  # In the batch.
    positions: list[int]

    @property
    def source(self) -> str:
        return self.sample.source

    @property
    def table(self) -> str:
        return self.sample.table


class Lane(Struct, array_like=True, gc=False):
    """Positions are kept as text, since they exceed 64 bits."""

    highest: str = "-1"
    forgotten: str = "-1"  # Positions up to here may be gone.
    fading: str = "-1"  # Those up to here go next.
    last: int | None = None  # The digest of the last event at the highest position.
    latest_ms: int = 0
    is_resending: bool = False
    seen_at: float = 0


class Order(Struct):
    lanes: dict[tuple[int, str, str], Lane] = {}  # By partition, source and table.
    recent: set[int] = set()
    older: set[int] = set()

    def lane(self, partition: int, first: Change, is_whole: bool, at: float) -> Lane:
        """`is_whole` says that the partition has been read from its very first record."""
        key = (partition, first.source, first.table)
        if key not in self.lanes:
            if len(self.lanes) >= MOST_LANES:
                for old in nsmallest(MOST_LANES // 10, self.lanes, lambda k: self.lanes[k].seen_at):
                    del self.lanes[old]
            unseen = "-1" if is_whole or first.position is None else str(first.position - 1)
            self.lanes[key] = Lane(forgotten=unseen, fading=unseen)
        self.lanes[key].seen_at = at
        return self.lanes[key]

    def pass_over(self, lane: Lane, run: Run) -> bool:
        """Remember a run that lies beyond all of its lane. Any other must be judged."""
        if run.positions[0] <= int(lane.highest):
            return False
        salt = _salt(run.sample)
        self.recent.update([position & _PLACE ^ salt for position in run.positions])
        return True

    def judge(self, lane: Lane, changes: dict[int, Change]) -> tuple[list[int], int]:
        """The keys of the copies, and how many others are out of order."""
        recent, older, salt = self.recent, self.older, _salt(next(iter(changes.values())))
        highest = highest_before = int(lane.highest)
        copies, late = [], 0
        for key, change in changes.items():
            digest, position, time = change.digest, change.position, change.source_ms or 0
            if digest is not None and (digest in recent or digest in older or digest == lane.last):
                copies.append(key)
                lane.is_resending &= digest != lane.last
                continue
            if position is not None:
                place = position & _PLACE ^ salt
                if position == highest:
                    if lane.is_resending or (digest is None and position == highest_before):
                        copies.append(key)
                        continue
                elif position < highest and time > lane.latest_ms:
                    late += 1  # The source counts anew, as after a failover.
                    lane.forgotten = lane.fading = "-1"
                elif position < highest:
                    is_forgotten = position <= int(lane.forgotten)
                    lane.is_resending |= is_forgotten
                    if is_forgotten or place in recent or place in older:
                        copies.append(key)
                    else:
                        late += 1
                        recent.add(place if digest is None else digest)
                    continue
                recent.add(place)
                highest, lane.is_resending = position, False
                if time > lane.latest_ms:
                    lane.latest_ms = time
            if digest is not None:
                recent.add(digest)
                lane.last = digest
        lane.highest = str(highest)
        return copies, late

    def forget(self) -> None:
        if len(self.recent) >= REMEMBERED:
            self.recent, self.older = set(), self.recent
            for lane in self.lanes.values():
                lane.forgotten, lane.fading = lane.fading, lane.highest


def _salt(change: Change) -> int:
    name = f"{change.source} {change.table}".encode()
    return int.from_bytes(blake2b(name, digest_size=8).digest()) & _PLACE
