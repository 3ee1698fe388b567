"""Every series that a fixed story gives. After changing a metric, regenerate the scrape:

.venv/bin/python -m tests.exporter.metrics.test_golden
"""

import re
from importlib.metadata import version
from pathlib import Path

from prometheus_client.openmetrics.parser import text_string_to_metric_families

from exporter.features.dead_letters.feature import topic_key
from exporter.features.registry import CATALOGUE
from exporter.features.watermarks.feature import WatermarkSettings
from exporter.metrics.prometheus import Exposition
from exporter.model.clock import Instant
from exporter.model.events import Batch, GroupOffsets, OffsetPoll, PartitionOffsets
from exporter.model.records import Record, Records
from exporter.model.settings import ReceiverSettings, StreamSettings
from exporter.runtime.wiring import StreamSpec
from exporter.status.views import Status
from tests.support.process import run
from tests.support.world import open_stream
from tlsync import Changeset

GOLDEN = Path(__file__).with_name("golden.prom")
START = 1_000_000
FEATURES = {"changes": (), "doctor": (), "watermarks": WatermarkSettings(), "dead_letters": ()}


def play(stream, records, operations, commits):
    """An empty topic is seen, the records come, and the receivers commit."""

    def poll(at, end, groups):
        bounds = {0: PartitionOffsets(0, 0, end)}
        stream.apply(OffsetPoll(at, at, bounds, groups, "cluster", "topic", False))
        stream.evaluate(Instant(at))

    poll(START, 0, {name: GroupOffsets(dict.fromkeys(own, 0), 1) for name, own in commits.items()})
    records = Records.of(records)
    stream.apply(Batch(stream.tail_plan.id, 0, records, len(records), START + 1, operations))
    for at in (START + 2, START + 3):
        poll(at, len(records), {name: GroupOffsets(own, 1) for name, own in commits.items()})


def status():
    """7, 8, 8 again, a null, and 12 after 9. crm stands at that gap, and erp is further back."""
    ms = START * 1000
    links = [(7, -1), (8, 7), (8, 7), None, (12, 9)]
    records = [
        Record(n, ms, 100, Changeset("-5", *link, ms)) if link else Record(n, ms, 0, fault="null")
        for n, link in enumerate(links)
    ]
    letters = open_stream(
        StreamSpec(StreamSettings("letters", chained=False, read_all=True)), START
    )
    play(letters, [Record(0, ms, 10)], {("orders", "java.io.IOException"): (1, 0)}, {})
    settings = StreamSettings(
        "orders", receivers=(ReceiverSettings("crm"), ReceiverSettings("erp"))
    )
    others = {topic_key("orders", "crm"): letters}
    orders = open_stream(StreamSpec(settings, FEATURES), START, find_stream=others.get)
    operations = {("Order", "add"): (3, 120), ('Odd "name"\\\n', "update"): (1, 40)}
    play(orders, records, operations, {"crm": {0: 4}, "erp": {0: 1}})
    return Status(START + 3, START, None, True, None, [orders.describe(Instant(START + 3))])


def scrape():
    text = Exposition(CATALOGUE).render(status())[0].decode()
    text = re.sub(r"(?m)^(# \w+ )?process_.*\n", "", text)
    return text.replace(f'version="{version("tlsync")}"', 'version="VERSION"')


def families(text):
    """The text of each family, sorted, since their order in a scrape means nothing."""
    return sorted(re.split(r"(?m)^(?=# HELP )", text))


def test_the_scrape_is_the_golden_one():
    assert families(scrape()) == families(GOLDEN.read_text()), __doc__


def test_promtool_accepts_it():
    run("promtool", "check", "metrics", input=scrape())


def test_a_strict_openmetrics_parser_accepts_it():
    text = Exposition(CATALOGUE).render(status(), "application/openmetrics-text")[0].decode()

    names = {each.name for f in text_string_to_metric_families(text) for each in f.samples}
    assert {"tlsync_dead_letters", "tlsync_dead_letters_total"} <= names


if __name__ == "__main__" and families(scrape()) != families(GOLDEN.read_text()):
    GOLDEN.write_text(scrape())
