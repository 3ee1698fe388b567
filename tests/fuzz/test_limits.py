"""docs/limits.md says what the code does, and the limits hold under a cap on memory."""

import subprocess
import sys

from msgspec.inspect import type_info

from exporter.api import auth, bodies, limits
from exporter.config import SocketConfig, StreamConfig, document, secrets, values
from exporter.core.control import control
from exporter.core.gaps import book
from exporter.core.log import chain, counters, topic
from exporter.core.progress import holes, statistics
from exporter.features.changes import order
from exporter.features.changes import state as changes
from exporter.features.datastreams import position_readers, rest
from exporter.features.merges import runs
from exporter.features.repair.views import MAX_MOVES
from exporter.features.transactions import counts, row_numbers
from exporter.features.transactions import feature as transactions
from exporter.features.watermarks.views import MAX_REPORTED_TABLES
from exporter.metrics import model
from exporter.model import losses
from exporter.sources import discovery
from exporter.storage import archive
from tests.fuzz.trials import QUICK
from tests.support import ROOT
from tlsync import _json, change, changeset, headers, report, toplogic
from tlsync.toplogic import decoder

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
    "An answer of its REST API": rest.MAX_BYTES,
    "Debezium's transactions that wait for their `END`": counts.MAX_UNENDED,
    "Rows of one": row_numbers.MAX_BLOCKS * row_numbers.BLOCK_ROWS,
    "Marks by which it may lag behind its transaction topic": transactions.KEPT_BOUNDARIES,
    "Tables whose transactions are checked": transactions.MAX_TABLES,
    "Transactions that a gap names": losses.MAX_NAMED_TRANSACTIONS,
    "Tables that a loss names": losses.MAX_TABLES,
    "Origins": topic.MAX_ORIGINS,
    "Values of the label `origin`": model.MAX_ORIGIN_LABELS,
    "Pairs of table and operation": counters.MAX_LABEL_PAIRS,
    "Tables with a label for schema changes and disorder": changes.MAX_TABLE_LABELS,
    "Tables whose columns and load are followed": changes.MAX_TABLES,
    "Pairs of table and partition whose order is followed": order.MAX_TABLE_PARTITIONS,
    "Breaks of one origin in the journal": chain.MAX_RUNS,
    "Holes of one origin on several partitions": chain.MAX_RANGES,
    "Records in the journal": StreamConfig(name="any").journal_limit,
    "Stops": control.MAX_AUDIT_ENTRIES,
    "Offset moves by other tools in the audit log": control.MAX_EXTERNAL_MOVES,
    "Days for which its incidents are kept": archive.KEPT_DAYS,
    "Gaps kept for the report": archive.MAX_ENTRIES,
    "Gaps and actions in memory": archive.MAX_UNSAVED_ENTRIES,
    "Open gaps of one origin": holes.MAX_HOLES,
    "Missing revisions that a gap lists": holes.MAX_LISTED,
    "Ended gaps on record": book.MAX_ENDED,
    "Instances that report": statistics.MAX_INSTANCES,
    "Its position file": position_readers.MAX_BYTES,
    "Its body": bodies.MAX_BODY_BYTES,
    "Seconds for its headers": limits.REQUEST_TIMEOUT,
    "Seconds for taking its answer": limits.RESPONSE_TIMEOUT,
    "Bodies that are being received": limits.MAX_BUFFERED_BYTES,
    "Nesting of its body": PYTHON_RECURSION,
    "A reason": longest(bodies.ReasonBody, "reason"),
    "A hold": bodies.MAX_HOLD,
    "Partitions in one move of offsets": MAX_MOVES,
    "Origins in one report": longest(report.Report, "checkpoint"),
    "A reported position": report.MAX_POSITION_LENGTH,
    "Tables of a reported full load": MAX_REPORTED_TABLES,
    "A job's day": runs.MAX_DISTANCE.total_seconds(),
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


def test_the_limits_hold_under_a_cap_on_memory(sample):
    names = [trial.__name__ for trial in sample(QUICK)]
    command = [sys.executable, "-m", "tests.fuzz.trials", *names]

    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert len(done.stdout.splitlines()) == len(names)
