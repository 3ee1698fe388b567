"""What one incident is, and what the report says of it."""

from datetime import UTC, datetime

import pytest

from exporter.features.incidents.grouping import SAME_LOSS_WITHIN
from exporter.features.incidents.period import parse_since
from exporter.features.incidents.views import ROUTE
from exporter.model.commands import (
    Acknowledge,
    AnnounceMoves,
    Hold,
    Move,
    RecordAction,
    RecordBrakeResult,
    Resume,
    Stop,
    StopForAlert,
)
from tests.support.engine import BRAKE_ID, BRAKED
from tests.support.incidents import orders

DAY = 86400


def events(timeline):
    return [(each.event, each.who) for each in timeline]


def test_a_repair_by_hand_from_the_alert_to_the_resume(start):
    world = start(orders(**BRAKED))
    world.lose()
    seen = world.now
    world.tick(20)
    world.execute(StopForAlert("crm", "alertmanager"))
    world.tick(2)
    world.execute(RecordBrakeResult("crm", BRAKE_ID, True, None))
    world.tick(578)
    world.send_chain([8, 9], previous=7)
    world.execute(AnnounceMoves("crm", [Move(0, 1, 2)], "ann", "the copies are there"))
    world.commit(2)
    world.settle()
    (incident,) = world.report().unfinished
    assert (incident.outcome, incident.stops[0].resumed_at) == ("repaired", None)
    world.tick(60)
    world.execute(Resume("crm", "bob", "checked"))

    report = world.report()

    (incident,), (gap,), (stop,) = report.incidents, *(report.incidents[0].gaps,), incident.stops
    assert (report.unfinished, report.other_actions, report.warnings) == ([], [], [])
    assert (incident.stream, incident.topic, incident.id) == ("orders", "orders", world.gap().id)
    assert (gap.cause, gap.origin, gap.after, gap.through) == ("missing", "1", "7", "8")
    assert (gap.passed, gap.revealed_by.offset) == (False, 1)
    times = incident.seen_at, stop.at, stop.enforced_at, gap.ended_at, incident.ended_at
    assert [round(each - seen) for each in times] == [0, 20, 22, 600, 660]
    assert (round(incident.seconds), stop.enforcement) == (660, "enforced")
    assert events(incident.timeline) == [
        ("gap seen", None),
        ("stop", "alertmanager"),
        ("stop enforced", None),
        ("recover", "ann"),
        ("gap repaired", None),
        ("resume", "bob"),
    ]
    assert incident.timeline[3].detail == "partition 0 to offset 2: the copies are there"


def test_one_loss_of_five_receivers_is_one_incident_until_the_last_is_done(start):
    world = start(orders(*"abcde", stop_on_gap=True))
    world.send_chain([8, 9], previous=7)
    world.settle()
    world.kafka.delete_records(3)
    world.settle()
    for name in "abcd":
        world.execute(Acknowledge(name, "ann", "reloaded"))
        world.execute(Resume(name, "ann"))

    (incident,) = world.report().incidents

    assert (incident.receivers, incident.outcome) == (list("abcde"), "open")
    assert {(gap.cause, *gap.missing) for gap in incident.gaps} == {("deleted", "8", "9")}
    assert {stop.enforcement for stop in incident.stops} == {"requested, not enforced"}
    (own,) = world.report(receiver="a").incidents
    assert (own.receivers, own.outcome, len(own.timeline)) == (["a"], "acknowledged", 5)


def test_gaps_under_one_stop_are_one_incident_and_a_later_gap_is_another(start):
    world = start(orders(stop_on_gap=True))
    world.lose_and_accept()
    world.tick(DAY)
    world.lose_and_accept()
    world.execute(Resume("crm", "ann"))
    world.lose()

    assert [len(each.gaps) for each in world.report().incidents] == [2, 1]


def test_a_receiver_that_nobody_repairs_does_not_collect_the_losses_of_others(start):
    world = start(orders("crm", "dead"))
    world.lose_and_accept()
    world.tick(SAME_LOSS_WITHIN + 1)
    world.lose_and_accept()

    assert [each.receivers for each in world.report().incidents] == [["crm", "dead"], ["crm"]]


def test_that_it_went_on_without_the_data_outlives_the_gap(start):
    world = start(orders(checks_order=False))
    world.lose()
    world.commit_all()
    world.execute(Acknowledge("crm", "ann", "reloaded"))
    world.restart()

    (gap,) = world.report().incidents[0].gaps
    assert (gap.passed, gap.outcome) == (True, "acknowledged")


def test_it_has_the_hold_before_it_and_the_end_of_its_repair_and_no_other_action(start):
    world = start()
    world.execute(Stop("crm", "ann", "maintenance"))
    world.execute(Resume("crm", "ann"))
    world.execute(Hold(600, "bob", "migration"))
    world.lose()
    world.execute(RecordAction("repair", None, "eve", "crm"))
    world.execute(RecordAction("a new kind", "crm", "eve", ""))
    world.execute(Acknowledge("crm", "eve", "reloaded"))
    world.execute(RecordAction("repair failed", None, "eve", "No copies."))
    world.execute(Hold(0, "bob"))

    report = world.report()

    own = [each.event for each in report.incidents[0].timeline if each.who]
    assert own == ["hold", "repair", "a new kind", "ack", "repair failed"]
    assert events(report.other_actions) == [("stop", "ann"), ("resume", "ann"), ("hold", "bob")]


def test_an_incident_is_whole_in_each_period_in_which_it_had_not_ended(start):
    world = start(orders(stop_on_gap=True))
    world.lose_and_accept()
    world.tick(10 * DAY)
    assert len(world.report(since="1h").unfinished) == 1
    world.execute(Resume("crm", "ann"))
    world.tick(2 * DAY)

    assert len(world.report(since="3d").incidents[0].timeline) == 5
    empty = world.report(since="36h")
    assert (empty.incidents, empty.other_actions) == ([], [])
    assert "kept for 400 days" in world.report(since="2y").warnings[0]


@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [
        ("since=7", 400, "with a unit"),
        ("since=3M", 400, "minutes or months"),
        ("since=01.12.2026", 400, "or give a date, such as 2026-12-01"),
        ("since=2026-02-30", 400, "no day of the calendar"),
        ("since=2999-01-01", 400, "in the future"),
        ("stream=order", 404, "no stream 'order'"),
        ("stream=orders&receiver=CRM", 404, "no receiver 'CRM'"),
    ],
)
def test_a_mistake_is_named_and_not_answered_with_no_incidents(start, query, status, cause):
    world = start()
    world.lose()

    answer = world.client.get(f"{ROUTE}?{query}")

    assert answer.status_code == status and cause in answer.json["error"]


@pytest.mark.parametrize(
    "text",
    [
        *("2026-12-01", " 2026/12/1 ", "20261201", "2026-12-01T00:00:00Z", "1796083200"),
        *("2026-12-01 01:00 +01:00", "7d", "1W", "168 h", "6d24h", "604800s", "604800000ms"),
    ],
)
def test_since_as_people_type_it(text):
    since = datetime(2026, 12, 1, tzinfo=UTC).timestamp()
    assert parse_since(text, now=since + 7 * DAY) == since
