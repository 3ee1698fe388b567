"""The daily merges on the monitor page."""

from datetime import UTC, time

from msgspec.structs import replace
from playwright.sync_api import expect

from exporter.ledger.completeness.settings import CompletenessSettings, JobSettings, LoadSettings
from exporter.ledger.merges import days
from exporter.ledger.merges.clues import Clue, Kind
from exporter.ledger.merges.runs import Run, Status
from tests.exporter.web.test_page import MARKUP, context, monitor, page, show  # noqa: F401


def test_a_blocked_merge_shows_its_root_cause_and_names_stay_text(page, monitor):  # noqa: F811
    world, settings = monitor.stream(), JobSettings(MARKUP, "crm", UTC, time(6))
    completeness = CompletenessSettings(
        loads={"crm": LoadSettings((MARKUP,))}, jobs={MARKUP: settings}
    )
    world.settings = replace(world.settings, completeness=completeness)
    world.restart()
    day = days.today(UTC, world.now) - 5 * days.DAY
    failed = Run(Status.FAILED, world.now, Clue(Kind.FLOW_CONTROL))
    world.ledger.state.completeness.jobs[MARKUP].note(settings, day, failed, world.now)
    show(page, monitor)
    expect(page.locator("h1")).to_have_text(f"{MARKUP} is not merged")
    expect(page.locator(".merges .badge")).to_have_text("Blocked")
    expect(page.locator(".merges li")).to_contain_text(
        f"Begin with {day}. Lower the node's concurrency"
    )
