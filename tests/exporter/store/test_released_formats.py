"""State files of released formats must open whole. Never write one of them anew."""

import gzip
from contextlib import closing
from pathlib import Path

import pytest

from exporter.ledger.judging.queue import measure
from exporter.ledger.picture.describe import describe
from exporter.ledger.settings import ReceiverSettings, StreamSettings
from exporter.ledger.stream import StreamLedger
from exporter.store import FORMAT_VERSION, Store


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_it_opens_with_its_gap_stop_counts_and_journal(version, tmp_path):
    """The file has 7(-1) committed, then 12(9) and 13(12), and crm stopped by "tester"."""
    packed = Path(__file__).with_name(f"format-{version}.sqlite.gz").read_bytes()
    (path := tmp_path / "state.db").write_bytes(gzip.decompress(packed))
    settings = StreamSettings("orders", "orders", receivers=(ReceiverSettings("crm", "crm"),))

    with closing(Store(path)) as store:
        state = store.open()["orders"]
        ledger = StreamLedger(settings, state, store.blocks("orders"), 0)
        view, queue = describe(ledger, 0), measure(ledger.receivers["crm"])

    (crm,) = view.receivers
    assert [(gap.cause, gap.after, gap.through) for gap in crm.gaps] == [("missing", "7", "9")]
    assert (crm.stop.who, crm.committed_revisions) == ("tester", {"1": "7"})
    assert (view.changesets, queue.depth, queue.bytes, queue.exact) == (3, 2, 200, True)
