import sys
from base64 import b64encode
from pathlib import Path

import pytest

from exporter.brakes import BRAKES, Target
from exporter.brakes.base import BrakeError
from exporter.config import BrakeConfig, ConfigError, validate
from exporter.config.document import Document
from tests.support.control import Connect
from tests.support.ports import free_port
from tests.support.waiting import wait_for

SCRAM = {
    "security.protocol": "sasl_plaintext",
    "sasl.mechanism": "SCRAM-SHA-512",
    "sasl.username": "monitor",
    "sasl.password": "secret",
}


def brake(kind, kafka=None, /, **keys):
    config = validate(Document("test", {kind: keys}), BrakeConfig)
    return BRAKES[kind](getattr(config, kind), Target("orders", kafka or {}))


def python(code, *arguments):
    return [sys.executable, "-c", code, *map(str, arguments)]


def test_a_command_gets_its_arguments_as_they_are_and_not_the_token(tmp_path, monkeypatch):
    monkeypatch.setenv("TLSYNC_TOKEN", "secret")
    code = (
        "import os, sys; open(sys.argv[1], 'w').write(sys.argv[2] + os.getenv('TLSYNC_TOKEN', ''))"
    )
    stop = python(code, tmp_path / "seen", "$HOME; *")
    brake("command", stop=stop, resume=["true"]).engage()
    assert (tmp_path / "seen").read_text() == "$HOME; *"


def test_a_failed_command_gives_its_status_and_not_its_output(capfd):
    failing = brake("command", stop=python("print('secret'); exit(3)"), resume=["true"])
    with pytest.raises(BrakeError, match="exited with status 3") as error:
        failing.engage()
    assert "secret" not in str(error.value) + "".join(capfd.readouterr())


def test_a_command_that_hangs_is_ended_with_its_children(tmp_path):
    pid_file = tmp_path / "pid"
    hanging = ["sh", "-c", 'sleep 600 & echo $! > "$0"; wait', str(pid_file)]
    with pytest.raises(BrakeError, match="did not end within 2s"):
        brake("command", stop=hanging, resume=["true"], timeout="2s").engage()
    status = Path(f"/proc/{pid_file.read_text().strip()}/status")
    wait_for(lambda: not status.exists() or "zombie" in status.read_text(), ignoring=[OSError])


def test_a_missing_program_is_known_before_it_is_needed():
    with pytest.raises(BrakeError, match="no-such-program is not found"):
        brake("command", stop=["true"], resume=["no-such-program"]).check()


def test_a_request_carries_its_method_login_headers_and_body():
    with Connect() as server:
        stop = {"url": f"http://me:p%40ss@{server.address}/a?b=c", "method": "post", "body": "é"}
        http = brake("http", stop=stop, resume=f"http://{server.address}", headers={"X-A": "b"})
        http.engage()
        http.release()
    (method, path, headers, body), resume = server.requests
    assert (method, path, headers["X-A"], body) == ("POST", "/a?b=c", "b", "é".encode())
    assert headers["Authorization"] == f"Basic {b64encode(b'me:p@ss').decode()}"
    assert resume[:2] == ("PUT", "/")


@pytest.mark.parametrize("status", [302, 401, 500])
def test_only_success_is_a_stop(status):
    with Connect() as server, pytest.raises(BrakeError, match=f"status {status}"):
        server.status = status
        brake("http", **server.brake["http"]).engage()
    assert server.paths() == ["/stop"]


def test_an_error_quotes_only_the_host_of_a_url():
    url = f"http://me:secret@127.0.0.1:{free_port()}/hook?token=secret"
    with pytest.raises(BrakeError, match="does not answer") as error:
        brake("http", stop=url, resume=url).engage()
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("sidecar_properties", "keys", "cause"),
    [
        (SCRAM, {"principal": "user:monitor"}, "the sidecar's own principal"),
        (SCRAM, {"principal": "User:b", "kafka": {"sasl.username": "b"}}, "own principal"),
        ({}, {"principal": "User:ANONYMOUS"}, "the sidecar's own principal"),
        ({"security.protocol": "ssl"}, {"principal": "User:CN=crm"}, "own_principals is required"),
        (
            {"security.protocol": "ssl"},
            {"principal": "User:CN=me", "own_principals": ["User:CN=me"]},
            "the sidecar's own principal",
        ),
    ],
)
def test_the_sidecar_never_denies_itself(sidecar_properties, keys, cause):
    with pytest.raises(ValueError, match=cause):
        brake("kafka_acl", sidecar_properties, **{"kafka": {}} | keys)


@pytest.mark.parametrize(
    ("kind", "keys", "cause"),
    [
        ("command", {"stop": "systemctl stop a", "resume": ["b"]}, "stop: must be a list of arg"),
        ("command", {"stop": [], "resume": ["b"]}, "stop: must not be empty"),
        ("command", {"stop": ["a"]}, "resume: is required"),
        ("http", {"stop": "file:///a", "resume": "http://a"}, "must be an http:// or https://"),
        ("http", {"stop": "http://a:b/", "resume": "http://a"}, "must be an http:// or https://"),
        ("kafka_acl", {"principal": "User:*", "kafka": {}}, "must name one principal"),
        ("kafka_acl", {"principal": "crm", "kafka": {}}, "must name one principal"),
    ],
)
def test_a_wrong_brake_is_refused_with_its_key(kind, keys, cause):
    with pytest.raises(ConfigError, match=cause):
        brake(kind, **keys)
