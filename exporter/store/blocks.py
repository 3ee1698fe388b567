"""One stream's journal blocks: those in the file, under those that are yet to be saved."""

import sqlite3
import sys

from exporter.ledger.log.blocks import Block, MemoryBlocks
from exporter.store.database import explain, pack, unpack

CACHED_BLOCKS = 16

_END = sys.maxsize


class StoredBlocks:
    def __init__(self, stream: str, connection: sqlite3.Connection | None) -> None:
        self.stream, self.connection = stream, connection
        self.is_failing = False
        self._unsaved = MemoryBlocks()
        self._replaced_from: dict[int, int] = {}
        self._trimmed_to: dict[int, int] = {}
        self._is_cleared = False
        self._cache: dict[tuple[int, int], Block] = {}

    @property
    def room(self) -> int:
        lists = self._unsaved.partitions.values()
        unsaved = sum(len(block.records) for blocks in lists for block in blocks)
        return MemoryBlocks.room if unsaved > MemoryBlocks.room and self.is_failing else _END

    def at(self, partition: int, offset: int) -> Block | None:
        return self._unsaved.at(partition, offset) or self._saved(partition, "max", 0, offset + 1)

    def after(self, partition: int, offset: int) -> Block | None:
        saved = self._saved(partition, "min", offset + 1, _END)
        return saved or self._unsaved.after(partition, offset)

    def put(self, partition: int, block: Block) -> None:
        self._unsaved.put(partition, block)
        self._replaced_from[partition] = min(block.first, self._replaced_from.get(partition, _END))

    def trim(self, partition: int, offset: int) -> None:
        self._unsaved.trim(partition, offset)
        self._trimmed_to[partition] = max(offset, self._trimmed_to.get(partition, 0))

    def clear(self) -> None:
        self._unsaved.clear()
        self._replaced_from, self._trimmed_to, self._is_cleared = {}, {}, True

    def write(self, connection: sqlite3.Connection) -> None:
        """Within the caller's transaction, after which it calls `note_saved`."""
        delete = "DELETE FROM blocks WHERE stream = ?"
        if self._is_cleared:
            connection.execute(delete, (self.stream,))
        for comparison, bounds in (("<", self._trimmed_to), (">=", self._replaced_from)):
            connection.executemany(
                f"{delete} AND partition = ? AND first {comparison} ?",
                [(self.stream, *bound) for bound in bounds.items()],
            )
        connection.executemany(
            "INSERT INTO blocks VALUES (?, ?, ?, ?)",
            (
                (self.stream, partition, block.first, pack(block))
                for partition, blocks in self._unsaved.partitions.items()
                for block in blocks
            ),
        )

    def note_saved(self) -> None:
        self._cache = {
            (partition, first): block
            for (partition, first), block in self._cache.items()
            if not self._is_cleared and first < self._replaced_from.get(partition, _END)
        }
        for partition, blocks in self._unsaved.partitions.items():
            for block in blocks[-1:]:
                self._remember(partition, block)
        self._unsaved.clear()
        self._replaced_from, self._trimmed_to, self._is_cleared = {}, {}, False

    def _saved(self, partition: int, pick: str, low: int, high: int) -> Block | None:
        if self.connection is None or self._is_cleared:
            return None
        low = max(low, self._trimmed_to.get(partition, 0))
        high = min(high, self._replaced_from.get(partition, _END))
        own = "FROM blocks WHERE stream = ? AND partition = ?"
        try:
            (first,) = self.connection.execute(
                f"SELECT {pick}(first) {own} AND first >= ? AND first < ?",
                (self.stream, partition, low, high),
            ).fetchone()
            if first is None:
                return None
            block = self._cache.pop((partition, first), None)
            if block is None:
                query = f"SELECT block {own} AND first = ?"
                (data,) = self.connection.execute(query, (self.stream, partition, first)).fetchone()
                block = unpack(data, Block)
        except sqlite3.Error as error:
            raise explain(error) from None
        self._remember(partition, block)
        return block

    def _remember(self, partition: int, block: Block) -> None:
        self._cache[partition, block.first] = block
        if len(self._cache) > CACHED_BLOCKS:
            del self._cache[next(iter(self._cache))]
