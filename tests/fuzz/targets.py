"""What is fuzzed. Each target takes any bytes, and raises only for a fault of the product."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple
from unittest.mock import patch

from msgspec import convert, json, to_builtins

from exporter import config
from exporter.api.auth import TOKEN_VARIABLE, Tokens
from exporter.config.document import read
from exporter.config.kafka import read_properties
from exporter.config.secrets import read_secret
from exporter.config.web import WebConfig
from exporter.features.datastreams.position_readers import PositionFile
from exporter.features.dead_letters.feature import DeadLetters
from exporter.features.merges.clues import Clue, classify
from exporter.features.transactions.feature import Transactions
from exporter.runtime.service import build_app
from tests.fuzz import registry, seeds, vault
from tests.fuzz.harness import FOLDER, SocketHarness, TopicHarness, wiring
from tests.fuzz.seeds import NEXT
from tests.support.changes import BUILDERS, START_MS
from tests.support.message import Message
from tlsync import Unreadable, dataworks, debezium, goldengate, toplogic

_FILE = FOLDER / "input"
_TIMES = (START_MS, START_MS, -1, 0, 10**15, 2**63 - 1)
_USUAL = {format: [Message(build(n)) for n in range(64)] for format, build in BUILDERS.items()}


class Target(NamedTuple):
    run: Callable[[bytes], object]
    seeds: list[bytes]


def toplogic_decoder(data):
    with suppress(Unreadable):
        toplogic.decode(data)
        assert sum(size for _, size in toplogic.count_operations([data]).values()) <= len(data)


def change_decoder(decoder, data):
    decoder.skim(data)
    with suppress(Unreadable):
        decoder.decode(data)


def _by_value(data):
    return [Message(each or None) for each in data.split(NEXT)]


def _by_headers(data):
    def pair(line):
        name, equals, value = line.partition(b"=")
        return name.decode(errors="replace"), value if equals else None

    return [Message(b"", list(map(pair, each.split(b"\n")))) for each in data.split(NEXT)]


def topic(format, parse, data, **keys):
    """The input comes alone, and then amid usual events, since a large batch is skimmed."""
    harness, messages, usual = TopicHarness(format, **keys), parse(data), _USUAL.get(format, [])
    for message in messages:  # A producer may give a record any time.
        message.time_ms = _TIMES[sum(data[-40:]) % len(_TIMES)]
    harness.read(messages)
    harness.poll(0)
    harness.turn()
    harness.poll(0)
    harness.turn(seconds=1_000)  # A receiver that has stalled is described in other words.
    harness.poll(0)
    harness.turn()
    harness.read([*usual[:30], *messages, *usual[45:], *usual[30:45]])
    harness.poll(len(messages))
    harness.show()
    harness.restart()
    harness.turn()
    assert harness.view.bytes >= 2 * sum(map(len, messages))


def encoded_topic(name, data):
    def parse(data):
        return [Message(registry.header(name) + each) for each in data.split(NEXT)]

    topic("debezium", parse, data, schema_registry=registry.settings())


def transactions(data):
    """Rows go to the stream's topic, marks to its transaction topic, and all else to both."""
    keys = {"debezium": {"transaction_topic": "shop.transaction"}}
    harness, marks = (
        TopicHarness("debezium", **keys),
        TopicHarness("debezium", Transactions.topics, **keys),
    )
    harness.other_streams[marks.name] = marks.stream
    messages = _by_value(data)
    harness.read([each for each in messages if b'"status"' not in (each.payload or b"")])
    marks.read([each for each in messages if b'"source"' not in (each.payload or b"")])
    for seconds in (1, 1_000, 1):  # Rows are missing only once they are late.
        for each in (marks, harness):
            each.poll(0)
            each.turn(seconds)
    harness.show()
    harness.restart()
    return harness.view


def sender_report(data):
    harness = TopicHarness("headers")
    harness.read(_by_headers(seeds.SENT))
    answer = post(harness, "senders/report", data)
    assert answer.status_code in (200, 400, 404)
    for seconds in (1, 1_000, 1):  # What it says it sent is missing only after a grace.
        harness.poll(0)
        harness.turn(seconds)
    harness.show()
    harness.restart()
    return harness.view


def dead_letters(data):
    harness, letters = TopicHarness("tlsync"), TopicHarness("tlsync", DeadLetters.topics)
    letters.read(_by_headers(data))
    letters.poll(0)
    harness.other_streams[letters.name] = letters.stream
    harness.show()
    letters.restart()


def data_stream(data):
    harness = SocketHarness()
    for message in data.split(NEXT):
        harness.receive(message)
        harness.restart()
    harness.receive(data)
    harness.show()


class _Current:
    """Lets one app, which is slow to make, serve each input's new harness."""

    harness = None

    def __getattr__(self, name):
        return getattr(_Current.harness, name)


@cache
def _client():
    app = build_app(_Current(), wiring(format="tlsync"), Tokens([]))
    app.testing = True  # An exception is raised, and not answered with 500.
    return app.test_client()


def post(harness, route, body):
    _Current.harness = harness
    harness.turn()
    with patch.dict(os.environ, {TOKEN_VARIABLE: "fuzz"}):
        return _client().post(
            f"/api/v1/{route}", data=body, headers={"Authorization": "Bearer fuzz"}
        )


def harness_with_gap():
    harness = TopicHarness("tlsync")
    harness.read(_by_value(seeds.TLSYNC[-1]))
    harness.poll(2)
    return harness


def request(data):
    """The first byte chooses the route. Gives the statuses, on a topic and on a data stream."""
    route, _ = seeds.BODIES[sum(data[:1]) % len(seeds.BODIES)]
    statuses = [_request(harness_with_gap(), route, data[1:])]
    if route.endswith(("crm/report", "reconnect")):
        harness = SocketHarness()
        harness.receive(seeds.DATA_STREAM[1])
        statuses.append(_request(harness, route, data[1:]))
    return statuses


def _request(harness, route, body):
    answer = post(harness, route, body)
    assert answer.status_code in (200, 400, 409, 413)
    assert answer.json.get("error") or answer.status_code == 200
    if answer.status_code == 200:
        harness.show()
        assert _client().get("/api/v1/jobs/merge/why?day=today").status_code == 200
        if route.startswith("jobs/"):
            assert (
                b"token=SECRET" not in json.encode(harness.snapshot.status.as_json()) + answer.data
            )
        harness.restart()
    return answer.status_code


def merge_log(data):
    clue = classify([data])
    assert convert(to_builtins(clue), Clue) == clue  # Its fields have room for no text of the log.
    split = sum(data[:2]) % (len(data) + 1)
    assert classify([data[:split], data[split:]]) == clue


def configuration(data):
    """Only parsed and validated. It sees no file and no variable but the ones made for it."""
    _FILE.write_bytes(data)
    (FOLDER / "token").write_text("hunter2")
    is_web = data.startswith(b"basic_auth")
    with (
        patch("exporter.config.secrets.read_secret", lambda path: read_secret(FOLDER / path.name)),
        patch("exporter.config.document.os") as system,
    ):
        system.environ = {"PASSWORD": "hunter2"}
        try:
            document = read(_FILE)
            json.encode(document.data)  # Half a character would fail in whatever is given it.
            config.validate(document, WebConfig if is_web else config.Config)
        except config.ConfigError as error:
            json.encode(str(error))  # As `check-config --json` and /health do.
            return str(error)
    return None


def small_file(data):
    _FILE.write_bytes(data)
    with suppress(config.ConfigError):
        json.encode(read_properties(_FILE))
    for field in (None, "pos"):
        json.encode(PositionFile(_FILE, field).read_hash())
    try:
        read_secret(_FILE).encode()
    except ValueError as error:
        assert type(error) is ValueError


_DECODERS = {"goldengate": goldengate.Decoder(), "dataworks": dataworks, "debezium": debezium}
_SEEDS = {"goldengate": seeds.GOLDENGATE, "dataworks": seeds.DATAWORKS, "debezium": seeds.DEBEZIUM}

# A topic's unreadable records go on to every other decoder, for the name of their format.
TARGETS = {
    "tlsync-decoder": Target(toplogic_decoder, seeds.TLSYNC),
    **{f"{f}-decoder": Target(partial(change_decoder, _DECODERS[f]), _SEEDS[f]) for f in _SEEDS},
    "tlsync": Target(partial(topic, "tlsync", _by_value), seeds.TLSYNC),
    "headers": Target(partial(topic, "headers", _by_headers), seeds.HEADERS),
    **{f: Target(partial(topic, f, _by_value), _SEEDS[f]) for f in _SEEDS},
    "canal": Target(partial(topic, "canal", _by_value), seeds.CANAL),
    **{f"{n}-decoder": Target(partial(registry.decoder, n), s) for n, s in registry.BODIES.items()},
    **{n: Target(partial(encoded_topic, n), s) for n, s in registry.BODIES.items()},
    "avro-schema": Target(registry.avro_schema, registry.AVRO_SCHEMAS),
    "transactions": Target(transactions, seeds.TRANSACTIONS),
    "vault-block": Target(vault.block, vault.BLOCKS),
    "vault-contents": Target(vault.contents, vault.CONTENTS),
    "sender-report": Target(sender_report, seeds.SENDER_REPORTS),
    "data-stream": Target(data_stream, seeds.DATA_STREAM),
    "dead-letters": Target(dead_letters, seeds.DEAD_LETTERS),
    "requests": Target(request, seeds.REQUESTS),
    "merge-log": Target(merge_log, seeds.LOGS),
    "configuration": Target(configuration, seeds.CONFIGURATIONS),
    "small-files": Target(small_file, seeds.SMALL_FILES),
}
