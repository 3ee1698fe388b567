"""The real `tlsync run`, seen only from outside."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlencode

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.ports import free_port
from tests.support.process import Process
from tests.support.waiting import wait_for
from tests.support.web import request

TLSYNC = Path(sys.executable).with_name("tlsync")
TOKEN = "token-for-tests"


def tlsync(*arguments):
    return subprocess.run([TLSYNC, *arguments], capture_output=True, text=True, timeout=60)


class Sidecar(Process):
    """Takes a configuration or flags, and adds where to listen and where to keep the state."""

    def __init__(self, folder, config=None, *, flags=(), env=None):
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self.state = folder / "tlsync.db"
        self.config_file = folder / "tlsync.yml"
        own_flags = ["--listen", self.address, "--state", self.state]
        super().__init__(
            folder,
            [TLSYNC, "run", *(["--config", self.config_file] if config else own_flags), *flags],
            env=os.environ | {"TLSYNC_TOKEN": TOKEN} | (env or {}),
        )
        if config:
            self.configure(config)

    def configure(self, config):
        """A key that is None gets the sidecar's own default."""
        own = {"listen": self.address, "state": str(self.state), "poll_interval": "200ms"}
        given = {key: value for key, value in (own | config).items() if value is not None}
        self.config_file.write_text(yaml.safe_dump(given))

    def is_ready(self):
        return self.get("/livez").code == 200

    def get(self, path):
        return request(self.url + path)

    def post(self, path, body, *, token=TOKEN):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return request(self.url + path, body=body, headers=headers)

    def health(self, **narrowing):
        response = self.get(f"/health?{urlencode(narrowing)}")
        health = response.json()
        assert response.code == (503 if health["status"] == "fail" else 200)
        return health

    def events(self, **fields):
        """The lines of its log that have these fields. Every line must be JSON."""
        lines = map(json.loads, self.log.splitlines())
        return [line for line in lines if fields.items() <= line.items()]

    def wait_for_health(self, status, saying, **narrowing):
        """Return the output of the check that has this status and says this."""
        __tracebackhide__ = True

        def output():
            checks = [c for own in self.health(**narrowing)["checks"].values() for c in own]
            found = [c["output"] for c in checks if c["status"] == status and saying in c["output"]]
            assert found, checks
            return found[0]

        return wait_for(output)

    def everything_shown(self):
        pages = ("/health", "/metrics", "/api/v1/status")
        return self.log + "".join(self.get(page).text for page in pages)

    def gaps(self):
        return self.get("/api/v1/gaps").json()["gaps"]

    def status(self):
        return self.get("/api/v1/status").json()

    def stream(self):
        """The status of the only stream."""
        (stream,) = self.status()["streams"]
        return stream

    def receiver(self, name):
        (receiver,) = [each for each in self.stream()["receivers"] if each["name"] == name]
        return receiver

    def samples(self, name, **labels):
        """The series of `tlsync_NAME` that have these labels."""
        wanted = {label: str(value) for label, value in labels.items()}
        # Parsing the whole page at each look would take more time than the sidecar has.
        lines = re.findall(f"(?m)^tlsync_{name}.*\n", self.get("/metrics").text)
        return [
            sample
            for family in text_string_to_metric_families("".join(lines))
            for sample in family.samples
            if sample.name == f"tlsync_{name}" and wanted.items() <= sample.labels.items()
        ]

    def metric(self, name, **labels):
        """Their sum, or None where there are none."""
        samples = self.samples(name, **labels)
        return sum(sample.value for sample in samples) if samples else None

    def wait_for_metric(self, name, value, **labels):
        __tracebackhide__ = True
        wait_for(lambda: self.metric(name, **labels), equals=value)

    def wait_for_state(self, receiver, state):
        __tracebackhide__ = True
        wait_for(lambda: self.receiver(receiver)["state"], equals=state)

    def wait_for_only_gap(self, **fields):
        """Wait until there is one gap, with these fields, and no second one follows."""
        __tracebackhide__ = True

        def only_gap():
            gaps = self.gaps()
            assert [{name: gap[name] for name in fields} for gap in gaps] == [fields], gaps
            return gaps[0]

        wait_for(only_gap)
        self.settle()
        return only_gap()

    def settle(self, seconds=0):
        """Wait until whole polls have run since `seconds` from now: proof that it has looked."""
        __tracebackhide__ = True
        polled = time.time() + seconds
        # The first poll to end may have begun earlier, and a verdict may take a second look.
        for _ in range(3):
            polled = wait_for(lambda since=polled: self._poll_after(since))

    def _poll_after(self, moment):
        polls = [sample.value for sample in self.samples("last_poll_timestamp_seconds")]
        assert polls and min(polls) > moment, f"No poll since {moment}: {polls}"
        return max(polls)
