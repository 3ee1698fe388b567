"""The address holds the open row, the stream and the filter."""

import re
from urllib.parse import quote

from playwright.sync_api import expect

from tests.support.browser import expect_open
from tests.support.monitor import MARKUP, lose, show


def names(page):
    return page.locator(".receiver h3")


def test_the_address_that_is_sent_opens_the_same_row_and_back_and_forward_follow(page, monitor):
    lose(monitor.stream(MARKUP, ["crm", "e r+p"]))
    show(page, monitor)
    expect(page).to_have_title(f"2 receivers on {MARKUP} are missing changesets · tlsync")
    first, second = f"crm on {MARKUP}", f"e r+p on {MARKUP}"
    expect_open(page, first)

    page.get_by_role("button", name="e r+p", exact=True).click()
    page.get_by_role("searchbox").fill("gap")
    expect(page).to_have_url(re.compile(r"\?stream=%3Cimg%20.*&receiver=e%20r%2Bp&filter=gap$"))
    page.go_back()
    expect_open(page, first)
    expect(page.get_by_role("searchbox")).to_have_value("")
    page.go_forward()
    expect_open(page, second)

    sent = page.url
    page.goto("about:blank")
    page.goto(sent)
    expect_open(page, second)
    expect(page.get_by_role("searchbox")).to_have_value("gap")


def test_a_linked_row_is_in_view_in_a_long_fleet_whatever_the_filter(page, monitor):
    monitor.stream("busy", [f"r{number}" for number in range(200)])
    lose(monitor.stream())
    for query in ("", "&filter=r1", "&filter=gap"):
        show(page, monitor, f"?stream=busy&receiver=r150{query}")
        expect_open(page, "r150 on busy")
        expect(page.locator(".receiver:has(.panel) h3")).to_be_in_viewport()


def test_a_stream_alone_is_shown_alone_under_the_headline_of_all(page, monitor):
    monitor.stream("stock", ["crm", "erp"])
    lose(monitor.stream())
    show(page, monitor, "?stream=stock")
    expect(names(page)).to_have_text(["crm on stock", "erp on stock"])
    expect(page.locator(".streams h3")).to_contain_text("stock")
    expect(page.locator("h1")).to_have_text("crm on orders is missing changesets")

    for query, opened in (("&receiver=erp", ["erp on stock"]), ("", [])):
        page.get_by_role("button", name="erp").click()
        expect(page).to_have_url(f"{monitor.url}?stream=stock{query}")
        expect_open(page, *opened)
        expect(names(page)).to_have_count(2)
    page.get_by_role("button", name="Show all").click()
    expect(names(page)).to_have_count(3)
    expect_open(page, "crm on orders")


def test_a_link_to_what_does_not_exist_says_so_and_opens_no_other_row(page, monitor):
    monitor.stream("stock")
    lose(monitor.stream())
    for query, text in {
        f"?stream={quote(MARKUP)}": f"This sidecar has no stream “{MARKUP}”.",
        "?stream=order&receiver=crm": "This sidecar has no stream “order”.",
        "?stream=orders&receiver=erp": "The stream “orders” has no receiver “erp”.",
        "?receiver=erp": "This sidecar has no receiver “erp”.",
        "?receiver=crm": "Several streams have a receiver “crm”.",
    }.items():
        show(page, monitor, query)
        expect(page.get_by_role("status")).to_have_text(text)
        expect(names(page)).to_have_count(2)
        expect_open(page)
        assert page.url == monitor.url + query
