"""Token, password and properties files as people save them work, or are refused with the cause."""

import pytest
from flask import Flask
from structlog.testing import capture_logs
from werkzeug.exceptions import Unauthorized

from exporter import config
from exporter.api.auth import Tokens
from exporter.config.kafka import read_properties
from exporter.config.schema import TokenConfig
from exporter.config.secrets import read_secret

SECRET = "pä=ß #密码"
PROPERTIES = f"# Für Kafka\n\nsasl.username=ann\nsasl.password={SECRET}\n"
SAVED = {
    "plain": str.encode,
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "no last newline": lambda text: text.strip().encode(),
    "blank lines": lambda text: f"\n{text}\n\n".encode(),
    "tabs": lambda text: text.replace("\n", "\t\n\t").encode(),
    "no-break space": lambda text: text.replace("\n", "\u00a0\n").encode(),
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "file"


def sender(tokens, secret):
    header = f"Bearer {secret}".encode().decode("latin-1")
    with Flask(__name__).test_request_context(headers={"Authorization": header}):
        return tokens.require("stop")


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_saved_file_means_the_same(file, save):
    file.write_bytes(save(f"{SECRET}\n"))
    assert sender(Tokens([TokenConfig(name="ann", file=file, may=["stop"])]), SECRET) == "ann"

    file.write_bytes(save(PROPERTIES))
    assert read_properties(file) == {"sasl.username": "ann", "sasl.password": SECRET}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "gb18030"])
@pytest.mark.parametrize("text", ["a=bücher\n", "a=bücher"])
def test_another_encoding_is_refused_with_the_cause(file, encoding, text):
    file.write_bytes(text.encode(encoding))

    with pytest.raises(ValueError, match="UTF-8"):
        read_secret(file)
    with pytest.raises(config.ConfigError, match="UTF-8"):
        read_properties(file)


def test_a_token_rotated_to_an_unusable_file_is_logged_once(file):
    file.write_text("old")
    tokens = Tokens([TokenConfig(name="ann", file=file, may=["stop"])])
    file.write_text("new", encoding="utf-16")

    with capture_logs() as lines:
        for secret in ("old", "new"):
            with pytest.raises(Unauthorized):
                sender(tokens, secret)

    assert [line["detail"] for line in lines] == [f"{file} is not UTF-8: save it as UTF-8."]


def test_a_variable_in_another_encoding_is_refused(file, monkeypatch):
    monkeypatch.setenv("PASSWORD", "p\udce4ss")
    file.write_text("kafka: {sasl.password: '${PASSWORD}'}")

    with pytest.raises(config.ConfigError, match="PASSWORD is not text in this locale"):
        config.load(file)
