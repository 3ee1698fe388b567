"""Where the journal keeps its records, and the twin of that store which lives in memory."""

from bisect import bisect_left, bisect_right
from operator import attrgetter
from typing import Protocol

from msgspec import Struct

from exporter.ledger.records import Records

_first = attrgetter("first")


class Block(Struct, array_like=True):
    """Consecutive records of one partition, with the running totals of all before them."""

    first: int
    count_before: int
    bytes_before: int
    revisions_before: dict[str, int]
    records: Records


class Blocks(Protocol):
    @property
    def room(self) -> int:
        """The most records that can be held at present."""

    def at(self, partition: int, offset: int) -> Block | None:
        """The last block that begins at or before the offset."""

    def after(self, partition: int, offset: int) -> Block | None:
        """The first block that begins after the offset."""

    def put(self, partition: int, block: Block) -> None:
        """Replace every block from this one's first offset on."""

    def trim(self, partition: int, offset: int) -> None:
        """Drop the blocks that begin before the offset."""

    def clear(self) -> None: ...


class MemoryBlocks:
    room = 200_000  # About 60 MiB.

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

    def trim(self, partition: int, offset: int) -> None:
        blocks = self.partitions.get(partition, [])
        del blocks[: bisect_left(blocks, offset, key=_first)]

    def clear(self) -> None:
        self.partitions.clear()
