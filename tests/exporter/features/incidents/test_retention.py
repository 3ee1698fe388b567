"""What must not drop an incident, and what may."""

from contextlib import closing

import pytest

from exporter.core.control.control import MAX_AUDIT_ENTRIES
from exporter.core.gaps.book import MAX_ENDED
from exporter.features.incidents.views import ROUTE
from exporter.model.clock import Clock
from exporter.model.commands import Acknowledge, Hold, Resume
from exporter.model.lease import Lease
from exporter.runtime.discovery import _DiscoveredStream
from exporter.runtime.wiring import Wiring
from exporter.storage import archive
from exporter.storage.parts import StorageError
from exporter.storage.postgres.state import PostgresState
from tests.exporter.storage import cases
from tests.exporter.storage.test_state_copy import copy
from tests.support.engine import stream, wiring
from tests.support.incidents import SteppedEngine, orders, read_report, report_client
from tests.support.state_files import execute
from tests.support.states import InPostgres
from tests.support.world import RaisingFailures

DAY = 86400
YEAR = 365 * DAY


def outcomes(world, **query):
    return [each.outcome for each in world.report(**query).incidents]


def pass_time(world, seconds):
    """With a save after it, which is when rows expire."""
    world.tick(seconds)
    world.settle(rounds=1)


def without_archive(world):
    """Make its state one of format 3, and start on that."""
    world.kill()
    cases.query(world.state, "DROP TABLE archive")
    cases.query(world.state, "PRAGMA user_version = 3")
    world.start()


def test_more_gaps_and_actions_than_the_ledger_keeps(start, monkeypatch):
    monkeypatch.setattr(archive, "PAGE_ROWS", 7)
    world, count = start(orders(stop_on_gap=True)), MAX_AUDIT_ENTRIES // 3 + 5
    for number in range(count):
        world.lose_and_accept(f"loss {number}")
        world.execute(Resume("crm", "ann"))
    before = world.report()
    world.kill()
    world.start()

    report = world.report()

    assert [len(each.timeline) for each in report.incidents] == [5] * count
    assert report.incidents[0].timeline[2].detail.endswith(": loss 0")
    assert (report.incidents, report.warnings) == (before.incidents, [])
    assert (len(world.receiver().ended_gaps), len(world.view().acts)) == (50, 200)

    without_archive(world)
    upgraded = world.report()
    assert len(upgraded.incidents) == MAX_ENDED
    assert "may be lacking" in upgraded.warnings[0]


def test_one_ack_of_more_gaps_than_the_ledger_keeps(start):
    world = start()
    world.lose(MAX_ENDED + 10)
    world.execute(Acknowledge("crm", "ann", "reloaded"))

    (incident,) = world.report().incidents
    assert [gap.outcome for gap in incident.gaps] == ["acknowledged"] * (MAX_ENDED + 10)
    assert world.report().warnings == []


@pytest.mark.parametrize("remaining", [orders("other"), stream("books")])
def test_what_is_removed_before_the_next_evaluation(start, remaining):
    world = start()
    world.lose()
    world.queue(Acknowledge("crm", "ann", "retired"))
    world.reconfigure(remaining)
    world.restart()

    (incident,) = world.report(stream="orders", receiver="crm").incidents
    assert [each.event for each in incident.timeline] == ["gap seen", "ack", "gap acknowledged"]


def test_a_discovered_topic_that_is_forgotten(start):
    world = start()
    streams = [_DiscoveredStream.model_validate(orders())]
    world.config = world.config.model_copy(update={"streams": streams})
    world.restart()
    world.lose()
    world.queue(Acknowledge("crm", "ann", "retired"))
    world.reconfigure(stream("books"))
    world.kill()

    assert cases.query(world.state, "SELECT name FROM parts WHERE stream = 'orders'") == []
    world.start()
    assert outcomes(world, stream="orders") == ["acknowledged"]


def test_a_second_sidecar_has_no_report_until_it_takes_over_and_counts_no_gap_twice(start):
    first = start()
    first.lose()
    second = start()
    second.lose()
    assert second.client.get(ROUTE).status_code == 503
    first.kill()
    pass_time(second, 3)
    second.settle()

    (incident,) = second.report().incidents
    assert [gap.id for gap in incident.gaps] == [first.gap().id]


@pytest.mark.server
def test_an_upgrade_a_failover_and_a_copy_in_postgres(start, postgres, tmp_path):
    database = InPostgres(postgres)

    def lead(store):
        return PostgresState(database.location, Lease(store.lease.term))

    with database.store() as first:
        world = start(orders(stop_on_gap=True), lead(first))
        world.lose_and_accept()
        world.kill()
    database.query("DROP TABLE archive; UPDATE leader SET format = 3")
    copy(database.url, tmp_path / "old.db")
    assert database.query("SELECT format FROM leader") == [(3,)]
    with database.store() as second:
        world.start(lead(second))
        world.execute(Resume("crm", "ann"))
        world.lose()
        world.kill()
    with database.store() as third:
        world.start(lead(third))
        world.execute(Acknowledge("crm", "bob", "reloaded"))
        world.execute(Resume("crm", "bob"))
        expected = world.report().incidents
        world.kill()
    copy(database.url, tmp_path / "new.db")
    world.start(tmp_path / "new.db")

    assert [len(each.timeline) for each in expected] == [5, 5]
    assert world.report().incidents == expected


@pytest.mark.parametrize("case", cases.CASES)
def test_all_that_an_older_state_holds_even_of_streams_that_are_gone(case, tmp_path):
    recording, config = cases.recording_of(case), wiring(stream("another")).config
    wired, now = Wiring(config, failures=RaisingFailures()), recording["now"]
    clock = Clock(lambda: now, lambda: now)
    with closing(SteppedEngine(wired, cases.unpack(case, tmp_path / "s.db"), clock)) as engine:
        engine.turn()
        report = read_report(report_client(engine, wired), since="400d")

    streams = recording["status"]["streams"]
    gaps = {g["id"] for s in streams for r in s["receivers"] for g in r["gaps"] + r["ended_gaps"]}
    actions = {(s["name"], a["action"], a["at"], a["reason"]) for s in streams for a in s["acts"]}
    events = report.other_actions + [e for each in report.incidents for e in each.timeline]
    assert {gap.id for each in report.incidents for gap in each.gaps} >= gaps
    assert {(e.stream, e.event, e.at, e.detail) for e in events} >= actions


def test_an_incident_expires_whole_400_days_after_its_end(start):
    world = start(orders(stop_on_gap=True))
    world.lose_and_accept()
    pass_time(world, 500 * DAY)
    world.execute(Resume("crm", "ann"))
    pass_time(world, 399 * DAY)
    assert len(world.report(since="5y").incidents[0].timeline) == 5

    pass_time(world, 2 * DAY)

    report = world.report(since="5y")
    assert (report.incidents, report.other_actions) == ([], [])


@pytest.mark.parametrize("step", [2 * YEAR, -2 * YEAR])
def test_a_step_of_the_clock_deletes_nothing_and_changes_no_time(start, step):
    world = start()
    world.lose_and_accept()
    (before,) = world.report().incidents
    world.lose()
    world.wall_offset = step
    pass_time(world, 2 * DAY)
    world.execute(Acknowledge("crm", "ann", "reloaded"))
    assert outcomes(world, since="3d") == ["acknowledged"] * 2
    world.wall_offset = 0
    pass_time(world, DAY)

    first, second = world.report(since="4d").incidents
    assert (first, round(second.seconds)) == (before, 2 * DAY)


def test_a_start_with_a_clock_that_is_years_ahead(start):
    world = start()
    world.lose_and_accept()
    before = world.report().incidents
    world.kill()
    world.wall_offset = 2 * YEAR
    world.start()
    for seconds in (0, DAY / 2):
        world.tick(seconds)
        world.execute(Hold(0, "ann"))
    world.wall_offset = 0
    world.tick(2 * DAY)
    world.execute(Hold(0, "ann"))

    assert world.report().incidents == before


def test_beyond_the_limit_the_oldest_go_and_the_report_says_so(start, monkeypatch):
    monkeypatch.setattr(archive, "MAX_ENTRIES", 2)
    world = start()
    for number in range(3):
        world.lose_and_accept(str(number))
    for _ in range(5):
        world.execute(Hold(0, "a script"))
    pass_time(world, archive.CLEANUP_INTERVAL)

    report = world.report()

    assert [each.timeline[1].detail[-1] for each in report.incidents] == ["1", "2"]
    assert len(report.other_actions) == 2
    assert "Gaps or actions of orders up to 2027-01-15" in report.warnings[0]
    assert world.report(since="30m").warnings == []


def test_on_a_full_disk_memory_is_bounded_and_the_rest_is_saved_later(start, monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNSAVED_ENTRIES", 5)
    world = start()
    world.lose()
    connection = world.engine._store._backend.connection
    connection.execute("PRAGMA query_only = ON")
    world.execute(Acknowledge("crm", "ann", "reloaded"))
    for number in range(20):
        world.execute(Hold(0, "ann", str(number)))
    assert "are not saved" in world.report().warnings[-1]
    connection.execute("PRAGMA query_only = OFF")
    world.restart()

    report = world.report()
    assert outcomes(world) == ["acknowledged"]
    assert report.other_actions[-1].detail == "ended: 19"
    assert ["may be lacking" in each for each in report.warnings] == [True]


def test_a_cleanup_that_fails_costs_no_save_and_is_tried_again(start, monkeypatch):
    def fail(*_):
        raise StorageError("cannot grow, as the disk is full")

    monkeypatch.setattr(archive, "MAX_ENTRIES", 1)
    world = start()
    world.lose_and_accept()
    world.tick(archive.CLEANUP_INTERVAL)
    with monkeypatch.context() as full_temporary_folder:
        full_temporary_folder.setattr(archive.Archive, "_excess", fail)
        world.lose_and_accept()
    assert world.engine.snapshot.status.storage_problem is None
    assert outcomes(world) == ["acknowledged"] * 2

    pass_time(world, archive.CLEANUP_INTERVAL)

    assert outcomes(world) == ["acknowledged"]


def test_a_damaged_row_costs_only_itself(start):
    world = start()
    world.lose_and_accept()
    world.reconfigure(orders("other"))
    world.lose()
    world.stop()
    damage = "UPDATE archive SET data = substr(data, 2) WHERE kind = 'archived gap'"
    execute(world.state, damage)
    world.start()

    report = world.report()
    assert report.warnings == ["1 row on record for orders cannot be read."]
    assert [each.event for each in report.other_actions] == ["ack"]


def test_old_incidents_cost_an_evaluation_and_a_save_nothing(start):
    world = start(orders(stop_on_gap=True))
    world.lose_and_accept()
    world.lose()
    statements = []
    world.engine._store._backend.connection.set_trace_callback(statements.append)

    world.send(12, 11)
    world.wait(60)

    assert any("INTO parts" in each for each in statements)
    assert not any("archive" in each for each in statements)


@pytest.mark.server
def test_postgres_deletes_the_excess_and_the_expired_too(start, postgres, monkeypatch):
    monkeypatch.setattr(archive, "MAX_ENTRIES", 1)
    database = InPostgres(postgres)
    with database.store() as leader:
        world = start(state=PostgresState(database.location, Lease(leader.lease.term)))
        world.lose_and_accept()
        world.lose_and_accept()
        pass_time(world, DAY)
        kinds = database.query("SELECT kind FROM archive ORDER BY kind")
        assert kinds == [("ack",), ("archived gap",), ("dropped entries",)]
        pass_time(world, 400 * DAY)
        assert database.query("SELECT kind FROM archive") == []
