"""One real stream, with its features, state file and metrics, but with no thread and no source.

The engine outlives an exception of a ledger or a feature, which would hide it from the fuzzer.
The harness stands in for the engine, and lets it reach the caller.
"""

import time
from concurrent.futures import Future
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import json
from msgspec.structs import replace

from exporter import config
from exporter.api.health import health
from exporter.config.document import Document
from exporter.features.datastreams.commands import PlanSocket, RecordAlive
from exporter.features.datastreams.messages import MessageReader
from exporter.features.registry import CATALOGUE, FEATURES
from exporter.features.repair.feature import PlanRecovery
from exporter.formats import detect_format
from exporter.metrics.prometheus import Exposition
from exporter.model.clock import Clock, Instant
from exporter.model.events import Batch, GroupOffsets, OffsetPoll, PartitionOffsets
from exporter.model.records import Records
from exporter.runtime.wiring import Wiring
from exporter.sources.topics import stream_topics
from exporter.storage.store import EncodedStream, Store
from exporter.workers import ProcessNotes, Snapshot
from tests.support.status import status_of
from tests.support.world import RaisingFailures, open_stream
from tlsync import goldengate

_FOLDER = TemporaryDirectory(prefix="tlsync-fuzz-")
FOLDER = Path(_FOLDER.name)


@cache
def _store():
    store = Store(FOLDER / "state.db", [each.part for each in FEATURES if each.part])
    store.open()
    return store


def wiring(**source):
    return _wiring(json.encode(source))


@cache
def _wiring(source):
    receiver = {"name": "crm", "dead_letter_topic": "dead", "full_load": {"tables": ["orders"]}}
    job = {"name": "merge", "stream": "shop", "receiver": "crm", "zone": "+08", "deadline": "06:00"}
    stream = {"name": "shop", "receivers": [receiver]} | json.decode(source)
    data = {"streams": [stream], "jobs": [job]}
    validated = config.validate(Document("the harness", data), config.Config)
    return Wiring(validated, failures=RaisingFailures())


class Harness:
    """Implements `EngineClient`, as far as the routes use it."""

    def __init__(self, wiring, name="shop"):
        self.wiring, self.name, self.now = wiring, name, time.time()
        self.clock = Clock(lambda: self.now, lambda: self.now)
        self.notes, self.listeners, self.other_streams = ProcessNotes(), [], {}
        _store().forget(name)
        self._open()

    def submit(self, stream, event):
        self.stream.apply(event)

    def execute(self, stream, command):
        answer = Future()
        answer.set_result(self.stream.execute(command, Instant(self.now)))
        self.turn()
        return answer

    def turn(self, seconds=0.001):
        self.now += seconds
        now = Instant(self.now)
        self.stream.evaluate(now)
        self.parts = self.stream.encode()
        encoded = EncodedStream(self.parts, _store().blocks(self.name).encode())
        assert _store().save({self.name: encoded}, now)
        self.view = self.stream.describe(now)
        status = status_of(self.view, at=self.now)
        self.snapshot = Snapshot(self.now, status, {self.name: self.stream.snapshot})

    def restart(self):
        self.turn()
        self._open(self.parts)

    def show(self):
        """Produce every output: the status, health and repair plan. Returns the scrape."""
        self.turn()
        status = self.snapshot.status
        plan = self.stream.execute(PlanRecovery("crm"), Instant(self.now))
        json.encode([status.as_json(), health(status), plan])
        return Exposition(CATALOGUE).render(status)[0].decode()

    def _open(self, parts=None):
        (spec,) = (each for each in self.wiring.streams if each.settings.name == self.name)
        blocks = _store().blocks(self.name)
        self.stream = open_stream(spec, self.now, parts, blocks, self.other_streams.get)


class TopicHarness(Harness):
    def __init__(self, format, topics=stream_topics, **keys):
        """`topics` may be a feature's, for a topic that it reads beside the stream's own."""
        own = wiring(format=format, **keys)
        (topic,) = topics(own.config)
        super().__init__(own, topic.settings.name)
        self.format, self.end = topic.format, 0
        self.poll(0)

    def poll(self, commit):
        receivers, now = self.stream.settings.receivers, self.now
        groups = {each.name: GroupOffsets({0: commit}, members=1) for each in receivers}
        bounds = {0: PartitionOffsets(0, 0, self.end)}
        self.stream.apply(OffsetPoll(now, now, bounds, groups, "cluster", "id"))
        self._batch(Records())

    def read(self, messages):
        messages = [replace(each, at_offset=at) for at, each in enumerate(messages, self.end)]
        records, operations, changes, _ = self.format.read(messages)
        assert len(records) == len(messages)
        self.end += len(records)
        self._batch(records, operations, changes, detect_format(messages, records))

    def _batch(self, records, *facts):
        plan_id = self.stream.tail_plan.id
        self.stream.apply(Batch(plan_id, 0, records, self.end, self.now, *facts))


class SocketHarness(Harness):
    def __init__(self):
        """The address is only a name: nothing connects."""
        super().__init__(wiring(url="ws://127.0.0.1/services/v2/stream/shop"))

    def receive(self, message):
        """Receive it on a new connection, which first drops the records that came before."""
        now = Instant(self.now)
        plan = self.stream.execute(PlanSocket("earliest"), now)
        reader = MessageReader(goldengate.Decoder(), plan)
        self.stream.execute(RecordAlive(plan, has_change=False), now)
        for batch in reader.batches(message, now):
            self.stream.apply(batch)
        self.stream.execute(RecordAlive(plan, reader.has_change), now)
