"""Format 1 opens whole, and a copy of it is kept."""

import stat
from collections import Counter
from contextlib import closing

import pytest

from exporter.core.progress.receiver import Committer
from exporter.storage.database import FORMAT_VERSION
from exporter.storage.store import Store
from tests.exporter.storage import cases
from tests.exporter.storage.cases import CASES, FEATURE_PARTS
from tests.support import state_files

each_case = pytest.mark.parametrize("case", [c for c in CASES if c.startswith("format-1/")])

# An acknowledgement was stored as a hole. These fields of it never had another value.
CONSTANT_IN_DISMISSED = {
    "cause": "conflict",
    "missing": [],
    "provable": False,
    "breaks": [],
    "owed": False,
    "doubt": None,
    "revealed_by": None,
    "commit_seen_at": None,
}
ADDED_TO_AUDIT_ENTRY = {"gap_ids": [], "hold_seconds": None, "moves": []}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.db"


def migrate(path):
    with closing(Store(path, FEATURE_PARTS.values())) as store:
        streams = store.open()
    assert store.problem is None
    return streams


def copy_of(path):
    return path.with_name(f"{path.name}.format-1.bak")


def dump(path):
    tables = {name: cases.query(path, f"SELECT * FROM {name}") for name in ("streams", "blocks")}
    return tables, cases.query(path, "PRAGMA user_version")


def leaves(value):
    """Each scalar and each empty container, as text, so that 0, 0.0 and False differ."""
    if isinstance(value, dict | list) and value:
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield repr(value)


def apply_intended_changes(stream):
    """All that the migration may do to the values of a stream. It also renames and regroups."""
    receivers = stream["receivers"].values()
    for receiver in receivers:
        for problem in filter(None, [receiver["group_problem"], receiver["checkpoint_problem"]]):
            problem["incurable"] = not problem["incurable"]  # It is `retryable` now.
        for origin in receiver["footings"].values():
            for hole in origin["dismissed"]:
                assert {k: hole.pop(k) for k in CONSTANT_IN_DISMISSED} == CONSTANT_IN_DISMISSED
    latches = [receiver["stops"]["latch"] for receiver in receivers]
    for entry in filter(None, [*stream["acts"], *latches]):
        entry.update(ADDED_TO_AUDIT_ENTRY)
    if not receivers:  # That one empty map becomes three: of progress, of gaps and of stops.
        stream["receivers"] = [{}, {}, {}]
    for job in stream["completeness"]["jobs"].values():
        for run in job["runs"].values():  # None was left out of runs and clues.
            run.setdefault("attempt")
            for key in ("code", "instance", "position_ms") if run.setdefault("clue") else ():
                run["clue"].setdefault(key)
    for watermark in stream["completeness"]["watermarks"].values():
        if watermark["least"] and watermark["least"][1] == "latecomer":
            watermark["least"][1] = "late"


def drop(data, **added):
    assert {key: data.pop(key) for key in added} == added


def undo_upgrades(parts):
    """Take out what later versions of the parts add, and check each value of that."""
    times = [max(each["grew_at"], each["to_end"]["at"]) for each in parts["log"]["logs"].values()]
    drop(parts["log"], instances={}, baseline_at=max(times, default=0))
    for log in parts["log"]["logs"].values():
        drop(log, unstable=0, unstable_since=None, to_high_watermark=log["to_end"])
    for chain in parts["log"]["chains"].values():
        drop(chain, first_hash=None, generation=0, restart=None, unobserved_before_restart=[])
        ((through, chain["latest"]),) = chain.pop("commit_times") or [(chain["highest"], None)]
        assert through == chain["highest"]
        drop(chain, runs_start=0, joined_through=-1, joined_at=0.0)
        for run in chain["runs"]:
            drop(run, generation=0, is_restart=False)
    for progress in parts["progress"].values():
        committer = progress.pop("committer")
        progress["by"] = [committer == Committer.MEMBER, committer == Committer.PERSON]
        drop(progress, has_subscribed=bool(progress["by"][0] or progress["members"]))
        assert [each["first"] for each in progress.pop("lost_ranges")] in ([], [None])
        drop(progress, copies_end={}, read_past_loss=[], lost_contents=None, missing_rows=[])
        drop(progress, out_of_range={}, cursor_at_expiry={})
        drop(progress, first_seen_ends={}, commits_moved_at=progress["commits_read_at"])
        for origin in progress["origins"].values():
            drop(origin, generation=0)
            for hole in (*origin["outstanding"], *origin["passed"]):
                drop(hole, reapplied_through=None, precedes_restart=False)
    for book in parts["gaps"].values():
        for gap in (*book["open"], *book["ended"]):
            drop(gap, skips_copies=gap["state"] == "passed" or gap["cause"] == "conflict")
            drop(gap, lost=None)
    drop(parts["watermarks"]["late_events"], future={})
    for table in parts["changes"]["tables"].values():
        assert [table.pop() for _ in range(3)] == [0, 0, False]
    for partition in parts["changes"]["order"]["table_partitions"].values():
        assert partition.pop() == [None if partition[0] == "-1" else False, 0]


@each_case
def test_every_value_is_in_the_migrated_parts(case, path):
    old = cases.format_1_rows(cases.unpack(case, path))
    blocks = cases.query(path, "SELECT * FROM blocks")

    migrate(path)

    new = cases.stored_parts(path)
    assert new.keys() == old.keys()
    for name, stream in old.items():
        apply_intended_changes(stream)
        undo_upgrades(new[name])
        assert Counter(leaves(new[name])) == Counter(leaves(stream)), name
    assert cases.query(path, "SELECT * FROM blocks") == blocks
    assert cases.query(path, "PRAGMA user_version") == [(FORMAT_VERSION,)]


@each_case
def test_every_block_of_the_journal_can_be_read(case, path):
    keys = cases.query(cases.unpack(case, path), "SELECT stream, partition, first FROM blocks")

    with closing(Store(path, FEATURE_PARTS.values())) as store:
        store.open()
        read = [(s, p, store.blocks(s).at(p, first).first) for s, p, first in keys]

    assert keys and read == keys


@pytest.mark.parametrize("mode", [0o600, 0o664], ids=oct)
def test_the_copy_has_the_old_content_and_permissions(path, mode):
    before = dump(cases.unpack("format-1/mixed", path))
    path.chmod(mode)

    migrate(path)

    assert sorted(path.parent.iterdir()) == [path, copy_of(path)]
    assert stat.S_IMODE(copy_of(path).stat().st_mode) == mode
    assert dump(copy_of(path)) == before


def test_what_a_killed_process_left_in_the_log_is_migrated_and_copied(path, tmp_path):
    rename = "UPDATE streams SET name = 'renamed'"
    expected = cases.unpack("format-1/one-gap", tmp_path / "expected.db")
    state_files.execute(expected, rename)
    before = cases.unpack("format-1/one-gap", path).read_bytes()
    path.chmod(0o640)
    state_files.execute_and_die(path, rename)
    assert path.read_bytes() == before, "The change is only in the log."

    assert migrate(path).keys() == {"renamed"}

    assert stat.S_IMODE(copy_of(path).stat().st_mode) == 0o640
    assert dump(copy_of(path)) == dump(expected)


def test_opening_again_migrates_nothing(path):
    first = migrate(cases.unpack("format-1/mixed", path))
    copy_of(path).unlink()
    before = state_files.contents(path)

    assert migrate(path) == first

    assert state_files.contents(path) == before
    assert list(path.parent.iterdir()) == [path]
