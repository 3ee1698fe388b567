"""A person at a terminal, and the things that brakes act on."""

import os
import subprocess

from tests.support.local_server import Handler, LocalServer
from tests.support.sidecar import TLSYNC, TOKEN


def run_command(sidecar, *arguments, status=0, typed="", token=TOKEN):
    """Run a command against the sidecar, and return all that it printed."""
    env = os.environ | {"TLSYNC_TOKEN": token, "TLSYNC_URL": sidecar.url, "COLUMNS": "200"}
    done = subprocess.run(
        [TLSYNC, *map(str, arguments)],
        env=env,
        input=typed,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def freezing(process):
    """A command brake for a process that the test has started."""
    signal = ["sh", "-c", 'kill -s "$0" "$1"']
    pid = str(process.pid)
    return {"command": {"stop": [*signal, "STOP", pid], "resume": [*signal, "CONT", pid]}}


class Connect(LocalServer):
    """Answers as Kafka Connect's pause and resume do, and calls `actions[path]` if there is one."""

    def __init__(self, actions=None):
        super().__init__(_Handler)
        self.actions, self.requests, self.status = actions or {}, [], 202
        self.brake = {
            "http": {verb: f"{self.url}/{verb}" for verb in ("stop", "resume")} | {"timeout": "1m"}
        }

    def paths(self):
        return [path for _, path, _, _ in self.requests]


class _Handler(Handler):
    def do_PUT(self):
        body = self.read_body()
        self.server.requests.append((self.command, self.path, self.headers, body))
        self.server.actions.get(self.path, lambda: None)()
        self.answer(self.server.status, headers={"Location": "/login"})

    def do_POST(self):
        self.do_PUT()
