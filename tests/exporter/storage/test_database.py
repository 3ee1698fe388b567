"""A file that cannot be read or migrated whole is left as it is, and /health says why."""

import sqlite3
from contextlib import closing, contextmanager
from dataclasses import replace
from unittest.mock import patch

import pytest
from msgspec import Struct

from exporter.config import load
from exporter.runtime.registry import REOPEN_INTERVAL
from exporter.storage.database import FORMAT_VERSION
from exporter.storage.parts import Part, Stored
from exporter.storage.store import EncodedStream, Store
from tests.exporter.storage import cases
from tests.exporter.storage.cases import FEATURE_PARTS, SteppedSidecar
from tests.support import state_files

CONFIG = load(cases.beside("format-1/one-gap", ".yml"))
NOW = state_files.SAVED_AT.monotonic


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.db"


def storage_check(sidecar):
    sidecar.engine.turn()
    return sidecar.client.get("/health").json["checks"]["sidecar"][0]


def assert_refused(path, *causes):
    before = state_files.contents(path)

    with closing(SteppedSidecar(CONFIG, path, NOW)) as sidecar:
        check = storage_check(sidecar)
        assert sidecar.client.get("/health").status_code == 503

    assert check["status"] == "fail"
    for cause in (f"The state file {path} ", *causes):
        assert cause in check["output"]
    assert state_files.contents(path) == before
    assert not list(path.parent.glob("*.bak*"))


@contextmanager
def edited(path, part, keys):
    """Yields the map at these dotted keys, of which the first is a stream. Format 1 has no part."""
    streams = cases.stored_parts(path) if part else cases.format_1_rows(path)
    stream, *keys = keys.split(".")
    whole = inner = streams[stream][part] if part else streams[stream]
    for key in keys:
        inner = inner[int(key) if isinstance(inner, list) else key]
    yield inner
    cases.replace_value(path, stream, whole, part)


def unpack_mixed(path, part):
    cases.unpack("format-2/mixed" if part else "format-1/mixed", path)


@pytest.mark.parametrize(
    ("part", "keys", "named_part"),
    [
        (None, "orders", "stream"),
        (None, "orders.receivers.braked.gaps.open.0", "gaps"),
        (None, "shop.completeness.jobs.hourly", "merges"),
        ("stream", "orders", "stream"),
        ("gaps", "orders.braked.open.0", "gaps"),
        ("merges", "shop.jobs.hourly", "merges"),
    ],
)
def test_an_unknown_field_is_named(path, part, keys, named_part):
    unpack_mixed(path, part)
    with edited(path, part, keys) as fields:
        fields["surprise"] = 1

    assert_refused(path, f"cannot read (in {named_part}:", "unknown field `surprise`")


@pytest.mark.parametrize(
    ("part", "keys", "missing", "cause"),
    [
        (None, "orders", "acts", "cannot be migrated from format 1 (it lacks 'acts')"),
        (
            None,
            "orders.receivers.braked.gaps.open.0",
            "overridden",
            "missing required field `overridden`",
        ),
        (None, "shop.completeness.jobs.hourly", "asked_at", "missing required field `asked_at`"),
        ("gaps", "orders.braked.open.0", "overridden", "missing required field `overridden`"),
        ("merges", "shop.jobs.hourly", "asked_at", "missing required field `asked_at`"),
    ],
)
def test_a_missing_field_is_named(path, part, keys, missing, cause):
    unpack_mixed(path, part)
    with edited(path, part, keys) as fields:
        del fields[missing]

    assert_refused(path, cause)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("UPDATE parts SET name = 'vault' WHERE name = 'doctor'", "version 1 of the part vault"),
        ("UPDATE parts SET version = 99 WHERE name = 'log'", "version 99 of the part log"),
        ("UPDATE parts SET version = 99 WHERE name = 'merges'", "version 99 of the part merges"),
        ("UPDATE parts SET version = 0 WHERE name = 'log'", "version 0 of the part log"),
        ("DELETE FROM parts WHERE name = 'gaps'", "a stream lacks its part gaps"),
        ("UPDATE clock SET monotonic = 'noon'", "its clock is not a time"),
    ],
)
@pytest.mark.parametrize("execute", [state_files.execute, state_files.execute_and_die])
def test_a_row_that_is_unknown_newer_absent_or_wrong_is_named(path, execute, statement, cause):
    execute(cases.unpack("format-2/mixed", path), statement)

    assert_refused(path, cause)


def test_a_migration_that_meets_bad_data_changes_nothing(path):
    cases.unpack("format-1/mixed", path)
    with edited(path, None, "orders") as stream:
        stream["receivers"] = 7

    assert_refused(path, "cannot be migrated from format 1 (AttributeError), and is unchanged")


@contextmanager
def copy_blocked(path):
    draft = path.with_name(f"{path.name}.format-1.bak.tmp")
    draft.mkdir()
    yield "is not migrated, as its copy state.db.format-1.bak cannot be written"
    draft.rmdir()


@contextmanager
def disk_full(path):
    """SQLite's own limit on the file's size gives the error of a full disk."""
    connect, statements = sqlite3.connect, []

    def connect_without_room(name, **options):
        connection = connect(name, **options)
        if str(name).startswith(f"{path.as_uri()}?"):
            connection.execute("PRAGMA max_page_count = 1")
            connection.set_trace_callback(statements.append)
        return connection

    with patch("sqlite3.connect", connect_without_room):
        yield "the disk is full"
    assert "DROP TABLE streams" in statements, "It failed within the transaction."


@pytest.mark.parametrize("obstacle", [copy_blocked, disk_full])
def test_a_migration_that_cannot_write_changes_nothing_and_succeeds_later(path, obstacle):
    before = state_files.contents(cases.unpack("format-1/one-gap", path))
    (gap,) = cases.recording_of("format-1/one-gap")["status"]["streams"][0]["receivers"][0]["gaps"]

    with obstacle(path) as cause:
        sidecar = SteppedSidecar(CONFIG, path, NOW)
    with closing(sidecar):
        check = storage_check(sidecar)
        assert check["status"] == "fail"
        assert cause in check["output"]
        assert state_files.contents(path) == before

        sidecar.now += REOPEN_INTERVAL + 1

        assert storage_check(sidecar) == {"status": "pass", "output": "Its state is saved."}
        assert gap["id"] in [each["id"] for each in sidecar.client.get("/api/v1/gaps").json["gaps"]]
    assert cases.query(path, "PRAGMA user_version") == [(FORMAT_VERSION,)]


def records_in(value, path=()):
    """The keys that lead to each map of fields, one for each set of fields at each depth."""
    found = {}
    if isinstance(value, dict) and value:
        found[len(path), frozenset(value)] = path
    items = value.items() if isinstance(value, dict) else ()
    for key, item in enumerate(value) if isinstance(value, list) else items:
        found = records_in(item, (*path, key)) | found
    return found


@pytest.mark.parametrize("format", [1, 2])
def test_an_unknown_field_is_refused_at_every_depth(path, format):
    """Each map in turn gets one more key. Where keys are data, its value is of the wrong type."""
    source = cases.unpack(f"format-{format}/mixed", path.with_name("source.db"))
    streams = cases.format_1_rows(source) if format == 1 else cases.stored_parts(source)
    places = {keys for keys in records_in(streams).values() if len(keys) >= format}
    assert len(places) > 40

    for name, *keys in sorted(places, key=str):
        path.write_bytes(source.read_bytes())
        fields = streams[name]
        for key in keys:
            fields = fields[key]
        part = keys[0] if format == 2 else None
        fields["surprise"] = b"unknown"
        cases.replace_value(path, name, streams[name][part] if part else streams[name], part)
        del fields["surprise"]
        before = state_files.contents(path)

        with closing(Store(path, FEATURE_PARTS.values())) as store:
            assert store.open() == {}, (name, keys)
        assert state_files.contents(path) == before


class Timer(Struct):
    seconds: float
    label: str


class StoredTimer(Stored):
    seconds: float
    label: str


def to_seconds(timer):
    return {"seconds": timer["ms"] / 1000}


def with_label(timer):
    return timer | {"label": "upgraded"}


TIMER = Part("timer", StoredTimer, Timer, upgrades=(to_seconds, with_label))


def write_timer(path, version, value):
    old = replace(TIMER, schema=dict, type=dict, upgrades=TIMER.upgrades[: version - 1])
    with closing(Store(path, [old])) as store:
        store.open()
        assert state_files.save(store)
        encoded = EncodedStream({"timer": old.encode(value)}, [])
        assert store.save({"orders": encoded}, state_files.SAVED_AT)


@pytest.mark.parametrize(("version", "value"), [(1, {"ms": 1500}), (2, {"seconds": 1.5})])
def test_an_old_part_is_upgraded_once_and_a_copy_is_kept(path, version, value):
    write_timer(path, version, value)
    before = cases.query(path, "SELECT * FROM parts")
    copy = path.with_name(f"state.db.format-{FORMAT_VERSION}.bak")

    for _ in range(2):
        with closing(Store(path, [TIMER])) as store:
            assert store.open()["orders"].features == {"timer": Timer(1.5, "upgraded")}

        assert cases.query(path, "SELECT version FROM parts WHERE name = 'timer'") == [(3,)]
        assert cases.query(copy, "SELECT * FROM parts") == before


def test_an_upgrade_that_fails_changes_nothing(path):
    write_timer(path, 1, {"minutes": 1})
    before = state_files.contents(path)

    with closing(Store(path, [TIMER])) as store:
        assert store.open() == {}

    assert "(it lacks 'ms'), and is unchanged" in store.problem
    assert state_files.contents(path) == before
