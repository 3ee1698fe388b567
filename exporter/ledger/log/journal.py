"""The headers of the records that some receiver has yet to commit, and a few before them."""

from collections.abc import Iterator

from msgspec import Struct

from exporter.ledger.log.blocks import Block, Blocks
from exporter.ledger.records import Record, Records

BLOCK_RECORDS = 512  # The last block is written again at each save, so it is kept small.


class Log(Struct):
    """One partition. The journal covers `first` up to `next`; the broker `start` up to `end`."""

    first: int
    next: int
    start: int
    end: int
    count: int = 0
    bytes: int = 0
    revisions: dict[str, int] = {}  # Of each origin's latest record.
    unseen: list[tuple[int, int]] = []  # Offsets that were deleted before the tail came to them.
    generation: int = 0  # Counts the resets and truncations, after which offsets are used again.
    grew_at: float = 0
    settled_at: float = 0  # The tail has read all that was there at this time.
    goal: tuple[float, int] | None = None  # The time and end that will settle it next.
    known_end: tuple[int, int] | None = None  # With its leader's epoch, if it is not tailed.

    def expect(self, time: float, end: int) -> None:
        self.end = end
        if self.goal is None or end <= self.next:
            self.goal = (time, end)
        self.settle()

    def settle(self) -> None:
        if self.goal and self.goal[1] <= self.next:
            self.settled_at, self.goal = self.goal[0], None

    def unseen_between(self, low: int, high: int) -> int:
        """How many of these offsets the journal knows nothing about."""
        ranges = [(0, self.first), *self.unseen, (self.next, high)]
        return sum(max(0, min(high, end) - max(low, start)) for start, end in ranges)


class Journal:
    def __init__(self, logs: dict[int, Log], blocks: Blocks) -> None:
        self.logs = logs
        self.blocks = blocks
        self._revisions: dict[tuple[int, int], dict[str, int]] = {}

    def begin(self, partition: int, log: Log) -> None:
        self.logs[partition] = log
        self.blocks.put(partition, Block(log.first, 0, 0, {}, Records()))

    def append(self, partition: int, records: Records, revisions: dict[str, int]) -> None:
        log = self.logs[partition]
        block = self._block(partition, log.next)
        if len(block.records) >= BLOCK_RECORDS:
            block = Block(log.next, log.count, log.bytes, dict(log.revisions), records)
        else:
            block.records += records
        self.blocks.put(partition, block)
        log.next = records.offsets[-1] + 1
        log.count += len(records)
        log.bytes += sum(records.sizes)
        log.revisions.update(revisions)

    def records(self, partition: int, low: int, high: int) -> Iterator[Record]:
        if low >= min(high, self.logs[partition].next):
            return
        block: Block | None = self._block(partition, low)
        while block and block.first < high:
            records = block.records
            yield from (records[each] for each in range(records.index(low), records.index(high)))
            block = self.blocks.after(partition, block.first)

    def record_from(self, partition: int, offset: int) -> Record | None:
        return next(self.records(partition, offset, self.logs[partition].next), None)

    def last_offset(self, partition: int) -> int | None:
        records = self._block(partition, self.logs[partition].next).records
        return records.offsets[-1] if records else None

    def totals(self, partition: int, offset: int) -> tuple[int, int]:
        """The running count and bytes of the records before the offset."""
        log = self.logs[partition]
        if offset >= log.next:
            return log.count, log.bytes
        block = self._block(partition, offset)
        before = block.records.sizes[: block.records.index(offset)]
        return block.count_before + len(before), block.bytes_before + sum(before)

    def count(self, partition: int, low: int, high: int) -> int:
        return self.totals(partition, high)[0] - self.totals(partition, low)[0]

    def revisions_before(self, partition: int, offset: int) -> dict[str, int]:
        """The revision of each origin's last record before the offset."""
        log = self.logs[partition]
        if offset >= log.next:
            return log.revisions
        if (partition, offset) not in self._revisions:
            if len(self._revisions) > 256:
                self._revisions.clear()
            block = self._block(partition, offset)
            end = block.records.index(offset)
            pairs = zip(block.records.origins[:end], block.records.revisions[:end], strict=True)
            self._revisions[partition, offset] = block.revisions_before | {
                origin: revision for origin, revision in pairs if origin is not None
            }
        return self._revisions[partition, offset]

    def cut(self, partition: int, offset: int) -> None:
        """Forget the records from the offset on, as the broker has."""
        log = self.logs[partition]
        revisions = dict(self.revisions_before(partition, offset))
        log.count, log.bytes = self.totals(partition, offset)
        if offset < log.first:
            self.blocks.put(partition, Block(offset, log.count, log.bytes, {}, Records()))
            log.first, revisions = offset, {}
        else:
            block = self._block(partition, offset)
            block.records = block.records.part(0, block.records.index(offset))
            self.blocks.put(partition, block)
        log.next, log.revisions, log.goal = offset, revisions, None
        log.unseen = [(low, min(high, offset)) for low, high in log.unseen if low < offset]
        log.generation += 1
        self._revisions.clear()

    def trim(self, partition: int, offset: int) -> bool:
        """Forget the whole blocks before the offset, and say whether there were any."""
        log = self.logs[partition]
        if offset < log.first + BLOCK_RECORDS:
            return False
        first = self._block(partition, offset).first
        if first == log.first:
            return False
        self.blocks.trim(partition, first)
        log.first = first
        log.unseen = [(max(low, first), high) for low, high in log.unseen if high > first]
        return True

    def clear(self) -> None:
        self.logs.clear()
        self.blocks.clear()
        self._revisions.clear()

    def _block(self, partition: int, offset: int) -> Block:
        block = self.blocks.at(partition, max(offset, self.logs[partition].first))
        assert block is not None, "a block begins at every log's first offset"
        return block
