"""Writes copies to the end of a partition, and verifies them from the log.

A live record that lands before the last copy *breaks* the run. A receiver that is moved to the
copies would miss it or halt at it, so for such a receiver everything is copied again. An idempotent
one only needs the newest record of each key to come last, so for it the live records are copied.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple
from zlib import crc32

import msgspec

from exporter.features.repair.copies import Copies, Size
from exporter.features.repair.errors import RepairError
from exporter.features.repair.progress import RepairProgress
from exporter.features.repair.writer import TopicWriter
from exporter.features.vault.kafka import TopicLog
from exporter.features.vault.records import KafkaRecord, VaultPosition

MIN_TRIES, MAX_TRIES = 2, 10  # For an unbroken run: as many as fit into RETRY_BYTES.
RETRY_BYTES = 32 << 20
MAX_LIVE = 5  # With more live records in one try, another try would be broken too.
MAX_ROUNDS = 20  # Of copying the live records again.
CHUNK_BYTES, CHUNK_RECORDS = 16 << 20, 50_000  # Read first and then written at once.


class Written(NamedTuple):
    offsets: range
    records: int
    checksum: int


class VerifiedRound(NamedTuple):
    """What the log shows of one round of copies."""

    first_copy: int
    live: int  # The records that broke it.
    first_live: int | None
    is_stale: bool  # A copy follows a newer record of its key.


class Replay:
    """Every method blocks, and raises RepairError, VaultError or Interrupted."""

    def __init__(self, log: TopicLog, writer: TopicWriter, progress: RepairProgress) -> None:
        self._log, self._writer, self._progress = log, writer, progress
        self.written = 0

    def write(self, copies: Copies, size: Size, needs_unbroken: bool, by_key: bool) -> int | None:
        """Returns the offset of the first copy, or None if the sender must be paused."""
        tries = min(MAX_TRIES, max(MIN_TRIES, RETRY_BYTES // (size.bytes + 1)))
        for _ in range(tries if needs_unbroken else 1):
            first = run = self._round(copies, copies.all())
            if run.first_live is None:
                return run.first_copy
            if run.live > MAX_LIVE:
                break
        # Even where the replay has failed, no idempotent group may be left with old values.
        for _ in range(MAX_ROUNDS):
            if run.first_live is None or (by_key and not run.is_stale):
                return None if needs_unbroken else first.first_copy
            run = self._round(
                copies, copies.originals(VaultPosition(copies.generation, run.first_live))
            )
        return None

    def append(self, partition: int, records: Iterable[KafkaRecord]) -> Written:
        ranges, count, checksum = [], 0, 0
        for chunk in _chunks(records):
            ranges.append(self._writer.write(partition, self._progress.leased(chunk)))
            count, checksum = count + len(chunk), _checksum(chunk, checksum)
            self.written += len(chunk)
            self._progress.note_written(len(chunk))
        return Written(range(ranges[0].start, ranges[-1].stop), count, checksum)

    def verify(
        self, partition: int, written: Written, start: int, generations: list[int]
    ) -> VerifiedRound:
        """Any record from `start` on that is no copy is a live one."""
        first_live, live_keys, is_stale = None, set[int | None](), False
        count = checksum = live = 0
        for record in self._log.read(partition, start, written.offsets.stop):
            key = None if record.key is None else hash(record.key)
            if record.original(generations) is None:
                first_live = record.offset if first_live is None else first_live
                live_keys.add(key)
                live += 1
            elif record.offset in written.offsets:
                count, checksum = count + 1, _checksum([record], checksum)
                # A record with no key, such as a table's truncation, may concern every key.
                is_stale |= bool(live_keys) and (key is None or bool({key, None} & live_keys))
        if (count, checksum) != (written.records, written.checksum):
            raise RepairError(
                f"The copies in partition {partition} are not what was written. Compaction or"
                " another replay may have come between."
            )
        return VerifiedRound(written.offsets.start, live, first_live, is_stale)

    def _round(self, copies: Copies, records: Iterable[KafkaRecord]) -> VerifiedRound:
        written = self.append(copies.partition, records)
        # With several chunks, the reader has seen the live records among the earlier ones.
        start = min(copies.read_to, written.offsets.start)
        return self.verify(copies.partition, written, start, copies.generations)


def _chunks(records: Iterable[KafkaRecord]) -> Iterator[list[KafkaRecord]]:
    chunk, size = [], 0
    for record in records:
        chunk.append(record)
        size += record.size
        if size >= CHUNK_BYTES or len(chunk) >= CHUNK_RECORDS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _checksum(records: list[KafkaRecord], checksum: int) -> int:
    for each in records:
        checksum = crc32(msgspec.msgpack.encode((each.key, each.value, each.headers)), checksum)
    return checksum
