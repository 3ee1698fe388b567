"""Copies a topic's records into the vault, and lets go of those that no receiver needs."""

from contextlib import suppress

from exporter.core.snapshot import LedgerSnapshot
from exporter.features.vault.blocks import BlockRange
from exporter.features.vault.generations import in_log, reconcile
from exporter.features.vault.history import locate
from exporter.features.vault.kafka import TopicLog
from exporter.features.vault.records import KafkaRecord, VaultError, VaultPosition
from exporter.features.vault.store import VaultBlock, VaultStore
from exporter.model.clock import Instant
from exporter.model.gaps import LostRange
from exporter.model.records import Offsets

MAX_BLOCK_BYTES = 1 << 20
MIN_BLOCKS = 16  # In a full vault, so that a small one is filled in small steps.

_OLDEST = VaultPosition(0, 0)


class Capture:
    """Follows the log as it was when this was made. Every method blocks, and raises VaultError."""

    def __init__(self, store: VaultStore, log: TopicLog, ledger: LedgerSnapshot, now: Instant):
        self._store, self._log = store, log
        self._block_bytes = min(MAX_BLOCK_BYTES, store.settings.max_bytes // MIN_BLOCKS)
        self._saved_to: dict[int, VaultPosition] = {}
        topic_id, cursors = log.topic_id(), lowest_cursors(ledger)
        # A receiver that has lost records needs all that follows them, committed or not.
        keeps_all = store.unfinished_replay or any(r.lost_ranges for r in ledger.receivers.values())
        for partition in ledger.logs.keys() - set(ledger.leaderless):
            generation = reconcile(store, log, partition, topic_id, now.wall)
            offset = max(generation.read_to, log.start(partition))
            # Right after a change of the log, the ledger's cursors may still be of the old one.
            has_changed = (
                store.generations(partition)[1:] and generation.read_to == generation.start
            )
            if not keeps_all and not has_changed:
                offset = max(offset, min(cursors[partition], log.end(partition)))
            self._saved_to[partition] = VaultPosition(generation.number, offset)
        self._unsaved: dict[int, list[KafkaRecord]] = {each: [] for each in self._saved_to}
        self._unsaved_bytes = 0
        log.assign({partition: each.offset for partition, each in self._saved_to.items()})

    @property
    def saved_to(self) -> Offsets:
        return {partition: each.offset for partition, each in self._saved_to.items()}

    def read(self, timeout: float) -> int:
        """Returns how many records it has read. They are saved once they fill a block."""
        found = self._log.poll(timeout)
        for partition, records in found.items():
            unsaved = self._unsaved[partition]
            for record in records:
                unsaved.append(record)
                self._unsaved_bytes += record.size + 32
                if self._unsaved_bytes >= self._block_bytes:
                    self._save({p: own[-1].offset + 1 for p, own in self._unsaved.items() if own})
        return sum(map(len, found.values()))

    def save(self) -> None:
        self._save(self._log.positions)

    def _save(self, ends: Offsets) -> None:
        blocks = [
            VaultBlock(
                BlockRange(partition, *self._saved_to[partition], end), self._unsaved[partition]
            )
            for partition, end in ends.items()
            if end > self._saved_to[partition].offset
        ]
        if blocks:
            self._store.append(blocks)
        for where, records in blocks:
            self._saved_to[where.partition] = VaultPosition(where.generation, where.end)
            records.clear()
        self._unsaved_bytes = 0


def lowest_cursors(ledger: LedgerSnapshot) -> Offsets:
    """By partition, the first offset that a receiver that is not quiet has yet to commit."""
    cursors = [each.cursor for each in ledger.receivers.values() if not each.settings.quiet]
    return {
        partition: min((each.get(partition, log.start) for each in cursors), default=log.end)
        for partition, log in ledger.logs.items()
    }


def release_committed(store: VaultStore, ledger: LedgerSnapshot, now: Instant) -> None:
    """The ledger must know of every truncation and reset that the vault knows of."""
    cursors, needed = lowest_cursors(ledger), {}
    for partition in store.partitions():
        generations, cursor = store.generations(partition), cursors.get(partition)
        if cursor is None:  # The recreated topic has fewer partitions.
            needed[partition] = VaultPosition(generations[-1].number + 1, 0)
        else:
            holder = next(each for each in in_log(generations) if cursor < each.end)
            needed[partition] = VaultPosition(holder.number, cursor)
    starts = list(store.unfinished_replay.items())
    for receiver in ledger.receivers.values():
        starts += [(each.partition, _start_of(store, each)) for each in receiver.lost_ranges]
    for partition, start in starts:
        needed[partition] = min(start, needed.get(partition, start))
    store.mark_needed(needed, now.wall)


def count_uncovered(store: VaultStore, ledger: LedgerSnapshot, caught_up_to: Offsets) -> int:
    """Uncommitted offsets that it does not hold, up to where it has had time to read."""
    uncovered = 0
    for partition, cursor in lowest_cursors(ledger).items():
        log = ledger.logs[partition]
        start, end = max(cursor, log.start), min(log.end, caught_up_to.get(partition, 0))
        uncovered += max(0, end - start)
        for each in in_log(store.generations(partition)):
            uncovered -= store.count_offsets(partition, each.number, start, min(end, each.end))
    return uncovered


def _start_of(store: VaultStore, lost: LostRange) -> VaultPosition:
    """Of a loss that it holds only in part, it keeps what it has."""
    with suppress(VaultError):
        only_first = LostRange(lost.partition, lost.first, lost.first)
        return locate(store, [only_first])[lost.partition][0]
    return _OLDEST
