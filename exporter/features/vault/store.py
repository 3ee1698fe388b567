"""One stream's vault: blocks of records, in the order of their positions.

Each thread opens a store of its own. Every method blocks, and raises VaultError.
"""

from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import NamedTuple

from exporter.features.vault.blocks import BlockCodec, BlockRange
from exporter.features.vault.records import KafkaRecord, VaultError, VaultPosition
from exporter.features.vault.settings import VaultSettings
from exporter.features.vault.tables import DISK_FULL, PURGE, BlockRow, VaultFull

LAST_OFFSET = 2**63 - 1


class Generation(NamedTuple):
    """A stretch of a partition in which each offset was used once."""

    number: int
    topic_id: str | None
    start: int
    end: int  # What its blocks hold from here on was read from the next generation by mistake.
    read_to: int
    leader_epoch: int | None  # Of the last record that was read.


class VaultBlock(NamedTuple):
    where: BlockRange
    records: list[KafkaRecord]


class VaultStore:
    def __init__(self, settings: VaultSettings, create: bool = False, term: int = 0) -> None:
        """In PostgreSQL, it can write only while `term` is the leader's."""
        self.settings, self._codec = settings, BlockCodec(settings.secret)
        self._tables = settings.location.open(create, term)
        self._query, self._transaction = self._tables.query, self._tables.transaction
        try:
            self._check_key(create)
        except VaultError:
            self.close()
            raise

    def close(self) -> None:
        self._tables.close()

    @property
    def is_replaced(self) -> bool:
        return self._tables.is_replaced

    @property
    def records(self) -> int:
        return int(self._query("SELECT records FROM {totals}")[0][0])

    @property
    def bytes(self) -> int:
        return self._tables.size

    def partitions(self) -> list[int]:
        rows = self._query("SELECT DISTINCT part FROM {generations} ORDER BY 1")
        return [each for (each,) in rows]

    def generations(self, partition: int) -> list[Generation]:
        """Oldest first."""
        rows = self._query("SELECT * FROM {generations} WHERE part = ?1 ORDER BY 2", partition)
        return [Generation(*row[1:]) for row in rows]

    def begin_generation(self, partition: int, new: Generation, previous_end: int) -> None:
        with self._transaction():
            self._query(
                "UPDATE {generations} SET finish = ?2 WHERE part = ?1 AND generation ="
                " (SELECT max(generation) FROM {generations} WHERE part = ?1)",
                *(partition, previous_end),
            )
            insert = "INSERT INTO {generations} VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)"
            self._query(insert, partition, *new)

    def ranges(self, partition: int, generation: int, offset: int) -> Iterator[BlockRange]:
        """Of the blocks of one generation that end after the offset."""
        own = "FROM {blocks} WHERE part = ?1 AND generation = ?2"
        first = f"coalesce((SELECT max(start) {own} AND start <= ?3), 0)"
        query = f"SELECT start, finish {own} AND start >= {first} AND finish > ?3 ORDER BY 1"
        while rows := self._query(f"{query} LIMIT 100", partition, generation, offset):
            yield from (BlockRange(partition, generation, *row) for row in rows)
            offset = rows[-1][1]

    def last_range(
        self, partition: int, generation: int, before: int = LAST_OFFSET
    ) -> BlockRange | None:
        rows = self._query(
            "SELECT start, finish FROM {blocks} WHERE part = ?1 AND generation = ?2 AND start < ?3"
            " ORDER BY 1 DESC LIMIT 1",
            *(partition, generation, before),
        )
        return BlockRange(partition, generation, *rows[0]) if rows else None

    def count_offsets(self, partition: int, generation: int, start: int, end: int) -> int:
        """How many offsets of this range its blocks cover."""
        first = self.last_range(partition, generation, start + 1)
        ((total, low, high),) = self._query(
            "SELECT sum(finish - start), min(start), max(finish) FROM {blocks} WHERE part = ?1"
            " AND generation = ?2 AND start >= ?5 AND finish > ?3 AND start < ?4",
            *(partition, generation, start, end, first.start if first else 0),
        )
        if total is None or end <= start:
            return 0
        return int(total - max(0, start - low) - max(0, high - end))

    def read(self, where: BlockRange) -> list[KafkaRecord]:
        data = self._tables.read_block(where.partition, where.generation, where.start)
        return self._codec.decode(where, data or b"")

    def append(self, blocks: list[VaultBlock]) -> None:
        """Raises VaultFull, with nothing added. What is only kept for `keep` makes room first."""
        encoded = [self._codec.encode(*each) for each in blocks]
        self.make_room(sum(map(len, encoded)))
        with self._transaction():
            for (where, records), data in zip(blocks, encoded, strict=True):
                place = where.partition, where.generation
                row = BlockRow(*place, where.start, where.end, len(records), committed_at=None)
                self._tables.insert_block(row, data)
                self._query(
                    "UPDATE {generations} SET read_to = ?3, leader_epoch = coalesce(?4,"
                    " leader_epoch) WHERE part = ?1 AND generation = ?2",
                    *(*place, where.end, records[-1].leader_epoch if records else None),
                )

    def make_room(self, size: int) -> None:
        while why := self._lack_of_room(size):
            if not self._delete_committed(before=float("inf"), limit=16):
                raise VaultFull(why)

    def mark_needed(self, needed: Mapping[int, VaultPosition], now: float) -> None:
        """By partition, the blocks from these positions on are needed, and those before are not."""
        own = "WHERE part = ?1 AND (generation, start)"
        with self._transaction():
            for partition, position in needed.items():
                holder = self.last_range(partition, position.generation, position.offset + 1)
                if holder and holder.end > position.offset:
                    position = VaultPosition(holder.generation, holder.start)
                self._query(
                    "UPDATE {blocks_by_commit} SET committed_at = ?4"
                    f" {own} < (?2, ?3) AND committed_at IS NULL",
                    *(partition, *position, now),
                )
                # Needed blocks are the last of their partition, so the first one shows a rewind.
                later = f"{own} >= (?2, ?3)"
                first = f"SELECT committed_at FROM {{blocks}} {later} ORDER BY generation, start"
                if self._query(f"{first} LIMIT 1", partition, *position) not in ([], [(None,)]):
                    update = f"UPDATE {{blocks}} SET committed_at = NULL {later}"
                    self._query(update, partition, *position)

    def expire(self, now: float) -> None:
        """A part at a time, so that the reading of new records is not held up."""
        self._delete_committed(now - self.settings.keep, limit=1_000)
        self._tables.shrink()

    @property
    def unfinished_replay(self) -> dict[int, VaultPosition]:
        """Where a replay began that has not been verified. It is kept, to be done again."""
        return {row[0]: VaultPosition(*row[1:]) for row in self._query("SELECT * FROM {replays}")}

    def set_unfinished_replay(self, starts: Mapping[int, VaultPosition]) -> None:
        with self._transaction():
            self._query("DELETE FROM {replays}")
            for partition, position in starts.items():
                self._query("INSERT INTO {replays} VALUES (?1, ?2, ?3)", partition, *position)

    def _check_key(self, create: bool) -> None:
        ((key_id,),) = self._query("SELECT key_id FROM {totals}")
        if key_id != self._codec.key_id and self._query("SELECT 1 FROM {blocks} LIMIT 1"):
            how = "with another key" if self._codec.key_id else "with a key"
            how = how if key_id else "without a key"
            raise VaultError(f"The vault was written {how}. Put vault.key_file back, or {PURGE}.")
        if key_id != self._codec.key_id and create:
            with self._transaction():
                self._query("UPDATE {totals} SET key_id = ?1", self._codec.key_id)

    def _lack_of_room(self, size: int) -> str | None:
        if self.bytes + size > self.settings.max_bytes:
            return "The vault is full: raise vault.max_bytes, or let the receivers catch up."
        return None if self._tables.has_disk_space(size) else DISK_FULL

    def _delete_committed(self, before: float, limit: int) -> bool:
        with self._transaction():
            return self._tables.delete_committed(before, limit)


def opened(settings: VaultSettings, create: bool = False, term: int = 0) -> closing[VaultStore]:
    return closing(VaultStore(settings, create, term))
