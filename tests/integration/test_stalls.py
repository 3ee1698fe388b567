"""Nothing outside the process can make it hang, or act after its end."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.support.ports import free_port
from tests.support.sidecar import Sidecar
from tests.support.waiting import wait_for

CRM = "/api/v1/streams/orders/receivers/crm"

# Each signal interrupts the handler of the one before, or a thread that holds the event's lock.
MANY_SIGNALS = """
import os, signal
from exporter.cli_support.signals import stop_event
stopping = stop_event()
with stopping._cond:
    for number in (signal.SIGTERM, signal.SIGINT) * 100:
        os.kill(os.getpid(), number)
stopping.wait()
"""

TEN_MEGABYTES_OF_LOG = """
import logging
from exporter import logs
logs.configure()
for _ in range(1_000):
    logging.error("x" * 10_000)
print(logs.dropped_lines())
"""


def without_kafka(**receiver):
    return {
        "kafka": {"bootstrap.servers": f"127.0.0.1:{free_port()}"},
        "streams": [{"name": "orders", "receivers": [{"name": "crm", **receiver}]}],
    }


class SidecarWithUnreadLog(Sidecar):
    def launch(self):
        self._child = subprocess.Popen(self.command, stderr=subprocess.PIPE, **self._popen_options)

    def close_log(self):
        self._child.stderr.close()

    def close(self):
        super().close()
        self.close_log()


def test_a_log_that_no_one_reads_delays_neither_commands_nor_the_exit(start):
    sidecar = start(SidecarWithUnreadLog, without_kafka())
    for action in ("stop", "resume") * 40:  # A pipe holds 64 KiB.
        assert sidecar.post(f"{CRM}/{action}", {"reason": "x" * 1_000}).code == 200

    assert sidecar.stop() == 0


def test_lines_for_a_closed_pipe_are_counted(start):
    sidecar = start(SidecarWithUnreadLog, without_kafka())
    sidecar.close_log()
    assert sidecar.post(f"{CRM}/stop", {}).code == 200

    wait_for(lambda: sidecar.metric("log_lines_dropped_total"))


def test_lines_beyond_the_buffer_are_dropped_and_counted():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", TEN_MEGABYTES_OF_LOG], **pipes) as process:
        assert process.wait(timeout=60) == 0
        assert 500 < int(process.stdout.read()) < 600


def test_signals_close_together_do_not_deadlock():
    subprocess.run([sys.executable, "-c", MANY_SIGNALS], check=True, timeout=60)


def is_running(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "zombie" not in status.read_text()


def test_a_slow_stop_command_ends_with_the_sidecar(start, tmp_path):
    pid_file = tmp_path / "pid"
    slow = ["sh", "-c", 'sleep 600 & echo $! > "$0"; wait', str(pid_file)]
    brake = {"command": {"stop": slow, "resume": ["true"], "timeout": "10m"}}
    sidecar = start(Sidecar, without_kafka(brakes=[brake]))
    assert sidecar.post(f"{CRM}/stop", {}).code == 200
    pid = wait_for(lambda: int(pid_file.read_text()), ignoring=[OSError, ValueError])
    assert is_running(pid)

    sidecar.kill()
    wait_for(lambda: is_running(pid), equals=False, ignoring=[OSError])


def test_what_a_resume_command_starts_outlives_the_sidecar(start, tmp_path):
    pid_file = tmp_path / "pid"
    starting = ["sh", "-c", 'sleep 600 & echo $! > "$0"', str(pid_file)]
    brake = {"command": {"stop": ["true"], "resume": starting}}
    sidecar = start(Sidecar, without_kafka(brakes=[brake]))
    sidecar.post(f"{CRM}/stop", {})
    sidecar.wait_for_metric("stop_enforced", 1)
    sidecar.post(f"{CRM}/resume", {})
    wait_for(lambda: sidecar.receiver("crm")["brakes"], equals={})
    pid = int(pid_file.read_text())

    assert sidecar.stop() == 0
    assert is_running(pid)
    os.kill(pid, signal.SIGKILL)
