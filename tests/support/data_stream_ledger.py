"""A data stream's ledger, fed by hand as its workers would."""

import json

from msgspec import msgpack

from exporter.features.datastreams.messages import Messages
from exporter.ledger.datastreams import sockets
from exporter.ledger.datastreams.socket_state import SocketSettings
from exporter.model.events import ReportReceived
from exporter.core.log.journal import MemoryBlocks
from exporter.ledger.picture.describe import describe
from exporter.model.settings import ReceiverSettings, StreamSettings
from exporter.ledger.state import StreamState
from exporter.ledger.stream import StreamLedger
from tests.support.data_streams import TABLE, pos
from tlsync import goldengate
from tlsync.report import Report

METADATA = {"op_type": "STREAM_METADATA"}


def record(number, row=0):
    return {"qual_table": TABLE, "op_type": "INSERT", "pos": pos(number), "after": {"ID": row}}


class DataStreamLedger:
    def __init__(self, polled=("crm",), now=1_800_000_000.0):
        self.now, self.blocks = now, MemoryBlocks()
        self.settings = StreamSettings(
            "sales",
            "wss://gg.example/services/v2/stream/sales",
            format="goldengate",
            chained=False,
            receivers=(ReceiverSettings("crm", checks_order=False, grace=10, stall_after=5),),
            socket=SocketSettings("sales", polled=polled),
        )
        self.ledger = StreamLedger(self.settings, StreamState(), self.blocks, now)
        self.connect()

    def restart(self):
        state = msgpack.decode(msgpack.encode(self.ledger.state), type=StreamState)
        self.ledger = StreamLedger(self.settings, state, self.blocks, self.now)
        self.connect()

    def connect(self):
        self.start = sockets.prepare(self.ledger, "earliest", self.now)
        self.messages = Messages(goldengate.Decoder(), self.start)
        self.settle()

    def receive(self, *records):
        message = json.dumps([record(r) if isinstance(r, int) else r for r in records])
        for batch in self.messages.batches(message, self.now):
            self.ledger.apply(batch)

    def report(self, instance, number, **more):
        self.ledger.apply(
            ReportReceived("crm", Report(instance, position=pos(number), **more), self.now)
        )

    def settle(self, seconds=1, at=None):
        """Polls once a second. `at` is the number of the position that is then read."""
        for _ in range(seconds):
            self.now += 1
            if at is not None:
                sockets.note_position(self.ledger, "crm", goldengate.mark(pos(at)), self.now)
            sockets.note_alive(self.ledger, self.start, self.messages.has_change, self.now)
            self.ledger.review(self.now)
        (receiver,) = self.view().receivers
        assert not receiver.gaps
        return receiver.state, receiver.queue.depth

    def view(self):
        return describe(self.ledger, self.now)
