"""One stream's real ledger, state file, routes and metrics, with no thread and no source.

The engine outlives a ledger's exception, and that would hide it. Here it reaches the caller.
"""

import time
from concurrent.futures import Future
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct, json
from msgspec.structs import replace
from prometheus_client import generate_latest

from exporter import config
from exporter.config.document import Document
from exporter.runtime.engine import Notes
from exporter.features.datastreams.messages import Messages
from exporter.formats import detect_format
from exporter.ledger.datastreams import sockets
from exporter.model.events import Batch, PartitionOffsets, Group, OffsetPoll
from exporter.ledger.picture.describe import describe
from exporter.status.views import Snapshot
from exporter.model.records import Records
from exporter.ledger.repair import recovery
from exporter.ledger.state import StreamState
from exporter.ledger.stream import StreamLedger
from exporter.metrics.prometheus import SnapshotCollector
from exporter.store import Store
from exporter.store.database import pack, unpack
from exporter.api.health import health
from exporter.runtime.wiring import datastreams
from exporter.wiring.feeds import feeds
from tests.support.changes import START_MS
from tlsync import goldengate

_FOLDER = TemporaryDirectory(prefix="tlsync-fuzz-")
FOLDER = Path(_FOLDER.name)


class Message(Struct):
    """What the formats ask of a Kafka message."""

    payload: bytes | None = None
    pairs: list | None = None
    time_ms: int = START_MS
    place: int = 0

    def value(self):
        return self.payload

    def headers(self):
        return self.pairs

    def offset(self):
        return self.place

    def partition(self):
        return 0

    def timestamp(self):
        return 1, self.time_ms

    def __len__(self):
        return len(self.payload or b"")


@cache
def _store():
    store = Store(FOLDER / "state.db")
    store.open()
    return store


@cache
def _configuration(**source):
    receiver = {"name": "crm", "dead_letter_topic": "dead", "full_load": {"tables": ["orders"]}}
    job = {"name": "merge", "stream": "shop", "receiver": "crm", "zone": "+08", "deadline": "06:00"}
    data = {"streams": [{"name": "shop", "receivers": [receiver]} | source], "jobs": [job]}
    return config.validate(Document("the rig", data), config.Config)


class Rig:
    """Has what the routes ask of an engine."""

    def __init__(self, settings):
        self.settings, self.notes, self.listeners = settings, Notes(), []
        self.letters, self.now = {}, time.time()
        _store().forget(settings.name)
        self._begin(StreamState())

    def tell(self, stream, event):
        self.ledger.apply(event)

    def ask(self, stream, command):
        answer = Future()
        answer.set_result(command(self.ledger))
        self.turn()
        return answer

    def turn(self, seconds=0.001):
        now = self.now = self.now + seconds
        self.ledger.review(now)
        assert _store().save({self.settings.name: self.ledger.state})
        streams = [describe(self.ledger, now, self.letters)]
        self.snapshot = Snapshot(now, now, None, state_loaded=True, fault=None, streams=streams)

    def restart(self):
        self.turn()
        self._begin(unpack(pack(self.ledger.state), StreamState))

    def show(self):
        """Everything that is made of a ledger."""
        self.turn()
        json.encode([self.snapshot, health(self.snapshot, self.now)])
        json.encode([recovery.plan(self.ledger, name) for name in self.ledger.receivers])
        return generate_latest(SnapshotCollector(lambda: self.snapshot)).decode()

    def _begin(self, state):
        blocks = _store().blocks(self.settings.name)
        self.ledger = StreamLedger(self.settings, state, blocks, self.now)


class TopicRig(Rig):
    def __init__(self, format, feed=0):
        """Feed 1 is the dead-letter topic."""
        own = list(feeds(_configuration(format=format)))[feed]
        super().__init__(own.settings)
        self.format, self.end = own.format, 0
        self.poll(0)

    def poll(self, commit):
        groups = {name: Group({0: commit}, members=1) for name in self.ledger.receivers}
        now = self.now
        self.ledger.apply(
            OffsetPoll(now, now, {0: PartitionOffsets(0, 0, self.end)}, groups, "cluster", "id")
        )
        self._batch(Records())

    def read(self, messages):
        messages = [replace(each, place=at) for at, each in enumerate(messages, self.end)]
        records, operations, changes = self.format.read(messages)
        assert len(records) == len(messages)
        self.end += len(records)
        self._batch(records, operations, changes, detect_format(messages, records))

    def _batch(self, records, *facts):
        epoch = self.ledger.tailing.plan.epoch
        self.ledger.apply(Batch(epoch, 0, records, self.end, self.now, *facts))


class SocketRig(Rig):
    def __init__(self):
        """The address is only a name: nothing connects."""
        url = "ws://127.0.0.1/services/v2/stream/shop"
        super().__init__(next(datastreams.ledgers(_configuration(url=url))))

    def receive(self, message):
        """On a new connection, which begins by dropping what it has had."""
        start = sockets.prepare(self.ledger, "earliest", self.now)
        messages = Messages(goldengate.Decoder(), start)
        sockets.note_alive(self.ledger, start, False, self.now)
        for batch in messages.batches(message, self.now):
            self.ledger.apply(batch)
        sockets.note_alive(self.ledger, start, messages.has_change, self.now)
