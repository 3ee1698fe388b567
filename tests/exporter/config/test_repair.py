import pytest
import yaml

from exporter import config
from exporter.config.values import parse_size
from exporter.runtime.wiring import Wiring


def load(tmp_path, **stream):
    (file := tmp_path / "tlsync.yml").write_text(yaml.dump({"streams": [{"name": "s", **stream}]}))
    return Wiring(config.load(file))


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("10GiB", 10 << 30),
        (" 10 gib ", 10 << 30),
        ("10Gi", 10 << 30),
        ("1.5MB", 1_500_000),
        (99, 99),
    ],
)
def test_sizes_as_people_write_them(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(
    ("stream", "message"),
    [
        ({"vault": {"keep": "1h"}}, "max_bytes: is required"),
        ({"vault": {"max_bytes": "1,5GB"}}, "must be a size"),
        ({"vault": {"max_bytes": 10}}, "give it a unit"),
        ({"vault": {"max_bytes": "1GB", "key_file": "/nowhere"}}, "openssl rand"),
        ({"url": "wss://host/services/v2/stream/a", "vault": {"max_bytes": "1GB"}}, "with url"),
        ({"repair": {"resend": {}}}, "exactly one of command, http, sql"),
        ({"repair": {"resend": {"command": "resend orders"}}}, "no shell runs it"),
        ({"repair": {"pause": {"command": ["pause"]}}}, "must be given together"),
        ({"repair": {"kafka": {"no.such": "1"}}}, "repair.kafka of s"),
        ({"format": "raw", "repair": {"automatic": True}}, "needs a vault"),
        ({"format": "raw", "repair": {"resend": {"command": ["a"]}}}, "has no revisions"),
        ({"format": "headers", "repair": {"resend": {"sql": "sqlite:///a"}}}, "only for TopLogic"),
    ],
)
def test_a_mistake_is_named(tmp_path, stream, message):
    with pytest.raises(config.ConfigError, match=message):
        load(tmp_path, **stream)


def test_a_short_key_is_refused_and_not_shown(tmp_path):
    (key := tmp_path / "key").write_text("hunter2")
    with pytest.raises(config.ConfigError, match="at least 32") as error:
        load(tmp_path, vault={"max_bytes": "1GB", "key_file": str(key)})
    assert "hunter2" not in str(error.value)
