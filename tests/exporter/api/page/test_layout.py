"""Names and targets on screens of each size."""

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from exporter.model.commands import Stop
from exporter.status.views import OperationView
from tests.support.browser import checked_page
from tests.support.monitor import MARKUP, lose, show


def test_markup_stays_text_and_fits_a_phone(page, monitor):
    name = f"{MARKUP}{'long' * 40}"
    world = monitor.stream(name, [name], topic=MARKUP)
    lose(world, 2**63 - 100)
    world.settle()
    world.execute(Stop(name, "ann", MARKUP))
    monitor.publish()
    stream = replace(
        world.view(), operations=[OperationView(MARKUP, "update", 1, 1)], warnings=[MARKUP]
    )
    page.set_viewport_size({"width": 320, "height": 640})
    show(page, monitor, streams=[stream])

    for part in ("h1", ".notices", ".receiver h3", "q", ".facts", ".streams h3", ".events"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    expect(page.locator(".steps")).to_contain_text("<img src=x")
    expect(page.locator("main img")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == 320


LINES_OF_WORD = """(word) => {
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  const counts = [];
  while (texts.nextNode()) {
    const [node, range] = [texts.currentNode, new Range()];
    if (!node.data.includes(word)) continue;
    range.setStart(node, node.data.indexOf(word));
    range.setEnd(node, node.data.indexOf(word) + word.length);
    counts.push(range.getClientRects().length);
  }
  return counts;
}"""
SIZES = """(all) => all.map((each) => {
  const { width, height } = each.getBoundingClientRect();
  return [each.textContent, Math.min(width, height)];
})"""


def test_names_do_not_break_in_mid_word(page, monitor):
    names = "customer_master_data_emea", "warehouse_replenishment_service"
    lose(monitor.stream(names[0], [names[1]]))
    show(page, monitor)
    expect(page.locator(".steps")).to_contain_text("Resume")
    page.set_viewport_size({"width": 900, "height": 900})
    for name in names:
        assert set(page.evaluate(LINES_OF_WORD, name)) == {1}


@pytest.mark.parametrize(("has_touch", "least"), [(False, 24), (True, 44)])
def test_whatever_can_be_pressed_is_large_enough(browser, monitor, has_touch, least):
    monitor.stream("stock")
    lose(monitor.stream(receivers=list("abcde"), stop_on_gap=True))
    with checked_page(browser, monitor.url, has_touch=has_touch) as page:
        show(page, monitor, "?stream=orders")
        expect(page.locator(".steps")).to_contain_text("Resume")
        sizes = page.locator(":is(a, button, input, summary):visible").evaluate_all(SIZES)
    assert {"Runbook", "Show all", "Copy", "Earlier", "a"} <= {text for text, _ in sizes}
    assert [text for text, size in sizes if size < least] == []
