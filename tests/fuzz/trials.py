"""Input at and past the limits, under a cap on memory: `python -m tests.fuzz.trials [NAME...]`.

Each trial has a process of its own. An allocation beyond the cap fails it.
"""

import resource
import sys
import time
from multiprocessing import get_context

from exporter.api import bodies
from exporter.config import SocketConfig, document
from exporter.core.log import chain, counters, topic
from exporter.core.progress import holes, statistics
from exporter.features.changes import order
from exporter.features.changes import state as changes
from exporter.metrics.model import MAX_ORIGIN_LABELS
from exporter.model.records import OVERFLOW
from exporter.storage.schemas import LEDGER_PARTS
from tests.fuzz import shapes, targets
from tests.fuzz.harness import SocketHarness, TopicHarness
from tests.support.changes import BUILDERS, SIZE, data_stream_record, encode, goldengate, row
from tests.support.message import Message
from tlsync import Changeset, toplogic

CAP = 320 << 20
MIB = 1 << 20


def _read(format, values):
    harness = TopicHarness(format)
    harness.read([Message(value) for value in values])
    harness.poll(0)
    return harness, harness.show().splitlines()


def _saved(harness, name):
    (part,) = (each for each in LEDGER_PARTS if each.name == name)
    return part.decode(harness.parts[name])


def origins():
    sent = (Changeset(str(n), 1, -1) for n in range(5 * topic.MAX_ORIGINS))
    harness, scrape = _read("tlsync", map(toplogic.encode, sent))
    assert len(harness.view.origins) == topic.MAX_ORIGINS
    assert harness.view.unchecked == 4 * topic.MAX_ORIGINS
    assert any("origins" in warning for warning in harness.view.warnings)
    labels = {line.split('origin="')[1].split('"')[0] for line in scrape if 'origin="' in line}
    assert len(labels - {OVERFLOW}) == MAX_ORIGIN_LABELS


def broken_links():
    sent = (Changeset("7", 2 * n + 2, 2 * n + 1 if n else -1) for n in range(2 * chain.MAX_RUNS))
    harness, _ = _read("tlsync", map(toplogic.encode, sent))
    assert len(_saved(harness, "log").chains["7"].runs) <= chain.MAX_RUNS
    assert len(harness.view.receivers[0].gaps) == holes.MAX_HOLES


def tables():
    sent = 2 * order.MAX_TABLE_PARTITIONS
    harness, _ = _read("goldengate", (goldengate(n, table=f"{n:0400}") for n in range(sent)))
    state = changes.PART.decode(harness.parts["changes"])
    assert len(state.tables) <= changes.MAX_TABLES
    assert len(state.order.table_partitions) <= order.MAX_TABLE_PARTITIONS
    assert len(state.totals) == changes.MAX_TABLE_LABELS + 1
    assert len(harness.view.operations) == counters.MAX_LABEL_PAIRS + 1
    assert sum(each.count for each in harness.view.operations) == sent


def nesting():
    for format, build in BUILDERS.items():
        deep = build(1, image={"a": "FILL"}).replace(b'"FILL"', b"[" * MIB + b"]" * MIB)
        assert _read(format, [deep])[0].view.invalid == {"malformed": 1}
    answer = targets.post(targets.harness_with_gap(), "alerts", b'{"a":' + b"[" * MIB)
    assert answer.json == {"error": "The body is nested too deeply."}
    assert "is nested more than" in targets.configuration(b"- " * 10_000)


def largest_body():
    harness = targets.harness_with_gap()
    body = shapes.repeated(b'{"alerts":[', b"{},", b"{}]}")(bodies.MAX_BODY_BYTES - 20)
    body = body.ljust(bodies.MAX_BODY_BYTES)
    assert targets.post(harness, "alerts", body).status_code == 200
    assert targets.post(harness, "alerts", body + b" ").status_code == 413


def aliases():
    for shape, cause in (("a text", "characters"), ("blanks", "values")):
        bomb = shapes.SHAPES["configuration"][f"aliases of {shape}"](20_000)
        assert cause in targets.configuration(bomb)


def reporters():
    harness, route = targets.harness_with_gap(), "streams/shop/receivers/crm/report"
    for instance in range(statistics.MAX_INSTANCES + 1):
        checkpoint = {f"{instance} {n}": 1 for n in range(1_000)}
        body = encode({"instance": str(instance), "checkpoint": checkpoint})
        assert targets.post(harness, route, body).status_code == 200
    harness.show()
    assert (
        len(harness.stream.snapshot.receivers["crm"].reports.instances) == statistics.MAX_INSTANCES
    )


def wide_rows():
    """No cache may keep what is as large as a record."""
    for format, build in BUILDERS.items():
        harness = TopicHarness(format)
        for n in range(400):
            harness.read([Message(build(n, image={f"{n:0{MIB}}": 1}))])
        assert harness.stream.snapshot.counters.changesets == 400


def largest_message():
    harness, max_size = SocketHarness(), SocketConfig().max_message
    record = encode(data_stream_record("a", after=row(1, note="x" * SIZE)))
    count = (max_size - 2) // (len(record) + 1)
    harness.receive(b"[%b]" % b",".join([record] * count))
    harness.show()
    assert harness.view.changesets == count


def largest_configuration():
    content = shapes.SHAPES["configuration"]["many values"](document.MAX_BYTES - 2)
    assert f"more than {document.MAX_VALUES:,} values" in targets.configuration(content)


QUICK = [origins, broken_links, tables, nesting, largest_body, aliases]
TRIALS = [*QUICK, reporters, wide_rows, largest_message, largest_configuration]


def _capped(trial):
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    trial()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{trial.__name__:24}{peak:4} MiB {time.process_time():6.1f} s", flush=True)


def passes(trial):
    child = get_context("fork").Process(target=_capped, args=[trial], name=trial.__name__)
    child.start()
    child.join()
    return child.exitcode == 0


if __name__ == "__main__":
    chosen = [globals()[name] for name in sys.argv[1:]] or TRIALS
    sys.exit(sum(not passes(trial) for trial in chosen))
