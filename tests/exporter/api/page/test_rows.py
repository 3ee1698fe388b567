"""The list of receivers: states, order, filter, and which row is open."""

import time

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from exporter.model.commands import Acknowledge, RecordBrakeResult, Stop
from exporter.model.events import ReportReceived
from exporter.status.views import State
from tests.support.browser import expect_open
from tests.support.monitor import lose, show
from tlsync import Report


def test_a_receiver_is_called_stopped_once_its_guard_has_obeyed(page, monitor):
    world = monitor.stream()
    world.execute(Stop("crm", "ann", "because"))
    show(page, monitor)
    expect(page.locator("h1")).to_have_text(
        "crm on orders is told to stop, and may still be running"
    )

    world.stream.apply(ReportReceived("crm", Report(stopped=True), world.tick()))
    monitor.publish()
    expect(page.locator("h1")).to_have_text("crm on orders is stopped")
    expect(page.locator(".receiver .badge")).to_have_text("Stopped")
    expect(page.locator(".standing")).to_contain_text("Stopped by ann")


def test_every_state_has_its_word_and_the_worst_is_first(page, monitor):
    view = monitor.stream(receivers=list(State)).view()
    receivers = [replace(each, state=State(each.name)) for each in view.receivers]
    show(page, monitor, streams=[replace(view, receivers=receivers)])
    words = ["Gap", "Stopped", "Absent", "Stalled", "Unknown", "Lagging", "Waiting", "OK"]
    expect(page.locator(".receiver .badge")).to_have_text(words)


def publish_states(monitor, view, **states):
    receivers = [replace(r, state=State(states.get(r.name, "ok"))) for r in view.receivers]
    monitor.publish(streams=[replace(view, receivers=receivers)])


def test_only_a_failure_moves_a_row_and_not_under_the_pointer(page, monitor):
    view = monitor.stream(receivers=["a", "b", "c"]).view()
    show(page, monitor)
    badges, names = page.locator(".receiver .badge"), page.locator(".receiver h3 button")
    expect(names).to_have_text(["a", "b", "c"])
    publish_states(monitor, view, c="waiting")
    expect(badges).to_have_text(["OK", "OK", "Waiting"])

    names.first.hover()
    publish_states(monitor, view, b="stalled", c="waiting")
    expect(badges).to_have_text(["OK", "Stalled", "Waiting"])
    page.locator("h1").hover()
    expect(names).to_have_text(["b", "c", "a"])


def test_among_200_receivers_the_row_being_read_keeps_its_place_focus_and_selection(page, monitor):
    monitor.stream("busy", [f"r{number}" for number in range(1, 200)])
    world = monitor.stream("orders", ["zulu"])
    show(page, monitor)
    names = page.locator(".receiver h3 button")
    expect(names).to_have_count(200)
    names.nth(99).focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect_open(page, "r101 on busy")
    page.evaluate("getSelection().selectAllChildren(document.querySelector('.facts dd'))")
    top = names.nth(100).bounding_box()["y"]

    lose(world)
    monitor.worlds["busy"].execute(Stop("r99", "ann", "its row grows by this line"))
    monitor.publish()
    expect(page.locator("h1")).to_have_text("zulu on orders is missing changesets")
    expect_open(page, "r101 on busy")
    expect(names.nth(100)).to_be_focused()
    assert names.nth(100).bounding_box()["y"] == pytest.approx(top, abs=1)
    assert page.evaluate("String(getSelection())") == "r101"

    page.get_by_role("button", name="Sort worst first").click()
    expect(names.first).to_have_text("zulu")
    page.get_by_role("searchbox").press_sequentially("R17 ok")
    expect(names).to_have_text(["r17", *(f"r17{digit}" for digit in range(10))])
    expect(page.get_by_role("searchbox")).to_be_focused()


def test_a_closed_row_opens_again_at_the_next_loss_and_no_other_before(page, monitor):
    world = monitor.stream(receivers=["crm", "erp"])
    lose(world)
    show(page, monitor)
    expect_open(page, "crm on orders")
    page.get_by_role("button", name="crm", exact=True).click()
    world.execute(Stop("crm", "ann", "because"))
    monitor.publish()
    expect(page.locator(".gist").first).to_contain_text("Told to stop by ann")
    expect_open(page)

    world.send(20, 19)
    monitor.publish()
    expect(page.locator(".gap")).to_have_count(2)


def test_a_row_that_opened_by_itself_gives_way_only_long_after_its_incident(page, monitor):
    stock, orders = monitor.stream("stock"), monitor.stream(checks_order=False)
    lose(orders)
    show(page, monitor)
    expect_open(page, "crm on orders")
    orders.execute(Acknowledge("crm", "ann", "entered by hand"))
    lose(stock)
    monitor.publish()
    expect(page.locator("h1")).to_have_text("crm on stock is missing changesets")
    expect_open(page, "crm on orders")

    monitor.frozen_at = time.time() + 1000
    expect_open(page, "crm on stock")


def test_of_nine_stops_only_the_enforced_one_is_stopped_and_the_filter_finds_their_cause(
    page, monitor
):
    receivers = [f"r{number}" for number in range(1, 10)]
    monitor.stream("stock")
    world = monitor.stream(
        receivers=receivers, stop_on_gap=True, brakes={"command x": "command"}, grace=1
    )
    lose(world)
    for name in receivers:
        world.execute(RecordBrakeResult(name, "command x", True, None))
    world.wait(2, every=1)
    world.settle()
    for name in receivers[1:]:
        world.commit(1, name)
    show(page, monitor)
    expect(page.locator(".verdict p")).to_have_text(
        "10 receivers on 2 streams: 8 told to stop, 1 stopped, 1 OK."
    )

    for words, count in {
        "gap": 9,
        "stopped": 1,
        "MISSING": 9,
        "deleted": 0,
        "committing": 8,
    }.items():
        page.get_by_role("searchbox").fill(words)
        expect(page.locator(".receiver")).to_have_count(count)
