"""The monitor page in Chromium, on a real sidecar."""

import os
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    checked_page,
    copy_command,
    expect_open,
    expect_steps,
    no_step_vanishes,
)
from tests.support.data_streams import ROW, DataStreams, pos
from tests.support.sidecar import TLSYNC, TOKEN, Sidecar
from tests.support.vault import VAULT, wait_for_gaps, wait_until_held


@pytest.fixture
def visit(browser, cleanup):
    def visit(sidecar, query):
        page = cleanup.enter_context(checked_page(browser, sidecar.url))
        page.goto(f"{sidecar.url}/{query}")
        return page

    return visit


def test_the_copied_command_repairs_from_the_vault_and_each_step_stays(topic, crm, watch, visit):
    sidecar = watch(crm, stream_settings={"vault": VAULT})
    topic.send_chain([3, 7, 8])
    wait_until_held(sidecar, topic)
    topic.delete_records(before=2)
    wait_for_gaps(sidecar)
    page = visit(sidecar, "?stream=orders&receiver=crm")
    stop, copies, resume = "Stop the receiver", "Get copies of what was lost", "Resume the receiver"
    with no_step_vanishes(page):
        expect_steps(
            page, f"{stop} Next", copies, f"Move the group {crm.name} to the copies", resume
        )

        env = os.environ | {"PATH": f"{TLSYNC.parent}:{os.defpath}", "TLSYNC_TOKEN": TOKEN}
        pasted = copy_command(page, copies)
        subprocess.run(pasted, shell=True, input=b"y\n", env=env, check=True, timeout=120)
        expect(page.locator(".repair .badge")).to_have_text("Repaired")
        done = [copies, "Move the group", "is repaired", resume]
        expect(page.locator(".recovery .done h5")).to_contain_text(done)
        expect(page.locator(".recovery [aria-current]")).to_have_count(0)
    assert crm.committed() == 3


def test_a_live_data_stream_through_a_backlog_and_a_lost_connection(
    start, cleanup, visit, tmp_path
):
    service, file = cleanup.enter_context(DataStreams(password=None)), tmp_path / "position"
    service.commit(1)
    file.write_text(pos(1))
    stream = {
        "name": "sales",
        "url": f"{service.url}?begin=earliest",
        "socket": {"rest_interval": "200ms", "longest_back_off": "100ms"},
        "receivers": [{"name": name, "position": {"file": str(file)}} for name in ("crm", "erp")],
    }
    sidecar = start(Sidecar, {"streams": [stream]})
    page = visit(sidecar, "?stream=sales&receiver=erp")
    socket, queue = page.locator(".datastreams li"), page.locator(".receiver .cell:nth-child(4)")
    expect_open(page, "erp on sales")
    expect(socket.locator(".badge")).to_have_text("Open")
    expect(socket).to_contain_text("Service running")

    service.commit(2, 3)
    expect(queue).to_have_text(["Queue 2"] * 2)
    service.refusal = 503
    service.drop()
    expect(socket.locator(".badge")).to_have_text("Down")
    expect(page.locator(".notices")).to_contain_text("HTTP 503")

    service.refusal = None
    file.write_text(pos(3))
    expect(socket).to_contain_text("Reconnects 1")
    expect(queue).to_have_text(["Queue 0"] * 2)
    expect(page.locator(".facts")).to_contain_text(sidecar.stream()["socket"]["position"])
    assert not any(secret in page.content() for secret in (ROW, "p0s"))
