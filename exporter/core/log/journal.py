"""The headers of the records that some receiver has yet to commit, and of a few before them.

Kafka may delete a record at any time. The journal can then still say which changeset it held.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from operator import attrgetter
from typing import Protocol

from msgspec import Struct

from exporter.model.records import Record, Records

BLOCK_RECORDS = 512  # The last block is written again at each save, so it is kept small.

_first = attrgetter("first")


class Block(Struct):
    """Consecutive records of one partition, with the running totals of all before them."""

    first: int
    count_before: int
    bytes_before: int
    revisions_before: dict[str, int]
    records: Records


class Blocks(Protocol):
    """Where a journal keeps its blocks: in the state file, or in memory."""

    @property
    def capacity(self) -> int:
        """How many records can be held at present."""

    def at(self, partition: int, offset: int) -> Block | None:
        """The last block that begins at or before the offset."""

    def after(self, partition: int, offset: int) -> Block | None:
        """The first block that begins after the offset."""

    def put(self, partition: int, block: Block) -> None:
        """Replace every block from this one's first offset on."""

    def prepend(self, partition: int, blocks: list[Block]) -> None:
        """Add blocks before the first one."""

    def trim(self, partition: int, offset: int) -> None:
        """Drop the blocks that begin before the offset."""

    def clear(self) -> None: ...


class MemoryBlocks:
    capacity = 200_000  # About 60 MiB.

    def __init__(self) -> None:
        self.partitions: dict[int, list[Block]] = {}

    def at(self, partition: int, offset: int) -> Block | None:
        blocks = self.partitions.get(partition, [])
        index = bisect_right(blocks, offset, key=_first)
        return blocks[index - 1] if index else None

    def after(self, partition: int, offset: int) -> Block | None:
        blocks = self.partitions.get(partition, [])
        index = bisect_right(blocks, offset, key=_first)
        return blocks[index] if index < len(blocks) else None

    def put(self, partition: int, block: Block) -> None:
        blocks = self.partitions.setdefault(partition, [])
        blocks[bisect_left(blocks, block.first, key=_first) :] = [block]

    def prepend(self, partition: int, blocks: list[Block]) -> None:
        self.partitions.setdefault(partition, [])[:0] = blocks

    def trim(self, partition: int, offset: int) -> None:
        blocks = self.partitions.get(partition, [])
        del blocks[: bisect_left(blocks, offset, key=_first)]

    def clear(self) -> None:
        self.partitions.clear()


class CatchUp(Struct, frozen=True):
    """When the journal last held all that lay before an end offset, which keeps moving."""

    at: float = 0  # The time of the poll that saw that end.
    target: tuple[float, int] | None = None  # A later poll's time, and the end that it saw.

    def towards(self, end: int, polled_at: float, journal_end: int) -> "CatchUp":
        # A target is kept until it is reached, or the tail would never catch up with a busy topic.
        if self.target and end > journal_end:
            return self.checked(journal_end)
        return CatchUp(self.at, (polled_at, end)).checked(journal_end)

    def checked(self, journal_end: int) -> "CatchUp":
        return CatchUp(self.target[0]) if self.target and self.target[1] <= journal_end else self


class PartitionLog(Struct):
    """Which offsets of a partition the journal holds, and which the broker does.

    Its lists and dicts are replaced and never changed, so a shallow copy is a snapshot.
    """

    journal_start: int
    journal_end: int  # The next offset for the tail to read.
    start: int  # The broker's log start and log end, at the last poll.
    end: int
    count: int = 0  # Running totals of all records before `journal_end`.
    bytes: int = 0
    revisions: dict[str, int] = {}  # Of each origin's latest record.
    unseen: list[tuple[int, int]] = []  # Offsets that were deleted before the tail came to them.
    truncations: int = 0  # After each, offsets are used again.
    grew_at: float = 0
    unstable: int = 0  # Offsets beyond `end`, which an open transaction hides.
    unstable_since: float | None = None  # Since then, one has kept `end` where it is.
    to_end: CatchUp = CatchUp()
    to_high_watermark: CatchUp = CatchUp()
    known_end: tuple[int, int] | None = None  # An end, and the leader epoch at that time.

    @property
    def high_watermark(self) -> int:
        return self.end + self.unstable

    @property
    def caught_up_at(self) -> float:
        """The tail has read all that could be read at this time."""
        return self.to_end.at

    def note_end(self, end: int, unstable: int, polled_at: float) -> None:
        if not unstable:
            self.unstable_since = None
        elif end != self.end or self.unstable_since is None:
            self.unstable_since = polled_at
        self.end, self.unstable = end, unstable
        self.to_end = self.to_end.towards(end, polled_at, self.journal_end)
        self.to_high_watermark = self.to_high_watermark.towards(
            self.high_watermark, polled_at, self.journal_end
        )

    def note_epoch(self, end: int, leader_epoch: int | None) -> None:
        if leader_epoch is not None:
            self.known_end = (end, leader_epoch)

    def forget_targets(self) -> None:
        """After a truncation, the log may not reach the ends that were polled before it."""
        self.to_end = CatchUp(self.to_end.at)
        self.to_high_watermark = CatchUp(self.to_high_watermark.at)

    def check_caught_up(self) -> None:
        self.to_end = self.to_end.checked(self.journal_end)
        self.to_high_watermark = self.to_high_watermark.checked(self.journal_end)

    def unseen_between(self, low: int, high: int) -> int:
        """How many of these offsets the tail has not read, or the journal no longer holds."""
        unknown = [(0, self.journal_start), *self.unseen, (self.journal_end, high)]
        return sum(max(0, min(high, end) - max(low, start)) for start, end in unknown)


class JournalReader:
    """The half of the journal that features get. Only the engine's thread may use it."""

    def __init__(self, logs: dict[int, PartitionLog], blocks: Blocks) -> None:
        self.logs, self._blocks = logs, blocks
        self._revisions_cache: dict[tuple[int, int], dict[str, int]] = {}

    def records(self, partition: int, low: int, high: int) -> Iterator[Record]:
        for block in self._blocks_between(partition, low, high):
            records = block.records
            yield from (records[each] for each in range(records.index(low), records.index(high)))

    def columns(self, partition: int, low: int, high: int) -> Iterator[Records]:
        """As `records`, but a block at a time, which is far quicker for a long range."""
        for block in self._blocks_between(partition, low, high):
            yield block.records.part(block.records.index(low), block.records.index(high))

    def record_from(self, partition: int, offset: int) -> Record | None:
        return next(self.records(partition, offset, self.logs[partition].journal_end), None)

    def record_before(self, partition: int, offset: int) -> Record | None:
        records = self._block(partition, offset - 1).records
        return records[index - 1] if (index := records.index(offset)) else None

    def last_offset(self, partition: int) -> int | None:
        records = self._block(partition, self.logs[partition].journal_end).records
        return records.offsets[-1] if records else None

    def totals(self, partition: int, offset: int) -> tuple[int, int]:
        """The running count and bytes of the records before the offset."""
        log = self.logs[partition]
        if offset >= log.journal_end:
            return log.count, log.bytes
        block = self._block(partition, offset)
        before = block.records.sizes[: block.records.index(offset)]
        return block.count_before + len(before), block.bytes_before + sum(before)

    def count(self, partition: int, low: int, high: int) -> int:
        return self.totals(partition, high)[0] - self.totals(partition, low)[0]

    def revisions_before(self, partition: int, offset: int) -> dict[str, int]:
        """The revision of each origin's last record before the offset."""
        log, cache = self.logs[partition], self._revisions_cache
        if offset >= log.journal_end:
            return log.revisions
        if (partition, offset) not in cache:
            if len(cache) > 256:
                cache.clear()
            block = self._block(partition, offset)
            end = block.records.index(offset)
            pairs = zip(block.records.origins[:end], block.records.revisions[:end], strict=True)
            cache[partition, offset] = block.revisions_before | {
                origin: revision for origin, revision in pairs if origin is not None
            }
        return cache[partition, offset]

    def _blocks_between(self, partition: int, low: int, high: int) -> Iterator[Block]:
        if low >= min(high, self.logs[partition].journal_end):
            return
        block: Block | None = self._block(partition, low)
        while block and block.first < high:
            yield block
            block = self._blocks.after(partition, block.first)

    def _block(self, partition: int, offset: int) -> Block:
        block = self._blocks.at(partition, max(offset, self.logs[partition].journal_start))
        assert block is not None, "a block begins at every log's first offset"
        return block


class Journal(JournalReader):
    @property
    def capacity(self) -> int:
        return self._blocks.capacity

    def begin(self, partition: int, log: PartitionLog) -> None:
        self.logs[partition] = log
        self._blocks.put(partition, Block(log.journal_start, 0, 0, {}, Records()))

    def append(self, partition: int, records: Records, revisions: dict[str, int]) -> None:
        log = self.logs[partition]
        block = self._block(partition, log.journal_end)
        if len(block.records) >= BLOCK_RECORDS:
            block = Block(log.journal_end, log.count, log.bytes, log.revisions, records)
        else:
            block.records += records
        self._blocks.put(partition, block)
        log.journal_end = records.offsets[-1] + 1
        log.count += len(records)
        log.bytes += sum(records.sizes)
        log.revisions = log.revisions | revisions

    def prepend(self, partition: int, earlier: PartitionLog, blocks: list[Block]) -> None:
        """Add another journal's blocks, which end where this one begins."""
        log = self.logs[partition]
        count, size = self.totals(partition, log.journal_start)
        for block in blocks:
            block.count_before += count - earlier.count
            block.bytes_before += size - earlier.bytes
        self._blocks.prepend(partition, blocks)
        log.journal_start, log.revisions = earlier.journal_start, earlier.revisions | log.revisions
        self._revisions_cache.clear()

    def mark_repeated(self, partition: int, offsets: list[int]) -> None:
        """Call it for the latest batch only, whose blocks are the last and are not saved yet."""
        for offset in offsets:
            records = self._block(partition, offset).records
            records.repeated[records.index(offset)] = True

    def truncate(self, partition: int, offset: int) -> None:
        """Forget the records from the offset on, as the broker has."""
        log, revisions = self.logs[partition], self.revisions_before(partition, offset)
        log.count, log.bytes = self.totals(partition, offset)
        if offset < log.journal_start:
            self._blocks.put(partition, Block(offset, log.count, log.bytes, {}, Records()))
            log.journal_start, revisions = offset, {}
        else:
            block = self._block(partition, offset)
            block.records = block.records.part(0, block.records.index(offset))
            self._blocks.put(partition, block)
        log.journal_end, log.revisions = offset, revisions
        log.forget_targets()
        log.unseen = [(low, min(high, offset)) for low, high in log.unseen if low < offset]
        log.truncations += 1
        self._revisions_cache.clear()

    def trim(self, partition: int, offset: int) -> bool:
        """Forget the whole blocks before the offset, and return whether there were any."""
        log = self.logs[partition]
        if offset < log.journal_start + BLOCK_RECORDS:
            return False
        first = self._block(partition, offset).first
        if first == log.journal_start:
            return False
        self._blocks.trim(partition, first)
        log.journal_start = first
        log.unseen = [(max(low, first), high) for low, high in log.unseen if high > first]
        return True

    def clear(self) -> None:
        self.logs.clear()
        self._blocks.clear()
        self._revisions_cache.clear()
