import json
import subprocess
import sys
from codecs import BOM_UTF8
from contextlib import suppress
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import changes as build
from tests.support.changes import START_MS, encode
from tlsync import Op, Reason, Unreadable, dataworks, debezium, goldengate

DECODERS = {
    "goldengate": goldengate.Decoder().decode,
    "dataworks": dataworks.decode,
    "debezium": debezium.decode,
}
each_format = pytest.mark.parametrize("format", DECODERS)


@pytest.mark.parametrize(
    ("format", "table", "ops"),
    [
        ("goldengate", "SHOP.ORDERS", {"I": "insert", "U": "update", "D": "delete"}),
        ("goldengate", "SHOP.ORDERS", {"T": "truncate", "Secret": "other"}),
        ("dataworks", "shop.orders", {"UPDATE_BEFOR": "update_before", "UPDATE_AFTER": "update"}),
        ("dataworks", "shop.orders", {"DELETE": "delete", "ALTER": "ddl", "Secret": "other"}),
        ("debezium", "public.orders", {"c": "insert", "u": "update", "t": "truncate"}),
    ],
)
def test_a_change_has_its_table_operation_and_commit_time(format, table, ops):
    for word, op in ops.items():
        change = DECODERS[format](build.BUILDERS[format](7, word))
        assert (change.table, change.op, change.source_ms) == (table, op, START_MS + 7)


@each_format
def test_a_byte_order_mark_and_spaces_change_nothing_but_the_digest(format):
    value = build.BUILDERS[format](7)
    plain, decode = DECODERS[format](value), DECODERS[format]
    assert decode(BOM_UTF8 + value + b"\r\n") == plain
    spaced = decode(json.dumps(json.loads(value), indent=2, sort_keys=True).encode())
    assert (spaced.position, spaced.columns) == (plain.position, plain.columns)


def test_digests_and_fingerprints_are_the_same_in_another_process():
    values = [build.debezium(7, connector=name) for name in ("postgresql", "mysql", "oracle")]
    program = f"from tlsync.debezium import decode; print(list(map(decode, {values})))"
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.strip() == str(list(map(debezium.decode, values)))


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"", Reason.FOREIGN),
        (b"\0\0\0\0\1Secret", Reason.FOREIGN),
        (b'["Secret"]', Reason.FOREIGN),
        (b'{"customer":"Secret"}', Reason.FOREIGN),
        (b'{"after":{"customer":"Secret', Reason.TRUNCATED),
        (b'{"after":Secret}', Reason.MALFORMED),
        (b'{"op_type":["Secret"],"payload":"Secret"}', Reason.MALFORMED),
        (b'{"a":' + b"[" * 100_000, Reason.MALFORMED),
    ],
    ids=lambda value: str(value)[:30],
)
@each_format
def test_an_error_names_its_reason_and_quotes_nothing(format, value, reason):
    with pytest.raises(Unreadable) as caught:
        DECODERS[format](value)
    assert caught.value.reason == reason
    assert "Secret" not in repr(caught.value)


@each_format
def test_an_invalid_table_name_becomes_unknown(format):
    for table in ("line\nbreak", "x" * 500):
        assert DECODERS[format](build.BUILDERS[format](1, table=table)).table == "_unknown"


UNEXPECTED_VALUES = st.sampled_from(
    [None, True, -1, 2**70, 1e300, "", "²", "9" * 5000, [], {}, [{}], {"a": []}]
)


@each_format
@given(data=st.data())
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
def test_any_field_may_hold_anything(format, data):
    connector = data.draw(st.sampled_from(["postgresql", "mysql", "oracle"]))
    options = {"connector": connector} if format == "debezium" else {}
    part = message = json.loads(build.BUILDERS[format](1, **options))
    while isinstance(part[key := data.draw(st.sampled_from(sorted(part)))], dict):
        if data.draw(st.integers(0, 3)) == 0:
            break
        part = part[key]
    part[key] = data.draw(UNEXPECTED_VALUES)
    with suppress(Unreadable):
        change = DECODERS[format](encode(message))
        assert abs(change.source_ms or 0) < 2**63 and (change.position or 0) >= 0


@pytest.mark.parametrize(
    "op_ts",
    [
        "2026-03-02 09:15:04.250213",
        "2026-03-02T09:15:04.25",
        "2026-03-02T08:15:04.250000000Z",
        "2026-03-02 16:15:04.250+08:00",
        1772439304.25,
        1772439304250,
        "1772439304250000",
    ],
)
def test_op_ts_is_read_in_each_form(op_ts):
    decoder = goldengate.Decoder(zone=ZoneInfo("Europe/Berlin"))
    assert decoder.decode(build.goldengate(1, op_ts=op_ts)).source_ms == START_MS + 250


@pytest.mark.parametrize("op_ts", ["02-MAR-26", "2026-03-02", "0001-01-01 00:00:00", 7, None])
def test_an_unparsable_time_is_unknown(op_ts):
    assert DECODERS["goldengate"](build.goldengate(1, op_ts=op_ts)).source_ms is None


@pytest.mark.parametrize("wrap", [dict, build.cloud_event])
@pytest.mark.parametrize("frame", [bytes, bytes.decode])
def test_a_message_of_data_streams_is_split_into_records(wrap, frame):
    records = [{"$schema": "any"}, build.object_metadata("ID"), build.data_stream_record("a/b")]
    parts = goldengate.split(frame(encode(list(map(wrap, records)))))
    changes = list(map(DECODERS["goldengate"], parts))
    assert [change.op for change in changes] == [Op.METADATA, Op.METADATA, Op.INSERT]
    assert (changes[2].pos, changes[2].position) == ("a/b", None)


def test_fields_can_be_renamed_even_to_the_handlers_names():
    decoder = goldengate.Decoder(goldengate.Fields(qual_table="table", op_type="op", after="data"))
    change = decoder.decode(encode({"table": "T", "op": "UPSERT", "pos": "12", "data": {"a": 1}}))
    assert (change.table, change.op, change.pos, change.position) == ("T", Op.UPSERT, "12", None)


def test_a_record_of_data_streams_that_also_has_table_keeps_its_position():
    record = build.data_stream_record("a/b") | {"table": "ORDERS"}
    change = DECODERS["goldengate"](encode(record))
    assert (change.table, change.pos, change.position) == ("SHOP.ORDERS", "a/b", None)


def test_oracles_commit_time_is_preferred():
    value = build.debezium(1, connector="oracle", commit_ts_ms=START_MS + 60_000)
    assert debezium.decode(value).source_ms == START_MS + 60_000


def test_another_connectors_events_have_no_order():
    change = debezium.decode(build.debezium(1, connector="informix", schema="dbo"))
    assert (change.table, change.position, change.digest) == ("dbo.orders", None, None)


@pytest.mark.parametrize(("snapshot", "op"), [("false", Op.DDL), ("true", Op.METADATA)])
def test_the_statements_of_a_snapshot_change_no_schema(snapshot, op):
    source = json.loads(build.debezium(1, connector="mysql", snapshot=snapshot))["source"]
    assert debezium.decode(encode({"source": source, "ddl": "CREATE TABLE"})).op == op


def test_a_declared_type_is_part_of_the_columns():
    def columns(kind):
        after = {"field": "after", "fields": [{"field": "id", "type": kind}]}
        value = {"schema": {"fields": [after]}, "payload": json.loads(build.debezium(1, "d"))}
        return debezium.decode(encode(value)).columns

    assert columns("int32") != columns("int64")
