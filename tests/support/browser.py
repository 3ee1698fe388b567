"""Chromium on the monitor page, and what its tests ask of that page."""

import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import expect, sync_playwright

FASTER_TIMERS = (
    "{ const wait = setTimeout; window.setTimeout = (call, ms) => wait(call, ms / 10); }"
)
RECORD_REMOVED_STEPS = """
window.removedSteps = [];
new MutationObserver((changes) => {
  for (const node of changes.flatMap((change) => [...change.removedNodes])) {
    const titles = node.isConnected ? [] : (node.querySelectorAll?.("h5") ?? []);
    removedSteps.push(...[...titles].map((title) => title.textContent));
  }
}).observe(document.querySelector(".receivers"), { childList: true, subtree: true });
"""

expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def checked_page(browser, url, **device):
    """It polls ten times as often. It may have no script error, and fetch only from `url`."""
    faults, urls = [], []
    with closing(browser.new_context(permissions=["clipboard-read"], **device)) as context:
        context.add_init_script(FASTER_TIMERS)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
        page.on("request", lambda request: urls.append(request.url))
        yield page
    assert faults == []
    assert [each for each in urls if not each.startswith(url)] == []


@contextmanager
def no_step_vanishes(page):
    page.locator(".recovery").wait_for()
    page.evaluate(RECORD_REMOVED_STEPS)
    yield
    assert page.evaluate("removedSteps") == []


def expect_steps(page, *titles):
    """Each with its mark, as in "Stop the receiver Done"."""
    expect(page.locator(".recovery h5")).to_have_text(list(titles))


def expect_open(page, *names):
    expect(page.locator(".receiver:has(.panel) h3")).to_have_text(list(names))


def copy_command(page, step):
    page.get_by_role("button", name=f"Copy the command for: {step}").click()
    return page.evaluate("navigator.clipboard.readText()")
