"""State files of released formats must open whole. Never write one of these files anew.

Each case in `format-N/` was made by the release that introduced the format:

    NAME.sqlite.gz   the state file
    NAME.yml         its configuration, which says what the file holds
    NAME.json.gz     what that release showed of it

The recording has `status`, `health`, `recovery` and `metrics` as they were at the time `now`, after
one review with no source answering. Gaps are judged again and queues measured only once Kafka
answers, so `later` has the same four after the `sources` have been read. `discovered` has the
topics and groups that the first discovery rule had found.

A later release may add JSON keys and metrics. All that was recorded must stay as it is.
"""

import gzip
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pytest
import zstandard
from msgspec import msgpack

from exporter import discovery
from exporter.config import load
from exporter.engine import Engine
from exporter.ledger.records import Record
from exporter.store import FORMAT_VERSION, Store
from exporter.web.app import create_app
from exporter.web.auth import Tokens
from exporter.web.desk import Desk
from exporter.wiring import Wiring
from tests.support.world import World
from tlsync import Changeset

HERE = Path(__file__).parent
CASES = sorted(HERE.glob("format-*/*.yml"))
CURRENT_CASES = [case for case in CASES if case.parent.name == f"format-{FORMAT_VERSION}"]
SETS = {"recent", "older", "cleared", "unproven", "unlinked", "discovered_receivers"}


def show(config_file, state_file, recording, sources):
    """Open the file, read these sources, review once, and return what the routes answer."""
    config = load(config_file)
    with (
        patch("time.time", return_value=recording["now"]) as clock,
        closing(Store(state_file)) as store,
    ):
        engine = Engine(Wiring(config).ledgers, store, config.poll_interval)
        shelf = engine._shelf
        if discovered := recording.get("discovered"):
            found = [(config.discover[0], discovered)]
            config = discovery.extended(config, found, engine.snapshot.unfinished)
            shelf.configure(Wiring(config).ledgers, is_complete=True)
        for stream, source in sources.items():
            read_source(shelf.ledgers[stream], source, recording["now"])
            clock.return_value = recording["later"]["now"]
        engine._turn()
        # The recovery route would wait for the engine's thread, and cause a second review.
        with patch.object(Desk, "ask", lambda _, stream, ask: ask(shelf.ledgers[stream])):
            return answers(create_app(engine, Tokens([])).test_client())


def read_source(ledger, source, now):
    """Let the ledger read a recorded topic, its groups and checkpoints, for over a grace period."""
    partitions = source["partitions"]
    world = World(*ledger.settings.receivers, partitions=len(partitions), started=False)
    world.ledger, world.now, kafka = ledger, now, world.kafka
    world.review = lambda: ledger.review(world.tick())
    kafka.topic_id, kafka.is_compacted = source["topic_id"], source["compacted"]
    for log, recorded in zip(kafka.partitions, partitions, strict=True):
        log.start, log.end = recorded["start"], recorded["end"]
        for offset, time_ms, size, changeset, *rest in recorded["records"]:
            changeset = changeset and Changeset(*changeset)
            log.records[offset] = Record(offset, time_ms, size, changeset, *rest)
    for name, group in source["groups"].items():
        kafka.groups[name].commits = dict(group["commits"])
        kafka.groups[name].members = group["members"]
    world.checkpoints = dict(source["checkpoints"])
    world.settle()
    world.tick(11)
    world.settle()


def answers(client):
    status = client.get("/api/v1/status").json
    names = [(s["name"], r["name"]) for s in status["streams"] for r in s["receivers"]]
    route = "/api/v1/streams/{}/receivers/{}/recovery"
    return {
        "status": status,
        "health": client.get("/health").json,
        "recovery": {"/".join(each): client.get(route.format(*each)).json for each in names},
        "metrics": re.findall(r"(?m)^tlsync_(?!build_info).*", client.get("/metrics").text),
    }


def differences(recorded, actual, path=""):
    """Yields a line for each value that differs. Keys that were not recorded are ignored."""
    if isinstance(recorded, dict) and isinstance(actual, dict) and recorded:
        for key, value in recorded.items():
            if key in actual:
                yield from differences(value, actual[key], f"{path}.{key}")
            else:
                yield f"{path}.{key} is missing"
    elif isinstance(recorded, list) and isinstance(actual, list) and len(recorded) == len(actual):
        for index, (old, new) in enumerate(zip(recorded, actual, strict=True)):
            label = old.get("name", index) if isinstance(old, dict) else index
            yield from differences(old, new, f"{path}[{label}]")
    elif recorded != actual:
        yield f"{path} was {recorded!r}, and is {actual!r}"


def saved_states(state_file):
    """Each stream's row as plain data. Sets are written in any order, so they are sorted."""

    def ordered(value, key=None):
        if isinstance(value, dict):
            return {name: ordered(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return sorted(value) if key in SETS else list(map(ordered, value))
        return value

    with closing(sqlite3.connect(state_file)) as connection:
        rows = connection.execute("SELECT name, state FROM streams").fetchall()
    return {name: ordered(msgpack.decode(zstandard.decompress(state))) for name, state in rows}


def unpacked(case, folder):
    state_file = folder / "tlsync.db"
    state_file.write_bytes(gzip.decompress(case.with_suffix(".sqlite.gz").read_bytes()))
    return state_file


def case_name(case):
    return f"{case.parent.name}/{case.stem}"


def metric_name(line):
    return re.match(r"\w+", line)[0]


def test_every_format_has_a_case():
    wanted = {f"format-{version}" for version in range(1, FORMAT_VERSION + 1)}
    assert {case.parent.name for case in CASES} == wanted


@pytest.mark.parametrize("moment", ["at the start", "once its sources answer"])
@pytest.mark.parametrize("case", CASES, ids=case_name)
def test_it_shows_what_the_release_that_wrote_it_showed(case, moment, tmp_path):
    recording = json.loads(gzip.decompress(case.with_suffix(".json.gz").read_bytes()))
    state_file = unpacked(case, tmp_path)
    is_later = moment != "at the start"
    recorded = recording["later"] if is_later else recording

    actual = show(case, state_file, recording, recording["sources"] if is_later else {})

    for part in ("status", "health", "recovery"):
        assert not list(differences(recorded[part], actual[part], part))
    names = set(map(metric_name, recorded["metrics"]))
    series = [line for line in actual["metrics"] if metric_name(line) in names]
    assert sorted(series) == sorted(recorded["metrics"])


@pytest.mark.parametrize("case", CURRENT_CASES, ids=case_name)
def test_loading_and_saving_keeps_every_field(case, tmp_path):
    """Many fields matter only when new events come, so no route would show that one was lost."""
    state_file = unpacked(case, tmp_path)
    before = saved_states(state_file)

    with closing(Store(state_file)) as store:
        states = store.open()
        for stream in states:
            store.blocks(stream)
        assert states.keys() == before.keys()
        assert store.save(states)

    assert not list(differences(before, saved_states(state_file)))
