"""Agreement with messages and verdicts that TopLogic's own code produced."""

import base64
import csv
import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest

from tlsync import Changeset, toplogic, verdict

VECTORS = Path(__file__).resolve().parents[3] / "shared" / "vectors"

pytestmark = pytest.mark.skipif(
    not VECTORS.is_dir(), reason="TopLogic's vectors are not beside this clone"
)

Messages = list[tuple[bytes, Changeset, dict[str, Any]]]


def number(text: str | None) -> int | None:
    return int(text) if text else None


@pytest.fixture
def messages() -> Messages:
    lines = (VECTORS / "tlsync-messages.jsonl").read_bytes().splitlines()
    assert lines
    return [
        (
            base64.b64decode(row["base64"]),
            Changeset(
                row["origin"], int(row["revision"]), number(row["previous"]), row["commit_time_ms"]
            ),
            row,
        )
        for row in map(json.loads, lines)
    ]


def test_messages_decode(messages: Messages) -> None:
    for value, changeset, row in messages:
        assert toplogic.decode(value) == changeset, row["name"]
        assert toplogic.version(value) == row["version"], row["name"]


def test_operations_are_counted(messages: Messages) -> None:
    for value, _, row in messages:
        counted = {key: count for key, (count, _) in toplogic.count_operations([value]).items()}
        expected = {(each["table"], each["op"]): each["count"] for each in row["operations"]}
        assert counted == expected, row["name"]


def test_the_encoder_writes_the_same_bytes(messages: Messages) -> None:
    for value, changeset, row in messages:
        xml = value[value.rindex(b"<changeset") :]
        root = ElementTree.fromstring(xml)
        body = xml[xml.index(b'"><') + 2 :].removesuffix(b"</changeset>")
        written = toplogic.encode(
            changeset, body, author=root.get("author"), message=root.get("message")
        )
        assert written == value, row["name"]


def test_verdicts() -> None:
    rows = list(csv.DictReader((VECTORS / "tlsync-order.csv").read_text().splitlines()))
    assert rows
    for row in rows:
        processed, previous = number(row["last_processed"]), number(row["previous"])
        assert verdict(processed, previous, int(row["revision"])) == row["verdict"], row
