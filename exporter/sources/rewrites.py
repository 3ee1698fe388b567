"""Finds logs that were cut and have grown back, for streams whose records are not read.

Offsets do not show that. But the record before the former end is then a later leader's.
"""

from itertools import islice

from msgspec.structs import replace

from exporter.ledger.events import Reading
from exporter.sources.clients import Partition
from exporter.sources.heads import MOST_AT_ONCE, Heads
from exporter.sources.round import Watch


def with_rewrites(
    heads: Heads, readings: list[tuple[Watch, Reading]], seconds: float
) -> list[tuple[Watch, Reading]]:
    suspects: dict[Partition, tuple[int, int]] = {
        (watch.topic, partition): (end, epoch)
        for watch, reading in readings
        for partition, (end, epoch) in watch.known_ends().items()
        if (extent := reading.extents.get(partition)) and extent.epoch not in (None, epoch)
        if extent.late_start < end <= extent.end
    }
    if not suspects:
        return readings
    offsets = {key: end - 1 for key, (end, _) in islice(suspects.items(), MOST_AT_ONCE)}
    found = heads.first_records(offsets, seconds)

    def checked(topic: str, reading: Reading) -> Reading:
        extents = dict(reading.extents)
        for partition, extent in reading.extents.items():
            if extent is None or (topic, partition) not in suspects:
                continue
            end, epoch = suspects[topic, partition]
            if head := found.get((topic, partition)):
                is_rewritten = head.offset < end and (head.epoch or 0) > epoch
                extents[partition] = replace(extent, is_rewritten=is_rewritten)
            else:  # The ledger keeps the former end, so the next round tries again.
                extents[partition] = replace(extent, epoch=None)
        return replace(reading, extents=extents)

    return [(watch, checked(watch.topic, reading)) for watch, reading in readings]
