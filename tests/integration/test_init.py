"""The commands that `init --config` prints, run on the files that it wrote, with nothing edited."""

import os
import shlex
import subprocess
from urllib.parse import urlencode

import bcrypt
import yaml

from tests.support.certificates import Authority
from tests.support.control import Connect
from tests.support.ports import free_port
from tests.support.process import Process, run
from tests.support.sidecar import TLSYNC
from tests.support.states import InPostgres
from tests.support.waiting import wait_for
from tests.support.web import request

ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("TLSYNC_")}
ENVIRONMENT["PATH"] = f"{TLSYNC.parent}{os.pathsep}{os.environ['PATH']}"


def free_address():
    return f"127.0.0.1:{free_port()}"


class Installation:
    """A sidecar with no token and no stop_on_gap, so only Alertmanager can stop a receiver."""

    def __init__(self, cleanup, folder, groups, settings, flags=()):
        self.folder, self.prometheus = folder, free_address()
        self.brakes = {group.receiver: cleanup.enter_context(Connect()) for group in groups}
        receivers = [
            {"name": g.receiver, "group": g.name, "brakes": [self.brakes[g.receiver].brake]}
            for g in groups
        ]
        topic = groups[0].topic
        stream = {"name": "orders", "topic": topic.name, "receivers": receivers}
        config = {"kafka": topic.kafka.client_config(), "streams": [stream], **settings}
        folder.mkdir()
        (folder / "tlsync.yml").write_text(yaml.safe_dump(config))

        init = ["tlsync", "init", "my monitoring", "--config=tlsync.yml", *flags]
        init += [f"--prometheus={self.prometheus}", f"--alertmanager={free_address()}"]
        *_, resume, _, commands = run(*init, cwd=folder, env=ENVIRONMENT).split("\n\n")
        self._resume = resume.replace("STREAM RECEIVER", "orders crm")
        for command in commands.splitlines():
            cleanup.enter_context(Process(folder, shlex.split(command), env=ENVIRONMENT))

    def query(self, expression):
        url = f"http://{self.prometheus}/api/v1/query?{urlencode({'query': expression})}"
        response = request(url)
        assert response.code == 200, response.text
        return [each["metric"] for each in response.json()["data"]["result"]]

    def wait_until_scraped(self, processes):
        wait_for(lambda: len(self.query("up == 1")), equals=processes, ignoring=[OSError])
        wait_for(lambda: self.query('tlsync_queue_depth{receiver="crm"} == 3'))

    def resume(self, *flags):
        command = [*shlex.split(self._resume), "--force", "--reason=test", *flags]
        return subprocess.run(
            command, cwd=self.folder, env=ENVIRONMENT, capture_output=True, text=True, timeout=60
        )


def secured(folder):
    """A web configuration that asks for a certificate and a password, and init's flags for it."""
    authority = Authority(folder / "ca")
    certificate, key = map(str, authority.issue("sidecar"))
    tls = {"cert_file": certificate, "key_file": key, "client_ca_file": str(authority.certificate)}
    web = {
        "tls_server_config": tls | {"client_auth_type": "RequireAndVerifyClientCert"},
        "basic_auth_users": {"prometheus": bcrypt.hashpw(b"secret", bcrypt.gensalt(4)).decode()},
    }
    (folder / "web.yml").write_text(yaml.safe_dump(web))
    (folder / "password").write_text("secret\n")
    certificate, key = authority.issue("client")
    flags = [
        f"--ca-file={authority.certificate}",
        f"--cert-file={certificate}",
        f"--key-file={key}",
    ]
    return str(folder / "web.yml"), [*flags, "--user=prometheus", "--password-file=../password"]


def test_a_gap_stops_its_receiver_alone_and_the_operator_resumes_it(
    topic, crm, postgres, cleanup, tmp_path
):
    topic.send_chain([3, 7, 8])
    healthy = topic.group("warehouse")
    healthy.commit(3)
    groups = [crm, healthy]
    web_config, flags = secured(tmp_path)
    replicated = {"web_config": web_config, "state": InPostgres(postgres).url}
    flags += [f"--address={free_address()}", f"--address={free_address()}"]
    # Both at once, since most of the time goes in waiting for Prometheus's intervals.
    lone = Installation(cleanup, tmp_path / "lone", groups, {"listen": free_address()})
    replicas = Installation(cleanup, tmp_path / "replicas", groups, replicated, flags)
    lone.wait_until_scraped(processes=1)
    replicas.wait_until_scraped(processes=2)
    assert lone.brakes["crm"].paths() == replicas.brakes["crm"].paths() == []

    topic.delete_records(before=2)

    for each in (lone, replicas):
        wait_for(each.brakes["crm"].paths, equals=["/stop"], timeout=120)
        refused = each.resume("--token-file=my monitoring/tokens/alertmanager")
        assert "alertmanager may not operate" in refused.stderr
        assert "crm is resumed" in each.resume().stdout
        wait_for(each.brakes["crm"].paths, equals=["/stop", "/resume"])
        assert [alert["receiver"] for alert in each.query('ALERTS{action!=""}')] == ["crm"]
        assert each.brakes["warehouse"].paths() == []
