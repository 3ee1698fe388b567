"""Tells copies and latecomers in a stream whose events name no predecessor.

Order holds only within a lane: one table of one source on one partition. A position that jumps
proves nothing. One that falls is a copy if its digest is remembered, and is out of order if its
digest would be. Below what is remembered it is taken for a copy, as a restarted connector goes
back that far and a latecomer hardly does, unless it was committed after all that came before.
"""

from heapq import nsmallest

from msgspec import Struct

from tlsync.change import Change

REMEMBERED = 2_048  # Digests, at the least. They are written again at each save.
MOST_LANES = 5_000  # 400 tables on each of 12 partitions. The longest silent are forgotten.


class Lane(Struct, array_like=True, gc=False):
    """Positions are kept as text, since they exceed 64 bits."""

    highest: str = "-1"
    forgotten: str = "-1"  # Digests up to here may be gone.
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

    def judge(self, lane: Lane, changes: list[Change]) -> tuple[list[int], int]:
        """The indexes of the copies, and how many others are out of order."""
        recent, older = self.recent, self.older
        highest, last, latest_ms = int(lane.highest), lane.last, lane.latest_ms
        is_resending = lane.is_resending
        copies, late = [], 0
        for index, change in enumerate(changes):
            digest, position = change.digest, change.position
            if digest is None:
                continue
            if digest in recent or digest in older or digest == last:
                copies.append(index)
                is_resending &= digest != last
                continue
            time = change.source_ms or 0
            if position is not None and position <= highest:
                if position == highest:
                    if is_resending:
                        copies.append(index)
                        continue
                elif time > latest_ms:  # The source counts anew, as after a failover.
                    late += 1
                    lane.forgotten = lane.fading = "-1"
                elif position <= int(lane.forgotten):
                    copies.append(index)
                    is_resending = True
                    continue
                else:
                    late += 1
                    recent.add(digest)
                    continue
            recent.add(digest)
            highest, last, is_resending = position or 0, digest, False
            if time > latest_ms:
                latest_ms = time
        lane.highest, lane.last, lane.latest_ms = str(highest), last, latest_ms
        lane.is_resending = is_resending
        return copies, late

    def forget(self) -> None:
        if len(self.recent) >= REMEMBERED:
            self.recent, self.older = set(), self.recent
            for lane in self.lanes.values():
                lane.forgotten, lane.fading = lane.fading, lane.highest
