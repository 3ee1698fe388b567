"""Every series that a fixed story gives. After changing a metric, write the scrape anew:

.venv/bin/python -m tests.exporter.metrics.test_golden
"""

from importlib.metadata import version
from pathlib import Path

from prometheus_client import generate_latest, openmetrics
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from exporter.model.events import Batch, PartitionOffsets, Group, OffsetPoll
from exporter.core.log.journal import MemoryBlocks
from exporter.ledger.picture.describe import describe
from exporter.status.views import Snapshot
from exporter.model.records import Record, Records
from exporter.model.settings import ReceiverSettings, StreamSettings
from exporter.ledger.state import StreamState
from exporter.ledger.stream import StreamLedger
from exporter.metrics.prometheus import SnapshotCollector
from tests.support.process import run
from tlsync import Changeset

GOLDEN = Path(__file__).with_name("golden.prom")
START = 1_000_000


def ledger_after(settings, records, tally, commits):
    """An empty topic is seen, the records come, and the receivers commit."""
    ledger = StreamLedger(settings, StreamState(), MemoryBlocks(), START)

    def poll(at, end, groups):
        ledger.apply(
            OffsetPoll(at, at, {0: PartitionOffsets(0, 0, end)}, groups, "cluster", "topic", False)
        )
        ledger.review(at)

    poll(START, 0, {name: Group(dict.fromkeys(own, 0), 1) for name, own in commits.items()})
    records = Records.of(records)
    ledger.apply(Batch(ledger.tailing.plan.epoch, 0, records, len(records), START + 1, tally))
    for at in (START + 2, START + 3):
        poll(at, len(records), {name: Group(own, 1) for name, own in commits.items()})
    return ledger


def snapshot():
    """7, 8, 8 again, a null, and 12 after 9. crm stands at that gap, and erp is further back."""
    ms = START * 1000
    links = [(7, -1), (8, 7), (8, 7), None, (12, 9)]
    records = [
        Record(n, ms, 100, Changeset("-5", *link, ms)) if link else Record(n, ms, 0, fault="null")
        for n, link in enumerate(links)
    ]
    orders = ledger_after(
        StreamSettings("orders", receivers=(ReceiverSettings("crm"), ReceiverSettings("erp"))),
        records,
        {("Order", "add"): (3, 120), ('Odd "name"\\\n', "update"): (1, 40)},
        {"crm": {0: 4}, "erp": {0: 1}},
    )
    letters = ledger_after(
        StreamSettings("letters", chained=False, receivers=(ReceiverSettings("held"),)),
        [Record(0, ms, 10)],
        {("orders", "java.io.IOException"): (1, 0)},
        {"held": {}},
    )
    view = describe(orders, START + 3, {"crm": letters})
    return Snapshot(START + 3, START, None, True, None, [view])


def scrape():
    text = generate_latest(SnapshotCollector(snapshot)).decode()
    return text.replace(f'version="{version("tlsync")}"', 'version="VERSION"')


def test_the_scrape_is_the_golden_one():
    assert scrape() == GOLDEN.read_text(), __doc__


def test_promtool_accepts_it():
    run("promtool", "check", "metrics", input=scrape())


def test_a_strict_openmetrics_parser_accepts_it():
    text = openmetrics.exposition.generate_latest(SnapshotCollector(snapshot, True)).decode()

    names = {each.name for f in text_string_to_metric_families(text) for each in f.samples}
    assert {"tlsync_dead_letters", "tlsync_dead_letters_total"} <= names


if __name__ == "__main__":
    GOLDEN.write_text(scrape())
