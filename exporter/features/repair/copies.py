"""The records that a replay copies: all that a partition has carried since a position, each once.

They come from the vault as far as it reaches, and then from the topic.
"""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from exporter.core.snapshot import LedgerSnapshot
from exporter.features.repair.errors import RepairError
from exporter.features.repair.writer import TopicLimits
from exporter.features.vault.coverage import changesets_of
from exporter.features.vault.history import Positioned, read_history, unbroken_end
from exporter.features.vault.kafka import LogChanged, TopicLog
from exporter.features.vault.records import KafkaRecord, VaultPosition
from exporter.features.vault.store import VaultStore
from exporter.formats import Format
from tlsync import NOTHING

CATCH_UPS = 3  # Times that the log's end is asked for again, to leave a live sender little time.
BATCH_OVERHEAD = 100  # Bytes that Kafka's format adds to one record in a batch of its own.


class Copies:
    def __init__(
        self, store: VaultStore, log: TopicLog, partition: int, start: VaultPosition
    ) -> None:
        self._store, self._log, self.partition, self._start = store, log, partition, start
        self.generations = [each.number for each in store.generations(partition)]
        self.generation = self.generations[-1]
        self.read_to = 0  # The log's offset after the last record that has been looked at.

    def all(self) -> Iterator[KafkaRecord]:
        """An earlier replay's copies count only in place of originals from before the start."""
        yield from self._earlier_copies()
        yield from self.originals(self._start)

    def originals(self, start: VaultPosition) -> Iterator[KafkaRecord]:
        for position, record in self._since(start):
            if record.original(self.generations) is None:
                yield record.as_copy(position.generation)

    def _earlier_copies(self) -> Iterator[KafkaRecord]:
        """In the order of their originals: a later replay may have begun further back."""
        originals = (record.original(self.generations) for _, record in self._since(self._start))
        due = sorted({each for each in originals if each and each < self._start}, reverse=True)
        while count := len(due):
            for _, record in self._since(self._start):
                if due and record.original(self.generations) == due[-1]:
                    due.pop()
                    yield record
            if len(due) == count:
                raise LogChanged("The copies of an earlier replay were lost during this one.")

    def _since(self, start: VaultPosition) -> Iterator[Positioned]:
        end = unbroken_end(self._store, self.partition, start)
        yield from read_history(self._store, self.partition, start, end)
        self.read_to = end.offset
        if end.generation != self.generation:
            raise LogChanged("The topic was truncated or recreated during the replay.")
        if self.read_to < (log_start := self._log.start(self.partition)):
            raise RepairError(
                f"The vault lacks offsets {self.read_to} to {log_start - 1} of partition"
                f" {self.partition}, which followed the gap and are deleted too."
            )
        for _ in range(CATCH_UPS):
            if (log_end := self._log.end(self.partition)) <= self.read_to:
                break
            for record in self._log.read(self.partition, self.read_to, log_end):
                yield VaultPosition(self.generation, record.offset), record
            self.read_to = log_end


class Size(Struct):
    records: int = 0
    bytes: int = 0
    largest: int = 0


def check_copies(
    records: Iterable[KafkaRecord],
    partition: int,
    format: Format,
    ledger: LedgerSnapshot,
    limits: TopicLimits,
) -> Size:
    """Read them all, and raise RepairError or VaultError unless each could be written."""
    size = Size()

    def measured() -> Iterator[KafkaRecord]:
        for record in records:
            if record.headers is None:
                raise RepairError(
                    f"The record at offset {record.offset} of partition {partition} has a header"
                    " whose name is not UTF-8, which the Kafka client cannot copy."
                )
            size.records, size.bytes = size.records + 1, size.bytes + (own := record.size)
            size.largest = max(size.largest, own + 10 * len(record.headers) + BATCH_OVERHEAD)
            yield record

    highest, latest_ms = dict[str, int](), dict[str, int]()
    for each in changesets_of(format, partition, measured()):
        origin, time_ms, chain = each.origin, each.commit_time_ms, ledger.chains.get(each.origin)
        is_new = time_ms > latest_ms.get(origin, 0) if time_ms else bool(chain and chain.restart)
        is_spread = chain is not None and chain.multi_partition and chain.restart is None
        if each.revision <= highest.get(origin, NOTHING) and is_new and not is_spread:
            raise RepairError(
                f"Origin {origin} has used revision {each.revision} again since the loss, so a"
                " replay would bring back data that it has rolled back."
            )
        highest[origin] = max(each.revision, highest.get(origin, NOTHING))
        latest_ms[origin] = max(time_ms or 0, latest_ms.get(origin, 0))
    _check_limits(size, partition, limits)
    return size


def _check_limits(size: Size, partition: int, limits: TopicLimits) -> None:
    if size.largest > limits.max_message_bytes:
        raise RepairError(
            f"A record of partition {partition} needs up to {size.largest:,} bytes, and the topic's"
            f" max.message.bytes is {limits.max_message_bytes:,}. Raise that."
        )
    if limits.retention_bytes is not None and size.bytes > limits.retention_bytes:
        raise RepairError(
            f"The copies for partition {partition} take {size.bytes:,} bytes, and the topic's"
            f" retention.bytes is {limits.retention_bytes:,}, so they would be deleted too."
            " Raise that."
        )
