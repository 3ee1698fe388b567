"""The vault's reader and the repair's writer, on the Kafka in memory."""

from contextlib import nullcontext

from exporter.config import StreamConfig
from exporter.features.repair.errors import RepairError
from exporter.features.repair.writer import TopicLimits
from exporter.features.vault.kafka import LogChanged
from exporter.features.vault.store import opened
from exporter.formats import FORMATS


class MemoryLog:
    """Like the real client, it notices a truncation, and may read on in a recreated topic."""

    def __init__(self, scene):
        self._scene, self._kafka = scene, scene.kafka
        self.positions, self._seen = {}, {}

    def close(self):
        pass

    def topic_id(self):
        return str(self._kafka.topic_id)

    def start(self, partition):
        return self._kafka.partitions[partition].start

    def end(self, partition):
        return self._kafka.partitions[partition].end

    def leader_epoch(self, partition):
        return self._kafka.partitions[partition].epoch

    def assign(self, offsets):
        self.positions = dict(offsets)
        self._seen = {p: len(self._kafka.partitions[p].truncations) for p in offsets}

    def poll(self, timeout):
        for partition, position in self.positions.items():
            log = self._kafka.partitions[partition]
            unnoticed = log.truncations[self._seen[partition] :]
            if not log.start <= position <= log.end or any(end < position for end in unnoticed):
                raise LogChanged("The offset is gone.")
            self._seen[partition] = len(log.truncations)
        found = {p: list(self.read(p, at, self.end(p))) for p, at in self.positions.items()}
        self.positions = {partition: self.end(partition) for partition in self.positions}
        return found

    def read(self, partition, start, end):
        if start < min(end, self.start(partition)):
            raise LogChanged("The offset is gone.")
        return iter([each for each in self._scene.records(partition, start) if each.offset < end])


class MemoryWriter:
    topic = "orders"

    def __init__(self, scene):
        self._scene, self._kafka = scene, scene.kafka

    def limits(self):
        return TopicLimits(len(self._kafka.partitions), 10**6, None, may_write=True)

    def groups(self):
        groups = self._kafka.groups.items()
        return {name: dict(own.commits) for name, own in groups if own.commits or own.members}

    def connect(self, limits):
        pass

    def write(self, partition, records):
        offsets = []
        for record in records:
            self._scene.between_copies()
            offsets.append(self._scene.append(partition, record.key, record.value, record.headers))
        return range(offsets[0], offsets[-1] + 1)

    def move(self, group, moves):
        self._scene.maybe_kill()
        if self._kafka.groups[group].members:
            return False
        self._kafka.groups[group].commits |= {move.partition: move.to_offset for move in moves}
        for consumer in (each for each in self._scene.consumers if each.name == group):
            consumer.notice_move([move.partition for move in moves])
        return True

    def delete_records(self, moves):
        self._scene.maybe_kill()
        for move in moves:
            self._kafka.delete_records(move.to_offset, move.partition)


class MemoryHooks:
    uses_outbox = False

    def __init__(self, scene, names):
        self._scene, self._names = scene, names

    def __contains__(self, name):
        return name in self._names

    def call(self, name, origin, after=None):
        self._scene.maybe_kill()
        if name not in self._names:
            raise RepairError("No such hook.")
        if name == "resend":
            self._scene.resend(origin, after)
        else:
            self._scene.is_paused = name == "pause"


class MemoryResources:
    has_vault = True

    def __init__(self, scene, format, hooks):
        self._scene, self.hooks = scene, MemoryHooks(scene, hooks)
        self.format = FORMATS[format](StreamConfig(name="orders", format=format))

    def store(self, lease):
        return opened(self._scene.vault)

    def log(self, topic):
        return nullcontext(MemoryLog(self._scene))

    def writer(self, topic):
        return nullcontext(MemoryWriter(self._scene))
