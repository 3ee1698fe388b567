"""The skim of Avro, against fastavro and the skim of its JSON."""

import io
import itertools
import json
import tracemalloc
from contextlib import suppress

import fastavro
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exporter.formats.schema_registry import avro
from exporter.formats.schema_registry.avro_skim import skimmer
from tests.support.changes import debezium as json_event
from tlsync import debezium

_names = map("Name{}".format, itertools.count())


def record(**types):
    fields = [{"name": name, "type": each} for name, each in types.items()]
    return {"type": "record", "name": next(_names), "fields": fields}


def envelope(row, snapshot="string", connector="postgresql"):
    """As Connect writes it: `after` names the type of `before`, and a default comes first."""
    texts = dict.fromkeys(("version", "connector", "name", "db", "table"), "string")
    own = {name: ["null", "string"] for name in ("sequence", "schema", "query")}
    own |= {"file": "string", "pos": "long"} if connector == "mysql" else {"lsn": ["null", "long"]}
    source = record(**texts, ts_ms="long", snapshot=[snapshot, "null"], **own)
    images = {"before": ["null", row], "after": ["null", row["name"]]}
    return record(**images, source=source, op="string", ts_ms=["null", "long"])


def encode(schema, event):
    fastavro.schemaless_writer(body := io.BytesIO(), schema, event)
    return body.getvalue()


def own_skim(schema):
    named = {}
    return skimmer(fastavro.parse_schema(schema, named), named)


COLUMNS = [
    ("boolean", st.booleans()),
    ("float", st.floats(width=32)),
    ("double", st.floats()),
    ("long", st.integers(-(2**63), 2**63 - 1)),
    ({"type": "int", "connect.type": "int16"}, st.integers(-(2**15), 2**15 - 1)),
    ("string", st.builds(str.__mul__, st.text(), st.integers(0, 3_000))),
    ({"type": "bytes", "connect.name": "Decimal"}, st.binary()),
    ({"type": "fixed", "name": "Uuid", "size": 16}, st.binary(min_size=16, max_size=16)),
    ({"type": "enum", "name": "Size", "symbols": ["S", "M"]}, st.sampled_from("SM")),
    (record(x="double", wkb="bytes"), st.just({"x": 1.5, "wkb": b"\xff\x01"})),
]


@st.composite
def events(draw):
    """A schema, a record of it, and the position and time that a skim must give."""
    column, values = draw(st.sampled_from(COLUMNS))
    nullable = [(["null", column], st.none() | values), ([column, "null"], st.none() | values)]
    column, values = draw(st.sampled_from([(column, values), *nullable]))
    rows = st.none() | st.fixed_dictionaries({"id": st.just(-1), "column": values})
    connector, table = draw(st.sampled_from(["postgresql", "mysql"])), draw(st.text(max_size=15))
    value = json_event(draw(st.integers(0, 2**39)), table=table, connector=connector)
    event = json.loads(value) | {"before": draw(rows), "after": draw(rows)}
    schema = envelope(record(id="long", column=column), connector=connector)
    return schema, encode(schema, event), debezium.skim(value)[1:]


@given(events())
def test_it_steps_over_every_type_of_column(event):
    schema, body, expected = event
    assert own_skim(schema)(body)[1:] == expected


@given(events(), st.data())
def test_a_record_that_is_too_short_or_too_long_is_not_skimmed(event, data):
    schema, body, _ = event
    for damaged in (body[: data.draw(st.integers(0, len(body) - 1))], body + b"\0"):
        with suppress(IndexError, ValueError):
            assert own_skim(schema)(damaged) is None


def test_events_are_of_one_kind_only_if_table_and_operation_are_the_same():
    schema = envelope(record(id="long"))
    others = [{"op": "u"}, *({name: "other"} for name in ("name", "db", "schema", "table"))]
    values = [json_event(1), json_event(2), *(json_event(3, **each) for each in others)]
    kinds = [own_skim(schema)(encode(schema, json.loads(each)))[0] for each in values]
    assert (kinds[0], len(set(kinds))) == (kinds[1], 6)


@pytest.mark.parametrize(
    "source",
    [{"snapshot": "incremental"}, {"time_ms": 0}, {"time_ms": 2**50}, {"query": "x" * 64}],
)
def test_an_unusual_event_is_left_to_the_decoder(source):
    schema = envelope(record(id="long"))
    assert own_skim(schema)(encode(schema, json.loads(json_event(1, **source)))) is None


@pytest.mark.parametrize(
    ("column", "value", "snapshot"),
    [
        ({"type": "array", "items": "int"}, [1], "false"),
        (["null", {"type": "map", "values": "int"}], {"a": 1}, "false"),
        (["int", "string"], 1, "false"),
        (["null", "int", "string"], 1, "false"),
        ("int", 1, False),
    ],
)
def test_other_types_are_skimmed_through_fastavro(column, value, snapshot):
    schema = envelope(record(column=column), "string" if snapshot else "boolean")
    event = json_event(1, image={"column": value}, snapshot=snapshot)
    skimmed = avro.reader({"": json.dumps(schema)}).skim(encode(schema, json.loads(event)))
    assert (own_skim(schema), skimmed[1:]) == (None, debezium.skim(event)[1:])


def test_a_table_may_have_1600_columns_but_a_schema_may_not_double_with_each_level():
    assert own_skim(envelope(record(**{f"c{n}": "string" for n in range(1_600)})))
    row = record(id="int")
    for _ in range(40):
        row = record(left=["null", row], right=["null", row["name"]])
    assert own_skim(envelope(row)) is None


def test_a_recursive_schema_with_a_long_name_takes_little_memory():
    schema = {"type": "record", "name": "A", "fields": [{"name": "a" * 500, "type": ["null", "A"]}]}
    tracemalloc.start()
    try:
        assert own_skim(schema) is None
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
