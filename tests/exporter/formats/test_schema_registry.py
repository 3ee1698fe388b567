import json

import pytest

from exporter.config import ConfigError, StreamConfig
from exporter.features.changes.feature import CHANGES
from exporter.formats import FORMATS
from exporter.formats.base import CannotDecodeYet
from exporter.formats.schema_registry import client
from tests.support.changes import debezium, row
from tests.support.encodings import Avro, JsonSchema, Protobuf, framed
from tests.support.message import Message
from tests.support.message_topics import MessageTopics
from tests.support.schema_registry import SchemaRegistry

each_encoding = pytest.mark.parametrize("encoding", [Avro, Protobuf, JsonSchema])


@pytest.fixture
def registry():
    with SchemaRegistry() as registry:
        yield registry


def stream(url=None, **properties):
    own = {"schema_registry": {"url": url, **properties}} if url else {}
    return {"name": "s", "topic": "t", "format": "debezium", **own}


def read(registry, *values, **properties):
    format = FORMATS["debezium"](StreamConfig(**stream(registry.url, **properties)))
    return format.read([Message(value, at_offset=n) for n, value in enumerate(values)])


def view_of(tmp_path, url, *values):
    with MessageTopics(stream(url), tmp_path) as topics:
        topics.send("t", *values)
        return topics.settle()


@each_encoding
@pytest.mark.parametrize("inserts", [3, 100])  # A large batch is skimmed.
def test_it_reads_as_json_does_through_a_change_of_schema(tmp_path, registry, encoding, inserts):
    old = registry.serializer(encoding(debezium(1, image=row(1, coupon=None))))
    new = registry.serializer(encoding(debezium(1, image=row(1, coupon=None, city="Bonn"))))
    values = [old(debezium(n, image=row(n, coupon=n % 2 * "x" or None))) for n in range(inserts)]
    changed = new(debezium(500, "u", image=row(1, coupon=None, city="")))

    view = view_of(tmp_path, registry.url, *values, changed, changed, None, debezium(501, "d"))

    counts = {each.op: each.count for each in view.operations if each.table == "public.orders"}
    assert counts == {"insert": inserts, "update": 2, "delete": 1}
    assert (view.invalid, view.duplicates, CHANGES.of(view).tables[0].schema_changes) == ({}, 1, 1)
    assert registry.requests == ["/schemas/ids/1", "/schemas/ids/2"]


@each_encoding
@pytest.mark.parametrize("connector", ["postgresql", "mysql"])
def test_a_skim_gives_what_that_of_json_gives(registry, encoding, connector):
    events = [debezium(5, op, connector=connector) for op in "cudr"]
    serialize = registry.serializer(encoding(events[0]))
    skim = FORMATS["debezium"](StreamConfig(**stream(registry.url))).skim
    *skimmed, snapshot_row = [skim(serialize(each)) for each in events]
    assert [each[1:] for each in skimmed] == [skim(each)[1:] for each in events[:3]]
    assert (len({kind for kind, _, _ in skimmed}), snapshot_row) == (3, None)


@each_encoding
def test_bad_records_in_a_large_batch_cost_only_themselves(registry, encoding):
    serialize = registry.serializer(encoding(debezium(1)))
    values = [serialize(debezium(n)) for n in range(100)]
    values[30] = values[30][:-1]
    faults = read(registry, *values).records.faults
    assert [index for index, fault in enumerate(faults) if fault] == [30]
    values[60] = framed(99, b"")
    faults = read(registry, *values).records.faults
    assert [index for index, fault in enumerate(faults) if fault] == [30, 60]


def test_an_avro_schema_may_refer_to_others_and_hold_dates_that_python_cannot(registry):
    event = debezium(1, image={"day": 10**8})
    encoding = Avro(event)
    schema = json.loads(encoding.schema.replace('"long"', '{"type":"int","logicalType":"date"}', 2))
    source, schema["fields"][2]["type"][1] = schema["fields"][2]["type"][1], "Source"
    reference = {"name": "Source", "subject": registry.register(json.dumps(source)), "version": 1}
    id = registry.register(json.dumps(schema), references=[reference])

    assert read(registry, framed(id, encoding.encode(event))).changes[0].table == "public.orders"


def test_an_unknown_id_is_asked_for_once_and_costs_only_its_records(tmp_path, registry):
    good = registry.serializer(Avro(debezium(1)))
    view = view_of(tmp_path, registry.url, good(debezium(1)), *[framed(99, b"Secret")] * 3)
    assert (view.changesets, view.invalid) == (1, {"unknown_schema": 3})
    assert registry.requests.count("/schemas/ids/99") == 1
    (warning,) = view.warnings
    assert "The Schema Registry has no usable schema with its id" in warning


@each_encoding
@pytest.mark.parametrize("body", [b"", b"\x02", b"\xff" * 40, b"\x02\x02\xfe\xff\xff\xff\x0f"])
def test_a_record_that_does_not_fit_its_schema_is_unreadable(registry, encoding, body):
    own = encoding(debezium(1))
    (record,) = read(registry, framed(registry.register(own.schema, own.kind), body)).records
    assert record.is_unreadable


@pytest.mark.parametrize("kind", ["AVRO", "PROTOBUF"])
def test_a_schema_that_cannot_be_used_is_as_good_as_unknown(registry, kind):
    contents = read(registry, framed(registry.register("nonsense!", kind), b""))
    assert contents.records.faults == ["unknown_schema"]


@pytest.mark.parametrize(
    ("status", "words"),
    [(401, "check its credentials"), (404, "check its url"), (503, "HTTP 503"), (None, "Timeout")],
)
def test_a_registry_that_refuses_or_hangs_only_delays(registry, monkeypatch, status, words):
    monkeypatch.setattr(client, "TIMEOUT", 30 if status else 0.2)
    value = registry.serializer(Avro(debezium(1)))(debezium(1))
    registry.status, login = status, {"basic.auth.user.info": "me:Secret"}
    if status is None:
        registry.is_answering.clear()

    with pytest.raises(CannotDecodeYet) as caught:
        read(registry, value, **login)

    assert (words in str(caught.value.problem), "Secret" in str(caught.value.problem)) == (1, 0)
    registry.status = None
    registry.is_answering.set()
    assert read(registry, value).records.faults == [None]


@pytest.mark.parametrize("format", ["debezium", "tlsync"])
def test_avro_with_no_registry_is_named(tmp_path, format):
    with MessageTopics(stream() | {"format": format}, tmp_path) as topics:
        topics.send("t", framed(1, Avro(debezium(1)).encode(debezium(1))))
        view = topics.settle()
    assert (CHANGES.of(view).looks_like, "schema_registry.url" in view.warnings[0]) == ("avro", 1)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (stream("registry:8081"), "url must begin with http"),
        (stream("http://registry") | {"format": "canal"}, "needs format: debezium"),
        (stream("http://registry", user="me"), "Unrecognized properties: user"),
        (stream() | {"debezium": {"transaction_topic": "t"}}, "the stream's own topic"),
        (stream() | {"debezium": {"signal_table": "a; DROP b"}}, "signal_table"),
    ],
)
def test_wrong_settings_are_named(settings, words):
    with pytest.raises((ValueError, ConfigError), match=words):
        FORMATS["debezium"](StreamConfig(**settings))
