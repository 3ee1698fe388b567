"""A data stream with no threads, fed by hand as its workers would."""

import json

from exporter.core.log.journal import MemoryBlocks
from exporter.features.datastreams.commands import PlanSocket, RecordAlive, RecordPosition
from exporter.features.datastreams.feature import SocketSettings
from exporter.features.datastreams.messages import MessageReader
from exporter.model.clock import Instant
from exporter.model.events import ReportReceived
from exporter.model.settings import ReceiverSettings, StreamSettings
from exporter.runtime.wiring import StreamSpec
from tests.support.data_streams import TABLE, pos
from tests.support.world import open_stream
from tlsync import goldengate
from tlsync.report import Report

METADATA = {"op_type": "STREAM_METADATA"}


def record(number, row=0):
    return {"qual_table": TABLE, "op_type": "INSERT", "pos": pos(number), "after": {"ID": row}}


class DataStreamLedger:
    def __init__(self, polled=("crm",), now=1_800_000_000.0):
        self.now, self.blocks, self.stream = now, MemoryBlocks(), None
        self.settings = StreamSettings(
            "sales",
            "wss://gg.example/services/v2/stream/sales",
            format="goldengate",
            chained=False,
            receivers=(ReceiverSettings("crm", checks_order=False, grace=10, stall_after=5),),
            source="GoldenGate",
        )
        self.features = {"changes": (), "datastreams": SocketSettings("sales", polled=polled)}
        self.restart()

    def restart(self):
        parts = self.stream.encode() if self.stream else None
        spec = StreamSpec(self.settings, self.features)
        self.stream = open_stream(spec, self.now, parts, self.blocks)
        self.connect()

    def execute(self, command):
        return self.stream.execute(command, Instant(self.now))

    def connect(self):
        self.plan = self.execute(PlanSocket("earliest"))
        self.reader = MessageReader(goldengate.Decoder(), self.plan)
        self.settle()

    def receive(self, *records):
        message = json.dumps([record(r) if isinstance(r, int) else r for r in records])
        for batch in self.reader.batches(message, Instant(self.now)):
            self.stream.apply(batch)

    def report(self, instance, number, **more):
        self.stream.apply(
            ReportReceived("crm", Report(instance, position=pos(number), **more), self.now)
        )

    def settle(self, seconds=1, at=None):
        """Polls once a second. `at` is the number of the position that is then read."""
        for _ in range(seconds):
            self.now += 1
            if at is not None:
                self.execute(RecordPosition("crm", goldengate.mark(pos(at)), self.now))
            self.execute(RecordAlive(self.plan, self.reader.has_change))
            self.stream.evaluate(Instant(self.now))
        (receiver,) = self.view().receivers
        assert not receiver.gaps
        return receiver.state, receiver.queue.depth

    def view(self):
        return self.stream.describe(Instant(self.now))
