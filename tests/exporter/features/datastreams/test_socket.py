import threading
from types import SimpleNamespace

import pytest

from exporter.backoff import Backoff
from exporter.config import SocketConfig
from exporter.features.datastreams import socket
from exporter.features.datastreams.endpoint import SocketEndpoint
from exporter.model.clock import Clock
from tests.support.data_stream_ledger import DataStreamLedger
from tests.support.data_streams import DataStreams
from tlsync.goldengate import Decoder


@pytest.mark.parametrize(("stable_after", "failures"), [(3600, [0, 1, 2]), (0, [0, 0, 0])])
def test_only_a_stable_connection_resets_the_back_off(monkeypatch, stable_after, failures):
    ledger, stopping, seen = DataStreamLedger(), threading.Event(), []

    class Counting(Backoff):
        def next(self):
            seen.append(self.failures)
            service.commit(len(seen))
            if len(seen) == 3:
                stopping.set()
            return 0 * super().next()

    def apply_and_drop(batch):
        ledger.stream.apply(batch)
        if batch.resume:
            service.drop()

    monkeypatch.setattr(socket, "Backoff", Counting)
    monkeypatch.setattr(socket, "STABLE_AFTER", stable_after)
    client = SimpleNamespace(
        stream="sales",
        stopping=stopping,
        engine=SimpleNamespace(clock=Clock()),
        submit=apply_and_drop,
        execute=ledger.execute,
        plan=lambda: ledger.stream.tail_plan,
    )
    with DataStreams(password=None) as service:
        service.commit(0)
        endpoint = SocketEndpoint(f"{service.url}?begin=earliest", SocketConfig())
        socket.SocketReader(endpoint, Decoder(), client, 1).run()

    assert seen == failures
