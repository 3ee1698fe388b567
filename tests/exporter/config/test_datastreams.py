import subprocess
import sys

import pytest
import yaml
from click.testing import CliRunner

from exporter import config
from exporter.cli import main
from exporter.config import SocketConfig
from exporter.features.datastreams.endpoint import SocketEndpoint
from exporter.features.datastreams.position_readers import PositionFile
from exporter.runtime.discovery import with_discovered
from exporter.runtime.wiring import Wiring
from tlsync.goldengate import mark

URL = "ws://127.0.0.1:9002/services/v2/stream/sales"
ACL = {"kafka_acl": {"principal": "User:crm", "kafka": {"client.id": "brake"}}}


@pytest.fixture
def write(tmp_path):
    def write(stream, **more):
        file = tmp_path / "tlsync.yml"
        file.write_text(yaml.safe_dump({"streams": [{"name": "sales"} | stream]} | more))
        return file

    return write


def receiver(**keys):
    return {"url": URL, "receivers": [{"name": "crm"} | keys]}


@pytest.mark.parametrize(
    ("stream", "message"),
    [
        ({"url": "https://me:hunter2@host/stream/a"}, "must be such as wss://"),
        ({"url": "ws://me:1/hunter2@host/stream/a"}, "must be such as wss://"),
        ({"url": "ws://me:1/x?hunter2@host/stream/a"}, "must be such as wss://"),
        ({"url": "ws://host"}, "must be such as wss://"),
        ({"url": f"{URL}?begin=hunter2 a"}, "percent-encoded"),
        ({"url": URL, "topic": "sales"}, "topic cannot be used with url"),
        ({"url": URL, "format": "debezium"}, "the format is goldengate"),
        ({"url": URL, "socket": {"user": "me"}}, "go together"),
        ({"url": URL, "socket": {"user": "me", "password_file": "/none"}}, "/none cannot be read"),
        ({"url": URL, "socket": {"ca_file": "ca.pem"}}, "begins with wss://"),
        ({"url": URL, "socket": {"max_message": "32M"}}, "such as 32MiB"),
        ({"receivers": [{"name": "crm", "position": {"file": "a"}}]}, "need url"),
        (receiver(group="crm"), "has no groups"),
        (receiver(checkpoint={"sql": "sqlite:///a"}), "under position"),
        (receiver(stop_on_gap=True), "no gap can be proved"),
        (receiver(brakes=[ACL]), "kafka_acl of 'crm' cannot be used with url"),
        (receiver(position={"sql": "sqlite:///a"}), "either sql and query, or file"),
        (receiver(position={"sql": "hunter2", "query": "q"}), "position.sql: must be a database"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is_quoted(write, stream, message):
    with pytest.raises(config.ConfigError, match=message) as error:
        Wiring(config.load(write(stream)))
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("query", "begin"),
    [
        ("", "now"),
        ("?Begin=EARLIEST", "earliest"),
        ("?begin=2026-03-02T08:00:00+08:00", "2026-03-02T08:00:00+08:00"),
        ("?begin=a%2Bb%26", "a+b&"),
    ],
)
def test_a_url_is_read_as_it_is_typed(query, begin):
    endpoint = SocketEndpoint(URL.replace("//", "//me:p%40ss@") + f"/{query}", SocketConfig())
    assert (endpoint.address, endpoint.name, endpoint.begin) == (URL, "sales", begin)
    assert endpoint.url("a+b/c") == f"{URL}?begin=a%2Bb%2Fc"
    assert endpoint.login() == ({"Authorization": "Basic bWU6cEBzcw=="}, None)


@pytest.mark.parametrize(
    ("content", "field", "problem"),
    [
        (b"\xef\xbb\xbf hunter2\r\n", None, None),
        (b'\xef\xbb\xbf{\r\n"pos": "hunter2"}', "pos", None),
        (b"\n", None, "is empty"),
        (b"hunter2\nhunter3", None, "must hold one line"),
        ("hunter2".encode("utf-16"), None, "is not UTF-8"),
        (b"hunter2", "pos", "is not a JSON object"),
        (b'{"pos": 2}', "pos", "has no text in the field pos"),
        (b"x" * 70_000, None, "is larger than"),
    ],
    ids=range(8),
)
def test_a_position_is_read_from_a_file_as_it_is_saved(tmp_path, content, field, problem):
    (tmp_path / "position").write_bytes(content)
    found = PositionFile(tmp_path / "position", field).read_hash()
    if problem:
        assert problem in found.message and "hunter" not in found.message
    else:
        assert found == mark("hunter2")


@pytest.mark.parametrize("command", ["scan", "doctor"])
def test_a_command_for_kafka_refuses_a_data_stream(write, command, monkeypatch):
    monkeypatch.setattr("exporter.logs.configure", lambda level: None)
    result = CliRunner().invoke(main, [command, "--config", str(write({"url": URL}))])
    assert result.exit_code == 2
    assert "Skipping sales: this examines Kafka" in result.stderr


def test_a_data_stream_needs_no_kafka_and_gets_no_discovered_group(write):
    loaded = config.load(write({"url": URL}, discover=[{"topics": ".*"}]))
    assert [task.name for task in Wiring(loaded).tasks] == ["socket sales", "rest sales"]
    found = with_discovered(loaded, [(loaded.discover[0], {"DATA_CHANGE": ["crm"]})], [], [])
    assert [len(stream.receivers) for stream in found.streams] == [0, 1]


def test_the_sidecar_does_not_import_websockets_by_itself():
    check = "import sys, exporter.runtime.sidecar; sys.exit('websockets' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], timeout=60).returncode == 0
