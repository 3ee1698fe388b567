"""Whether a partition is still the one that the vault has read, and where it has diverged."""

from bisect import bisect_left

from exporter.features.vault.kafka import TopicLog
from exporter.features.vault.store import LAST_OFFSET, Generation, VaultStore


def reconcile(
    store: VaultStore, log: TopicLog, partition: int, topic_id: str | None, wall_time: float
) -> Generation:
    """Begin a new generation if the log has changed. Returns the one that the vault goes on in."""
    last = next(reversed(store.generations(partition)), None)
    start, epoch, previous_end = 0, None, LAST_OFFSET
    if last and last.topic_id != topic_id:
        previous_end = _first_misread(store, log, partition, last)
    elif last:
        start, epoch = _divergence(log, partition, last), last.leader_epoch
        if start == last.read_to:
            return last
    # Numbered by time, so that a copy's header tells this vault from any other.
    number = max(int(wall_time * 1e6), last.number + 1 if last else 0)
    new = Generation(number, topic_id, start, LAST_OFFSET, start, epoch)
    store.begin_generation(partition, new, previous_end)
    return new


def is_current(store: VaultStore, log: TopicLog, partition: int, topic_id: str | None) -> bool:
    """Whether the vault's last generation is the log as it is now. Changes nothing."""
    last = store.generations(partition)[-1]
    return last.topic_id == topic_id and _divergence(log, partition, last) == last.read_to


def in_log(generations: list[Generation]) -> list[Generation]:
    """The parts of the generations that no later one has replaced, oldest first."""
    parts, end = [], LAST_OFFSET
    for each in reversed(generations):
        if each.start < end:
            parts.append(each._replace(end=min(each.end, end)))
            end = each.start
    return parts[::-1]


def _divergence(log: TopicLog, partition: int, generation: Generation) -> int:
    """The offset at which the log was truncated, or else how far the vault has read.

    Kafka truncates only when the leader changes, so what it writes then has a later epoch.
    """
    start, end = log.start(partition), min(generation.read_to, log.end(partition))
    if (known := generation.leader_epoch) is None or log.leader_epoch(partition) == known:
        return end

    def is_later(offset: int) -> bool:
        record = next(log.read(partition, offset, end), None)
        return record is None or (record.leader_epoch or 0) > known

    first = start + bisect_left(range(start, end), True, key=is_later)
    if next(log.read(partition, first, end), None) is None:
        return end
    # At the log start, the first new records may be deleted already. The vault then has a hole.
    return first if first > start else 0


def _first_misread(store: VaultStore, log: TopicLog, partition: int, last: Generation) -> int:
    """A client may read on in a recreated topic, from its offset in the old one."""
    first, start, end = LAST_OFFSET, log.start(partition), log.end(partition)
    where = store.last_range(partition, last.number)
    while where and start < where.end <= end:
        found = {r.offset: r for r in log.read(partition, max(start, where.start), where.end)}
        for held in reversed(store.read(where)):
            if found.get(held.offset) != held:
                return first
            first = held.offset
        where = store.last_range(partition, last.number, where.start)
    return first
