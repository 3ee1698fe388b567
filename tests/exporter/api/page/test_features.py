"""What the features add: risks, data streams, merges, vaults and repairs."""

import datetime
import shlex
import time
from unittest.mock import Mock

from msgspec.structs import replace
from playwright.sync_api import expect

from exporter.api.bodies import Step
from exporter.features.datastreams.state import POSITION, SOCKET
from exporter.features.doctor import feature as doctor
from exporter.features.doctor.views import CheckReport, CheckResult, Retention, Verdict
from exporter.features.merges import days
from exporter.features.merges.clues import Clue, ClueKind
from exporter.features.merges.commands import ReportRun
from exporter.features.merges.runs import JobSettings, MergeRun, RunStatus
from exporter.features.merges.views import DayCause
from exporter.features.repair.settings import RepairSettings
from exporter.features.repair.state import ReadRepair, SaveRepair
from exporter.features.vault.keeper import RecordVault
from exporter.features.vault.settings import VaultSettings
from exporter.features.vault.views import VaultView
from exporter.features.watermarks.feature import WatermarkSettings
from exporter.features.watermarks.loads import LoadSettings
from tests.support.data_stream_ledger import DataStreamLedger
from tests.support.monitor import MARKUP, lose, show


def test_a_reason_that_streams_or_checks_share_is_one_line_with_its_command(
    page, monitor, monkeypatch
):
    results = [
        CheckResult("auto_creation", Verdict.RISK, MARKUP, "Turn it off.", (MARKUP,)),
        *(CheckResult(check, Verdict.UNCHECKED, "Hidden.") for check in ("rights", "replicas")),
        CheckResult("sender", Verdict.UNCHECKED, "Not configured."),
    ]
    for name, kept in (("orders", 1000), ("stock", 9000)):
        world = monitor.stream(name, ago=600)
        report = CheckReport(0, results, Retention(kept, None))
        monkeypatch.setattr(doctor, "run_checks", Mock(return_value=report))
        world.execute(doctor.RunChecks(Mock(topics={"DATA_CHANGE": None}), {}, 0, sender=None))
        world.send(7, -1)
        world.wait(600)
    show(page, monitor)

    risks = page.locator(".risks")
    expect(risks.locator(".badge:visible")).to_have_text(["Expiring", "Risk"])
    expect(risks).to_contain_text("crm on orders: Kafka may delete its oldest queued record in 7")
    expect(risks).to_contain_text(f"orders, stock: {MARKUP}")
    risks.get_by_text("Not checked (3)").click()
    reasons = ["orders, stock: Hidden. rights, replicas", "orders, stock: Not configured. sender"]
    expect(risks.locator("li:has(.unknown) p")).to_have_text(reasons)
    risks.get_by_text("How to fix it").click()
    expect(risks.locator(".command code")).to_have_text(MARKUP)


def test_a_data_stream_shows_its_socket_and_positions_as_hashes(page, monitor):
    stream = monitor.worlds["sales"] = DataStreamLedger(now=time.time())
    stream.receive(1, 2)
    stream.settle(at=1)
    monitor.publish()
    view = stream.view()
    page.goto(monitor.url)
    expect(page.locator(".datastreams li")).to_contain_text(SOCKET.of(view).position)
    expect(page.locator(".facts")).to_contain_text(POSITION.of(view.receivers[0]).position)
    expect(page.locator(".facts")).not_to_contain_text("Group")


def test_a_data_stream_is_shown_without_its_socket_section(page, monitor):
    stream = monitor.worlds["sales"] = DataStreamLedger(now=time.time())
    stream.receive(1, 2)
    view = SOCKET.added_to(stream.view(), SOCKET.default)
    receivers = [POSITION.added_to(each, POSITION.default) for each in view.receivers]
    show(page, monitor, streams=[replace(view, receivers=receivers)])

    expect(page.locator(".streams h3")).to_contain_text("sales")
    expect(page.locator(".facts")).to_be_visible()
    expect(page.locator(".datastreams")).to_have_count(0)


def test_a_blocked_merge_shows_its_root_cause_and_names_stay_text(page, monitor):
    world, settings = monitor.stream(), JobSettings(MARKUP, "crm", datetime.UTC, datetime.time(6))
    world.features["watermarks"] = WatermarkSettings(loads={"crm": LoadSettings((MARKUP,))})
    world.features["merges"] = {MARKUP: settings}
    world.restart()
    day = days.today(datetime.UTC, world.now) - 5 * days.DAY
    failed = MergeRun(RunStatus.FAILED, world.now, Clue(ClueKind.FLOW_CONTROL))
    world.execute(ReportRun(MARKUP, str(day), failed))
    show(page, monitor)
    expect(page.locator("h1")).to_have_text(f"{MARKUP} on orders is not merged")
    restart = f"tlsync job restart --url {monitor.url.rstrip('/')} {shlex.quote(MARKUP)} --from"
    expect(page.locator(".merges")).to_contain_text(restart)
    expect(page.locator(".merges .badge")).to_have_text("Blocked")
    expect(page.locator(".merges li")).to_contain_text(
        f"Begin with {day}. Lower the node's concurrency"
    )


def test_a_vault_and_a_repair_that_needs_a_person(page, monitor):
    world = monitor.stream()
    vault = VaultSettings(None, max_bytes=10 << 30, keep=0)
    world.features |= {"vault": vault, "repair": RepairSettings(can_repair=True, automatic=True)}
    world.restart()
    world.execute(RecordVault(VaultView(vault.max_bytes, False, 1_200, 3 << 20, 7, "It is full.")))
    lose(world)
    world.settle()
    run = replace(world.execute(ReadRepair()), steps=[Step("Wait", MARKUP)], needs_person=True)
    world.execute(SaveRepair(run))
    show(page, monitor)
    expect(page.locator(".vaults .badge")).to_have_text("Not covering")
    expect(page.locator(".vaults .row").last).to_contain_text("10\u00a0GiB")
    expect(page.locator(".repair .badge")).to_have_text("Needs you")
    expect(page.locator(".repair .steps p")).to_have_text(MARKUP)


def test_a_merge_in_each_state_has_its_word_and_the_worst_is_first(page, monitor):
    def stream_with_jobs(name, loads=None):
        world = monitor.stream(name, ago=7200, checks_order=False)
        world.features["watermarks"] = WatermarkSettings(loads=loads or {})
        world.features["merges"] = {}
        return world

    def add_job(world, cause, *runs, first=-1, **settings):
        """`runs` are those of the last days. The job begins `first` days from today."""
        today = days.today(zone, world.now)
        world.features["merges"] = world.features["merges"] | {
            cause: JobSettings(
                cause, "crm", zone, datetime.time(23), since=today + first * days.DAY, **settings
            )
        }
        world.restart()
        for back, status in enumerate(reversed(runs), 1):
            world.execute(
                ReportRun(cause, str(today - back * days.DAY), MergeRun(status, world.now))
            )

    hours_to_noon = 12 - datetime.datetime.now(datetime.UTC).hour  # No day ends during the test.
    zone = datetime.timezone(datetime.timedelta(hours=hours_to_noon))
    whole, idle, broken = map(stream_with_jobs, ("whole", "idle", "broken"))
    loading = stream_with_jobs("loading", {"crm": LoadSettings(("orders",))})
    add_job(whole, "slow", RunStatus.RUNNING)
    add_job(whole, "running", RunStatus.RUNNING, slow_after=86400)
    add_job(whole, "failed", RunStatus.FAILED)
    add_job(whole, "blocked", RunStatus.FAILED, RunStatus.WAITING, first=-2)
    add_job(whole, "dry_run", RunStatus.DRY_RUN)
    add_job(whole, "done", RunStatus.SUCCEEDED)
    add_job(whole, "untracked", first=0)
    add_job(whole, "unknown", call_budget=100)
    add_job(whole, "ready")
    add_job(idle, "waiting_for_stream")
    add_job(broken, "gap")
    add_job(loading, "waiting_for_full_load")
    lose(broken)
    whole.send(1, -1, committed_at=whole.now, source_ms=round(whole.now * 1000), is_change=True)
    whole.commit(1)
    whole.wait(7200, every=3600)
    show(page, monitor)

    words = {
        "failed": "Failed",
        "blocked": "Blocked",
        "gap": "Gap",
        "dry_run": "Dry run",
        "slow": "Slow",
        "unknown": "Unknown",
        "waiting_for_full_load": "Waiting",
        "waiting_for_stream": "Waiting",
        "ready": "Not run",
        "running": "Running",
        "untracked": "Not begun",
        "done": "Merged",
    }
    assert set(words) == set(DayCause)
    expect(page.locator(".merges .badge")).to_have_text(list(words.values()))
    expect(page.locator(".merges h3")).to_contain_text(list(words))
    expect(page.locator(".merges li:has(.late) h3")).to_have_text("blocked has missed a deadline")
    expect(page.locator(".merges li:has(.good)")).to_contain_text(["running for", "is merged."])
    expect(page.locator(".merges li:has(.bad, .warn)")).to_contain_text(["What to do"] * 8)
