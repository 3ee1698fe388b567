"""What the page says when it cannot know: unknown, stale and failing data."""

import re
import time

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from exporter.features.senders.feature import SENDER, SenderView
from exporter.runtime.isolation import FeatureFailures
from tests.support.monitor import lose, show


def test_unknown_is_neither_zero_nor_healthy(page, monitor):
    world = monitor.stream()
    world.kafka.is_up = False
    show(page, monitor)
    expect(page.locator("h1")).to_have_text("Cannot tell for crm on orders")

    world.wait(60)
    monitor.publish()
    expect(page.locator("h1")).to_have_text("orders cannot be read")
    expect(page.locator(".receiver .cell").nth(1)).to_have_text("Queue unknown")
    expect(page.locator(".good")).to_have_count(0)

    world.kafka.is_up = True
    monitor.publish(storage_problem="The disk is full.")
    expect(page.locator("h1")).to_have_text("The sidecar cannot save its state")
    expect(page.locator(".notices")).to_contain_text("Sidecar: The disk is full.")


def test_a_stalled_sender_is_the_verdict(page, monitor):
    view = replace(monitor.stream().view(), failure="The sender has had work for 5m.")
    show(page, monitor, streams=[SENDER.added_to(view, SenderView("7", "8", 300, True, False))])
    expect(page.locator("h1")).to_have_text("The sender of orders is stuck")


def test_it_says_when_its_data_is_stale_whatever_the_browsers_clock_says(page, monitor):
    page.add_init_script("{ const now = Date.now; Date.now = () => now() + 3600_000; }")
    monitor.stream()
    monitor.frozen_at = time.time() - 300
    show(page, monitor)
    expect(page.locator("h1")).to_have_text("This page is out of date")
    expect(page.locator("#freshness")).to_have_text(re.compile(r"Stale: updated [56]\smin ago"))
    expect(page.locator(".receiver .badge")).to_have_text("Was: OK")

    monitor.frozen_at = None
    expect(page.locator(".receiver .badge")).to_have_text("OK")

    page.route("**/status", lambda route: route.abort())
    expect(page.locator(".verdict")).to_contain_text("The sidecar does not answer.")
    expect(page.locator(".good")).to_have_count(0)
    page.unroute("**/status")
    expect(page.locator("#freshness")).to_contain_text("Live")


def test_charts_have_their_past_when_the_page_opens(page, monitor):
    world = monitor.stream(ago=60)
    for revision in range(1, 13):
        world.send(revision, revision - 1 or -1)
        world.tick(5)
        monitor.publish()
    page.goto(monitor.url)
    expect(page.locator(".chart figcaption").first).to_have_text("Records queuedpeak 12")
    assert page.locator(".chart .line").first.get_attribute("d").count("L") == 12  # To now.


def test_a_gap_is_shown_when_every_feature_has_only_its_default_section(page, monitor):
    """A feature that fails leaves its sections so."""
    world, failures = monitor.stream(), FeatureFailures()
    world.features.clear()
    world.restart()
    lose(world)
    failures.record("watermarks", KeyError())
    show(page, monitor, warnings=failures.warnings())

    expect(page.locator("h1")).to_have_text("crm on orders is missing changesets")
    expect(page.locator(".notices")).to_contain_text("The feature watermarks failed (KeyError)")
    expect(page.locator(".facts")).to_contain_text("Has everything throughunknown")
    expect(page.locator(".hole")).to_contain_text("after 7 through 9")
    expect(page.locator(".risks, .merges, .datastreams")).to_have_count(0)


def test_a_page_that_is_days_out_of_date_shows_dates_and_true_ages(page, monitor):
    world = monitor.stream(stop_on_gap=True)
    lose(world)
    show(page, monitor)
    expect(page.locator(".steps")).to_contain_text("Stop the receiver")
    # An answer that was still on its way would set the page's clock again.
    with page.expect_event("requestfailed", lambda request: request.url.endswith("history")):
        page.route("**/api/**", lambda route: route.abort())
    expect(page.locator("h1")).to_have_text("This page is out of date")
    page.evaluate("{ const now = Date.now; Date.now = () => now() + 3 * 86400_000; }")

    for part in ("#freshness", ".gap h4", ".streams li"):
        expect(page.locator(part)).to_contain_text("3\u00a0d ago")
    expect(page.locator(".receiver .cell").last).to_have_text("Oldest 3\u00a0d")
    for part in (".verdict p", ".standing", ".events time"):
        expect(page.locator(part).first).to_contain_text(re.compile(r"\d{4}-\d\d-\d\d \d\d:"))


@pytest.mark.parametrize(
    "answer", [lambda route: route.fulfill(status=500), lambda route: None], ids=["fails", "hangs"]
)
def test_a_history_that_cannot_be_read_costs_only_the_charts(page, monitor, answer):
    page.add_init_script("{ const now = Date.now; Date.now = () => now() + 3600_000; }")
    page.route("**/history", answer)
    world = monitor.stream()
    show(page, monitor)
    expect(page.locator("h1")).to_have_text("No gap is open, and nothing is stuck")
    lose(world)
    monitor.publish()
    expect(page.locator("[aria-current] h5")).to_have_text("Stop the receiver Next")
    expect(page.locator(".aside")).to_contain_text(re.compile("cannot be read|no data"))
