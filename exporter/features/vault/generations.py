"""Whether a partition is still the one that the vault has read, and where it has diverged."""

from collections.abc import Iterator

from exporter.features.vault.kafka import TopicLog
from exporter.features.vault.records import KafkaRecord, Position
from exporter.features.vault.store import LAST_OFFSET, Generation, VaultStore


def reconcile(
    store: VaultStore, log: TopicLog, partition: int, topic_id: str | None, wall_time: float
) -> Position:
    """Begin a new generation if the log has changed. Returns where the vault goes on from."""
    generations = store.generations(partition)
    start, previous_end = 0, LAST_OFFSET
    if generations:
        last = generations[-1]
        position = _end_of(store, partition, last)
        if last.topic_id != topic_id:
            previous_end = _first_misread(store, log, partition, generations)
        elif (start := _divergence(store, log, partition, position.offset)) == position.offset:
            return position
    # Numbered by time, so that a copy's header tells this vault from any other.
    number = max(int(wall_time * 1e6), generations[-1].number + 1 if generations else 0)
    new = Generation(number, topic_id, start, LAST_OFFSET)
    store.begin_generation(partition, new, previous_end)
    return Position(number, start)


def is_current(store: VaultStore, log: TopicLog, partition: int, topic_id: str | None) -> bool:
    """Whether the vault's last generation is the log as it is now. Changes nothing."""
    last = store.generations(partition)[-1]
    offset = _end_of(store, partition, last).offset
    return last.topic_id == topic_id and _divergence(store, log, partition, offset) == offset


def in_log(generations: list[Generation]) -> list[Generation]:
    """The parts of the generations that no later one has replaced, oldest first."""
    parts, end = [], LAST_OFFSET
    for each in reversed(generations):
        if each.start < end:
            parts.append(each._replace(end=min(each.end, end)))
            end = each.start
    return parts[::-1]


def _end_of(store: VaultStore, partition: int, generation: Generation) -> Position:
    held = store.last_range(partition, generation.number)
    return Position(generation.number, held.end if held else generation.start)


def _divergence(store: VaultStore, log: TopicLog, partition: int, position: int) -> int:
    """The offset at which the log was truncated, or else `position`."""
    divergence = min(position, log.end(partition))
    for held, found in _compared_backwards(store, log, partition, store.generations(partition)):
        if held == found:
            break
        divergence = held.offset
    return divergence


def _first_misread(
    store: VaultStore, log: TopicLog, partition: int, generations: list[Generation]
) -> int:
    """A client may read on in a recreated topic, from its offset in the old one."""
    first = LAST_OFFSET
    for held, found in _compared_backwards(store, log, partition, generations[-1:]):
        if held != found:
            break
        first = held.offset
    return first


def _compared_backwards(
    store: VaultStore, log: TopicLog, partition: int, generations: list[Generation]
) -> Iterator[tuple[KafkaRecord, KafkaRecord]]:
    """The vault's record and the log's, at each offset at which both have one."""
    start, end = log.start(partition), log.end(partition)
    for generation in reversed(in_log(generations)):
        end = min(end, generation.end)
        while (where := store.last_range(partition, generation.number, end)) and where.end > start:
            low = max(start, where.start)
            found = {each.offset: each for each in log.read(partition, low, min(end, where.end))}
            for held in reversed(store.read(where) if found else []):
                if held.offset in found:
                    yield held, found[held.offset]
            end = where.start
