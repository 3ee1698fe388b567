"""Configured streams that read lists of messages through their formats. No thread, no Kafka."""

from dataclasses import dataclass, field
from types import SimpleNamespace

from exporter.features.registry import FEATURES
from exporter.model.events import GroupOffsets, OffsetPoll, PartitionLayout, PartitionOffsets
from exporter.sources.reader import TopicReader
from exporter.sources.topics import stream_topics
from tests.support.message import Message
from tests.support.stored_streams import StoredStreams


@dataclass
class Log:
    messages: list[Message] = field(default_factory=list)
    start: int = 0
    end: int = 0
    commit: int = 0  # Of every receiver.
    in_sync: int = 2


class MessageTopics(StoredStreams):
    def __init__(self, stream, folder, others=(), partitions=1, **clock):
        super().__init__(stream, folder, others, **clock)
        own = (topic for feature in FEATURES for topic in feature.topics(self.config))
        self._topics = [*stream_topics(self.config), *own]
        self.logs = {t.settings.topic: [Log() for _ in range(partitions)] for t in self._topics}
        self.is_compacted = False

    def send(self, topic, *values, partition=0, headers=None):
        log = self.logs[topic][partition]
        for value in values:
            time_ms = round(self.tick(0.001) * 1000)
            log.messages.append(Message(value, headers, log.end, partition, time_ms))
            log.end += 1

    def kill(self):
        """Whatever came after the last view is lost."""
        self.registry.store.close()
        self._start()

    def _start(self):
        super()._start()
        self._positions = {}

    def settle(self, seconds=0):
        """Reads all, and again after that time. Returns the first stream's view."""
        for wait in (0.1, 0.1, 0.1, seconds, 0.1, 0.1):
            self.tick(wait)
            for name in self.logs:
                self.read(name)
            view = self.view()
        return view

    def read(self, name, most=None, partitions=None):
        """Polls a topic and reads on, for each of its ledgers."""
        for topic in (each for each in self._topics if each.settings.topic == name):
            self._poll(topic.settings, self.logs[name])
            plan = self.registry.streams[topic.settings.name].tail_plan
            for partition in plan.read_from if partitions is None else partitions:
                self._fetch(topic, partition, most)

    def _poll(self, settings, logs):
        logs = dict(enumerate(logs))
        bounds = {p: PartitionOffsets(log.start, log.start, log.end) for p, log in logs.items()}
        commits = GroupOffsets({p: log.commit for p, log in logs.items()}, members=1)
        groups = {each.name: commits for each in settings.receivers}
        layouts = {p: PartitionLayout(1, (1, 2), log.in_sync) for p, log in logs.items()}
        poll = self.tick(0.001), self.tick(0.001), bounds, groups, "c", "t", self.is_compacted
        self.apply(settings.name, OffsetPoll(*poll, layouts))

    def _fetch(self, topic, partition, most):
        name, log = topic.settings.name, self.logs[topic.settings.topic][partition]
        client = SimpleNamespace(now=lambda: self.now, submit=lambda e: self.apply(name, e))
        reader = TopicReader(topic.settings.topic, topic.format, client)
        plan = reader.plan = self.registry.streams[name].tail_plan
        offset = self._positions.get((name, plan.id, partition), plan.read_from[partition])
        if messages := [m for m in log.messages if m.offset() >= max(offset, log.start)][:most]:
            self._positions[name, plan.id, partition] = messages[-1].offset() + 1
            reader.submit(messages, [], lambda topic: 0)
