import os
import re
import signal
import socket
import subprocess
from threading import Event

import pytest

from exporter.config.values import Address
from exporter.demo.scenario import DemoError, Scenario, start_stack
from tests.support.process import Process
from tests.support.sidecar import TLSYNC
from tests.support.waiting import wait_for
from tests.support.web import request

HEALING = ["FLOWING", "DOWN", "DELETED", "HEALED", "EQUAL"]
RESENDING = ["FLOWING", "LOST", "GAP", "STOPPED", "RESENT", "RESUMED", "EQUAL"]
CHECKS = ["replication", "partitions", "versions"]  # The embedded broker shows no settings.


def first_stream(url):
    return request(f"{url}/api/v1/status").json()["streams"][0]


def checks_made(url):
    results = first_stream(url)["checkup"]["results"]
    return {each["check"]: each["verdict"] for each in results if each["verdict"] != "not_checked"}


def test_it_loses_and_repairs_until_ctrl_c_and_leaves_nothing(start, tmp_path):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    command = [TLSYNC, "demo", "--listen", "127.0.0.1:0", "--pace", "200"]
    demo = start(Process, command, env=os.environ | {"TMPDIR": str(temporary)})
    demo.stop_signal = signal.SIGINT

    wait_for(lambda: demo.log.count(" EQUAL ") >= 3 or not demo.running, timeout=120)

    assert re.findall(r"(?m)^[\d:]{8}  (\w+)", demo.log)[:17] == HEALING + RESENDING + HEALING
    url = re.search(r"Monitor page +(\S+)/", demo.log)[1]
    gaps = sorted(request(f"{url}/api/v1/gaps").json()["gaps"], key=lambda gap: gap["opened_at"])
    assert [(gap["cause"], gap["state"]) for gap in gaps[:2]] == [
        ("deleted", "repaired"),
        ("missing", "repaired"),
    ]
    assert re.search(rf"commits revisions \d+ and {gaps[1]['through']},", demo.log)
    # The demo goes on, so its latest incident may be open, which is exit status 1.
    report = subprocess.run([TLSYNC, "report", "--url", url], capture_output=True, text=True)
    healed, resent = report.stdout.split("\n## ")[1:3]
    assert re.search(r"(?s)repaired\n.*`deleted`.*copies written.*repair finished", healed)
    assert re.search(rf"(?s)through {gaps[1]['through']} .*told to stop.*resumed", resent)
    assert 'table="OrderLine"' in request(f"{url}/metrics").text
    wait_for(lambda: first_stream(url)["receivers"][0]["completeness"]["watermark"])
    wait_for(lambda: checks_made(url), equals=dict.fromkeys(CHECKS, "sound"))
    assert list(temporary.iterdir())
    assert demo.stop() == 0
    assert not list(temporary.iterdir())
    assert [path.name for path in demo.folder.iterdir()] == ["output.log"]


def run_scenario(until, prepare):
    """Runs the scenario in this process."""
    stopping = Event()
    with start_stack(Address("127.0.0.1", 0)) as stack:
        prepare(stack)
        Scenario(stack, lambda stage, _: stage == until and stopping.set(), 200, stopping).run()


def test_a_copy_that_differs_is_noticed():
    with pytest.raises(DemoError, match="the copy differs"):
        run_scenario("equal", lambda stack: stack.sender.shop.rows.update({("Unsent", 1): {}}))


def test_an_address_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        env = os.environ | {"TMPDIR": str(tmp_path)}
        command = [TLSYNC, "demo", "--listen", address]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=env)
    assert done.returncode == 2
    assert f"cannot listen on {address}" in done.stderr
    assert not list(tmp_path.iterdir())
