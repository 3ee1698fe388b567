"""Changes that are further out of order than was allowed for. They hold the watermark back."""

from msgspec import Struct

from exporter.ledger.completeness.lanes import MOST_SKEW
from exporter.ledger.events import Batch

MOST_KEPT = 64  # Of each partition. Beyond that, the oldest two become one.


class Latecomers(Struct):
    latest_ms: dict[int, int] = {}  # By partition.
    # Offsets and source times, both rising: an earlier time further on covers those before it.
    kept: dict[int, list[tuple[int, int]]] = {}
    incarnation: int = 0
    total: int = 0

    def take(self, batch: Batch, disorder: float, incarnation: int) -> None:
        if incarnation != self.incarnation:
            self.latest_ms, self.kept, self.incarnation = {}, {}, incarnation
        times = list(filter(None, batch.records.source_times_ms))
        if not times:
            return
        latest, allowed = self.latest_ms.get(batch.partition, 0), disorder * 1000
        horizon, ordered = (batch.at + MOST_SKEW) * 1000, sorted(times)
        is_orderly = times == ordered or ordered[-1] - ordered[0] <= allowed
        if is_orderly and latest - allowed <= ordered[0] and ordered[-1] <= horizon:
            self.latest_ms[batch.partition] = max(latest, ordered[-1])
            return
        for record in batch.records:
            if not (time := record.source_ms) or time > horizon:
                continue
            if time > latest:
                latest = time
            elif time < latest - allowed and record.is_change and not record.repeated:
                self.total += 1
                self._keep(batch.partition, record.offset, time)
        self.latest_ms[batch.partition] = latest

    def earliest_from(self, partition: int, offset: int) -> int | None:
        return next((time for at, time in self.kept.get(partition, ()) if at >= offset), None)

    def forget_before(self, partition: int, offset: int) -> None:
        if kept := self.kept.get(partition):
            kept[:] = [each for each in kept if each[0] >= offset]

    def _keep(self, partition: int, offset: int, time: int) -> None:
        kept = self.kept.setdefault(partition, [])
        while kept and (kept[-1][1] >= time or kept[-1][0] >= offset):
            time = min(time, kept.pop()[1])
        kept.append((offset, time))
        if len(kept) > MOST_KEPT:
            kept[:2] = [(kept[1][0], kept[0][1])]
