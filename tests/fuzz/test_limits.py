"""docs/limits.md says what the code does, and the limits hold under a cap on memory."""

import subprocess
import sys
from pathlib import Path

from msgspec.inspect import type_info

from exporter.config import SocketConfig, StreamConfig, document, secrets, values
from exporter.features.datastreams import position_file, rest
from exporter.ledger import stream
from exporter.ledger.changes import changes, order
from exporter.ledger.judging import gaps, holes, reports
from exporter.ledger.log import chain, counters, topic
from exporter.features.merges import runs
from exporter.metrics import model
from exporter.sources import discovery
from exporter.web import auth, bodies
from tests.fuzz.trials import QUICK
from tlsync import _json, change, changeset, headers, report, toplogic
from tlsync.toplogic import decoder

ROOT = Path(__file__).parents[2]
UNITS = {"KiB": 2**10, "MiB": 2**20, "days": 86400}
PYTHON_RECURSION = 1_000  # Its default, which the sidecar leaves alone.


def longest(struct, name):
    (kind,) = (field.type for field in type_info(struct).fields if field.name == name)
    return getattr(kind, "types", [kind])[0].max_length


LIMITS = {
    "Nesting of its JSON": PYTHON_RECURSION,
    "A revision": changeset.MAX_REVISION,
    "An origin in headers": headers.MAX_ORIGIN_LENGTH,
    "Attributes of a TL-Sync tag": decoder._MAX_ATTRIBUTES,
    "A table's name in TL-Sync": toplogic.MAX_TABLE_LENGTH,
    "A table's name in other formats": change._MAX_TABLE_LENGTH,
    "A name or an operation in JSON": type_info(_json.Text).max_length,
    "A message of Data Streams": SocketConfig().max_message,
    "An answer of its REST API": rest.MOST_BYTES,
    "Origins": topic.MAX_ORIGINS,
    "Values of the label `origin`": model.MOST_ORIGIN_LABELS,
    "Pairs of table and operation": counters.MOST_LABEL_PAIRS,
    "Tables with a label for schema changes and disorder": changes.MOST_TABLE_LABELS,
    "Tables whose columns and load are followed": changes.MOST_TABLES,
    "Pairs of table and partition whose order is followed": order.MOST_LANES,
    "Breaks of one origin in the journal": chain.MOST_RUNS,
    "Records in the journal": StreamConfig(name="any").journal_limit,
    "Stops": stream.MOST_ACTS,
    "Open gaps of one origin": holes.MOST_HOLES,
    "Missing revisions that a gap lists": holes.MOST_NAMED,
    "Ended gaps on record": gaps.MOST_ENDED,
    "Instances that report": reports.MOST_INSTANCES,
    "Its position file": position_file.MAX_BYTES,
    "Its body": bodies.MOST_BYTES,
    "Nesting of its body": PYTHON_RECURSION,
    "A reason": longest(bodies.ReasonBody, "reason"),
    "A hold": bodies.MAX_HOLD,
    "Partitions in one move of offsets": bodies.MOST_MOVES,
    "Origins in one report": longest(report.Report, "checkpoint"),
    "A reported position": report.LONGEST_POSITION,
    "Tables of a reported full load": changes.MOST_TABLES,
    "A job's day": runs.FURTHEST.total_seconds(),
    "Passwords being checked at once": auth.MAX_PASSWORD_CHECKS,
    "Its file": document.MAX_BYTES,
    "Its values": document.MAX_VALUES,
    "Its text": document.MAX_TEXT,
    "Its nesting": document.MAX_DEPTH,
    "A duration": values.MAX_DURATION,
    "A token or password file": secrets.MAX_CHARACTERS,
    "Topics that one rule finds": discovery.MAX_TOPICS,
    "Receivers that one rule finds": discovery.MAX_RECEIVERS,
}


def test_the_page_states_the_values_of_the_code():
    table = (
        (ROOT / "docs/limits.md").read_text("utf-8").split("|---|---|---|\n")[1].split("\n\n")[0]
    )
    stated = {}
    for row in table.splitlines():
        limit, value = (cell.strip() for cell in row.split("|")[1:3])
        if value:
            number, _, unit = value.removeprefix("about ").partition(" ")
            stated[limit.split(",")[0]] = int(number.replace(",", "")) * UNITS.get(unit, 1)

    assert stated == LIMITS


def test_the_limits_hold_under_a_cap_on_memory():
    command = [sys.executable, "-m", "tests.fuzz.trials", *(trial.__name__ for trial in QUICK)]

    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert len(done.stdout.splitlines()) == len(QUICK)
