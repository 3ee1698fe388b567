"""Reads what the vault holds in the order in which the topic carried it."""

from collections.abc import Iterable, Iterator

from exporter.features.vault.records import KafkaRecord, VaultError, VaultPosition
from exporter.features.vault.store import LAST_OFFSET, VaultStore
from exporter.model.gaps import LostRange, RecordId

Positioned = tuple[VaultPosition, KafkaRecord]
Spans = dict[
    int, tuple[VaultPosition, VaultPosition]
]  # By partition: from the first up to the second.


def read_history(
    store: VaultStore, partition: int, start: VaultPosition, end: VaultPosition
) -> Iterator[Positioned]:
    """Every record from `start` up to `end`. Raises VaultError where the vault lacks any."""
    for generation in store.generations(partition):
        number = generation.number
        if not start.generation <= number <= end.generation:
            continue
        offset = start.offset if number == start.generation else generation.start
        high = end.offset if number == end.generation else generation.end
        for where in store.ranges(partition, number, offset):
            if offset >= high:
                break
            if where.start > offset:
                raise _lacks(partition, offset, where.start - 1)
            for record in store.read(where):
                if offset <= record.offset < high:
                    yield VaultPosition(number, record.offset), record
            offset = where.end
        if offset < high < LAST_OFFSET:
            raise _lacks(partition, offset, high - 1)


def unbroken_end(store: VaultStore, partition: int, start: VaultPosition) -> VaultPosition:
    """How far the vault holds its last generation without a hole, for a reader from `start`."""
    last = store.generations(partition)[-1]
    offset = start.offset if start.generation == last.number else last.start
    for where in store.ranges(partition, last.number, offset):
        if where.start > offset:
            break
        offset = where.end
    return VaultPosition(last.number, offset)


def locate(store: VaultStore, lost: list[LostRange]) -> Spans:
    """Raises VaultError if it lacks the first or the last record of any."""
    spans = []
    for each in lost:
        if each.first is None or each.last is None:
            raise VaultError("The vault lacks lost records that the sidecar had not read.")
        first, last = (_find(store, each.partition, id) for id in (each.first, each.last))
        if first is None or last is None:
            missing = each.last if first else each.first
            raise VaultError(
                f"The vault lacks part of the gap, such as offset {missing.offset} of partition"
                f" {each.partition}."
            )
        spans.append({each.partition: (first, VaultPosition(last.generation, last.offset + 1))})
    return merged(spans)


def merged(spans: Iterable[Spans]) -> Spans:
    found: Spans = {}
    for partition, (start, end) in (each for own in spans for each in own.items()):
        known_start, known_end = found.get(partition, (start, end))
        found[partition] = min(start, known_start), max(end, known_end)
    return found


def _find(store: VaultStore, partition: int, id: RecordId) -> VaultPosition | None:
    for generation in reversed(store.generations(partition)):
        where = store.last_range(partition, generation.number, id.offset + 1)
        if where and id.offset < min(where.end, generation.end):
            ids = (RecordId(each.offset, each.time_ms) for each in store.read(where))
            if id in ids:
                return VaultPosition(generation.number, id.offset)
    return None


def _lacks(partition: int, first: int, last: int) -> VaultError:
    return VaultError(
        f"The vault lacks part of the gap: offsets {first} to {last} of partition {partition}."
    )
