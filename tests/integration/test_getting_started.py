"""docs/getting-started.md, pasted block by block into one shell."""

import os
import re
import shlex
import signal
import subprocess
from functools import partial

import pytest

from tests.support import ROOT
from tests.support.java import java_command
from tests.support.ports import free_port
from tests.support.sidecar import TLSYNC
from tests.support.waiting import wait_for

KAFKA_TOOLS = {
    "kafka-topics.sh": "org.apache.kafka.tools.TopicCommand",
    "kafka-delete-records.sh": "org.apache.kafka.tools.DeleteRecordsCommand",
}
# These only ask the sidecar, so the page has the reader repeat them.
QUERIES = ("curl ", "tlsync vault status")
IDS_AND_TIMES = r"\b[0-9a-f]{8,16}\b|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
# librdkafka's log, and the steps of a repair that were still running when it was asked.
PASSING_LINES = ("%", "[....]")


@pytest.fixture
def paste(tmp_path):
    """Runs text in one lasting shell, and returns its exit status and output."""
    env = os.environ | {"PATH": f"{TLSYNC.parent}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(
        ["bash"], cwd=tmp_path, env=env, text=True, start_new_session=True, **pipes
    ) as shell:

        def paste(text):
            print(f"{{ {text}\n}} < /dev/null; echo exit-status $?", file=shell.stdin, flush=True)
            output = ""
            for line in shell.stdout:
                if line.startswith("exit-status "):
                    return int(line.split()[1]), output
                output += line
            raise AssertionError(f"The shell has ended: {output}")

        yield paste
        os.killpg(shell.pid, signal.SIGKILL)


def comparable(output):
    lines = re.sub(IDS_AND_TIMES, "*", output).splitlines()
    return "\n".join(line for line in lines if not line.startswith(PASSING_LINES))


def test_every_command_runs_and_prints_what_the_page_shows(kafka, paste):
    page = (ROOT / "docs/getting-started.md").read_text()
    page = page.replace("localhost:9092", kafka.bootstrap).replace(":19638", f":{free_port()}")
    (_, install), *blocks = re.findall(r"```(sh|console)\n(.*?)```", page, re.DOTALL)
    assert "pip install" in install  # The tests' own installation stands in for it.
    for name, main_class in KAFKA_TOOLS.items():
        paste(f'{name}() {{ {shlex.join(java_command(main_class))} "$@"; }}')

    def assert_prints(command, shown):
        """Three dots in `shown` stand for any text."""
        pattern = ".*".join(map(re.escape, comparable(shown).split("...")))
        output = comparable(paste(command)[1])
        assert re.fullmatch(pattern, output), f"{command} printed:\n{output}"
        return True

    for language, block in blocks:
        if language == "sh":
            status, output = paste(block)
            assert status == 0, output
            continue
        for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", block):
            if command.startswith(QUERIES):
                wait_for(partial(assert_prints, command, shown))
            else:
                assert_prints(command, shown)
    wait_for(lambda: "tlsync-try" not in kafka.topics())
