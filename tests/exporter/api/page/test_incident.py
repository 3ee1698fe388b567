"""An open row through an incident: its gap, its steps and their commands."""

import re
import shlex

from playwright.sync_api import expect

from exporter.model.commands import Acknowledge, AnnounceMoves, PlanMoves, Resume, Stop
from tests.support.browser import (
    checked_page,
    copy_command,
    expect_open,
    expect_steps,
    no_step_vanishes,
)
from tests.support.monitor import MARKUP, lose, show

BIG = 2**63 - 100
RESEND = (
    "Pause the sender of origin 1",
    "Wait until its round has ended",
    "Have origin 1 send all after revision 7 again",
    "Unpause the sender",
)
STOP, MOVE, RESUME = "Stop the receiver", "Move the group crm to the copies", "Resume the receiver"


def marked(mark, *titles):
    return [f"{title} {mark}" for title in titles]


def expect_chain(page, *links):
    expect(page.locator(".link")).to_have_text(list(links), use_inner_text=True)


def test_a_gap_is_drawn_with_revisions_beyond_2_to_the_53(page, monitor):
    world = monitor.stream()
    response = show(page, monitor)
    assert "default-src 'none'" in response.headers["content-security-policy"]
    expect(page.locator("h1")).to_have_text("No gap is open, and nothing is stuck")

    lose(world, BIG)
    world.commit(1)
    monitor.publish()
    expect(page).to_have_title("crm on orders is missing changesets · tlsync")
    expect_chain(
        page,
        f"{BIG + 5} committed crm is here",
        f"{BIG + 7} last before the gap",
        f"after {BIG + 7} through {BIG + 9} missing",
        f"{BIG + 12} needs {BIG + 9}",
        f"{BIG + 13} newest",
    )


def test_deleted_revisions_are_named_and_a_receiver_that_went_on_stands_past_them(page, monitor):
    world = monitor.stream(checks_order=False)
    world.send_chain([7, 8, 9, 12])
    world.commit(1)
    world.settle()
    world.kafka.delete_records(3)
    show(page, monitor)
    expect(page.locator(".hole")).to_have_text("8, 9 deleted", use_inner_text=True)
    expect(page.locator(".link:has(.here) .revision")).to_have_text("7")

    world.commit(4)
    monitor.publish()
    expect(page.locator(".hole + .link:has(.here) .revision")).to_have_text("12")


def test_a_receiver_with_nothing_stands_at_the_start(page, monitor):
    world = monitor.stream()
    world.send_chain([5, 7, 9])
    world.settle()
    world.kafka.delete_records(2)
    show(page, monitor)
    expect_chain(page, "start nothing before crm is here", "5, 7 deleted", "9 needs 7")


def test_through_a_resend_each_step_stays_and_is_ticked_when_it_is_done(page, monitor, browser):
    world = monitor.stream(receivers=["crm", "erp"])
    lose(world)
    world.commit(2)
    show(page, monitor, "?stream=orders&receiver=crm")
    with no_step_vanishes(page):
        expect_steps(page, f"{STOP} Next", *RESEND, MOVE, RESUME)

        world.execute(Stop("crm", "ann", "because"))
        monitor.publish()
        expect(page.locator(".standing")).to_contain_text("Nothing enforces the stop")
        expect(page.locator("[aria-current]")).to_contain_text("End its process by hand")
        assert "stopped" not in page.locator("body").inner_text().lower()

        world.kafka.groups["crm"].members = 0
        world.send_chain([9, 12], previous=7)  # Not yet all of the copies.
        monitor.publish()
        expect_steps(page, f"{STOP} Done", f"{RESEND[0]} Next", *RESEND[1:], MOVE, RESUME)

        world.send(13, 12)
        monitor.publish()
        move = "Move the group crm to offset 4 of partition 0"
        midway = *marked("Done", STOP, *RESEND), f"{move} Next", RESUME
        expect_steps(page, *midway)
        with checked_page(browser, monitor.url) as colleague:
            colleague.goto(page.url)
            expect_steps(colleague, *midway)

        world.execute(AnnounceMoves("crm", world.execute(PlanMoves("crm")).moves, "ann", "because"))
        world.commit(4)
        monitor.publish()
        moved = re.compile("Move the group crm to .* Done")
        done = *marked("Done", STOP, *RESEND), moved, f"Gap {world.gap().id} is repaired Done"
        expect_steps(page, *done, f"{RESUME} Next")
        expect(page.locator(".chain")).to_have_count(0)
        events = ["Gap repaired", "Offset moved", "Told to stop", "Gap opened", "Gap opened"]
        expect(page.locator(".events strong")).to_have_text(events)

        world.execute(Resume("crm", "ann"))
        world.kafka.groups["crm"].members = 1
        monitor.publish()
        expect_steps(page, *done, f"{RESUME} Done")
        expect(page.locator(".recovery h5").last).to_be_visible()
        expect_open(page, "crm on orders")  # Though erp still has its gap.


def test_after_ack_and_resume_the_row_stays_open_on_the_checkpoint(page, monitor):
    monitor.stream("stock")
    world = monitor.stream(has_checkpoint=True, stop_on_gap=True)
    lose(world)
    world.commit(2)
    world.set_checkpoint(7)
    show(page, monitor)
    with no_step_vanishes(page):
        expect_steps(page, f"{STOP} Next", *RESEND, MOVE, RESUME)

        world.execute(Acknowledge("crm", "ann", "entered by hand"))
        monitor.publish()
        ended = (
            *marked("No longer needed", STOP, *RESEND, MOVE),
            f"Gap {world.gap().id} is acknowledged Done",
        )
        checkpoint = "Set its checkpoint for origin 1 to 9"
        expect_steps(page, *ended, f"{checkpoint} Next", RESUME)

        world.execute(Resume("crm", "ann"))
        monitor.publish()
        expect_steps(page, *ended, f"{checkpoint} Next", f"{RESUME} Done")
        expect(page.locator(".verdict.good")).to_have_count(0)

    page.goto(monitor.url)  # It opens by itself, too.
    with no_step_vanishes(page):
        expect(page.locator("[aria-current] code")).to_contain_text("UPDATE")
        world.set_checkpoint(9)
        monitor.publish()
        expect_steps(page, *ended, *marked("Done", checkpoint, RESUME))
        expect(page.locator(".verdict.good")).to_be_visible()


def test_an_old_incident_is_folded(page, monitor):
    world = monitor.stream(ago=3600, checks_order=False)
    lose(world)
    world.execute(Acknowledge("crm", "ann", "entered by hand"))
    world.commit(4)
    world.wait(3600, every=1800)
    show(page, monitor)
    expect(page.locator(".recovery summary")).to_have_text("What was done in its last incident")
    expect(page.locator(".steps")).to_be_hidden()
    page.locator(".recovery summary").click()
    expect(page.locator(".steps .done")).to_contain_text("is acknowledged")


def test_a_copied_command_has_the_pages_address_and_keeps_its_names(page, monitor):
    name = f"-- {MARKUP}"
    lose(monitor.stream(receivers=[name]))
    show(page, monitor)
    options = "--url", monitor.url.rstrip("/"), "--reason", "repairing a gap"
    assert shlex.split(copy_command(page, STOP)) == [
        "tlsync",
        "stop",
        *options,
        "--",
        "orders",
        name,
    ]
    runbook = page.get_by_role("link", name="Runbook", exact=True)
    assert runbook.evaluate("link => link.href") == f"{monitor.url}docs/runbook.md"


def test_a_prefix_that_a_shell_would_read_is_quoted(browser, monitor):
    lose(monitor.stream())
    monitor.publish()
    url = f"{monitor.url}it's$(here)&/"
    with checked_page(browser, url) as page:
        page.route("**", lambda to: to.continue_(url=to.request.url.replace(url, monitor.url)))
        page.goto(url)
        assert shlex.split(copy_command(page, STOP))[3] == url.rstrip("/")


def test_each_button_has_its_own_name_and_focus_stays_on_a_step_that_is_done(page, monitor):
    world = monitor.stream(receivers=["crm", "erp"])
    lose(world)
    show(page, monitor)
    page.get_by_role("button", name=f"Copy the command for: {STOP}").focus()
    names = page.locator(".command button").evaluate_all("all => all.map((b) => b.ariaLabel)")
    assert len(set(names)) == len(names) == 10

    world.execute(Stop("crm", "ann", "because"))
    world.kafka.groups["crm"].members = 0
    monitor.publish()
    expect(page.locator(".done")).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name=f"Copy command 1 for: {RESEND[0]}")).to_be_focused()
