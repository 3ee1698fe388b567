"""A file as people save and type it means the same as a clean one."""

import pytest

from exporter import config

CLEAN = """\
poll_interval: 1s
kafka:
  sasl.password: 0123
streams:
  - name: bücher
    format: tlsync
    receivers:
      - name: no
        max_age: 1h30m
        checks_order: false
"""

SAVED = {
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "no last newline": CLEAN.strip().encode(),
    "trailing spaces": CLEAN.replace("\n", "  \n").encode(),
    "document marks": f"---\n{CLEAN}...\n".encode(),
    "capitals": CLEAN.replace("tlsync", "TLSync").replace("false", "FALSE").encode(),
    "duration": CLEAN.replace("1h30m", "1.5 H").replace("1s", "1000ms").encode(),
    "section commented out": f"{CLEAN}        checkpoint:\n        #  sql: x\n".encode(),
    "merge": CLEAN.replace("checks_order: false", "<<: {checks_order: off, max_age: 1s}").encode(),
    "variable": CLEAN.replace("0123", "${PASSWORD}").encode(),
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSWORD", "0123")

    def load(content):
        (tmp_path / "tlsync.yml").write_bytes(content)
        return config.load(tmp_path / "tlsync.yml")

    return load


def test_values_are_not_read_as_numbers_or_booleans(load):
    loaded = load(CLEAN.encode())

    (receiver,) = loaded.streams[0].receivers
    assert loaded.kafka == {"sasl.password": "0123"}
    assert (receiver.name, receiver.max_age, receiver.checks_order) == ("no", 5400, False)


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_saved_file_means_the_same(load, content):
    assert load(content) == load(CLEAN.encode())


def test_a_variable_stays_text_and_two_dollars_escape_it(load, monkeypatch):
    monkeypatch.setenv("PASSWORD", "a\nlisten: ${B} #")

    loaded = load(CLEAN.replace("0123", "${PASSWORD}$${C}").encode())

    assert loaded.kafka == {"sasl.password": "a\nlisten: ${B} #${C}"}
