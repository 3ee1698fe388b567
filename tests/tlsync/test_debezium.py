"""Each form of Debezium's events. `make debezium-campaign` has them from the real converters."""

import json

import pytest
from msgspec.structs import replace

from tests.support import changes as build
from tests.support.changes import START_MS, encode
from tlsync import Op, Reason, Unreadable, debezium
from tlsync.change import Load, TransactionRow
from tlsync.debezium.positions import describe_position
from tlsync.debezium.transactions import decode_end

SEQUENCE = '["24000007","24000008"]'
ADDED = {"op": "u", "schema": "public", "table": "orders", "source_ts_ms": START_MS + 7}


def outline(change):
    return change.op, change.table, change.source_ms, change.position


def test_a_cloud_event_says_all_that_its_envelope_did():
    envelope = build.with_transaction(build.debezium(7, "u"), "700:24000008", 2)
    change = debezium.decode(envelope)
    assert change.transaction == TransactionRow("700", 2)
    assert debezium.decode(build.debezium_cloud_event(envelope)) == change
    assert debezium.decode(encode(build.cloud_event(json.loads(envelope)))) == change


def test_a_cloud_event_with_avro_inside_is_read_by_its_attributes():
    event = json.loads(build.debezium_cloud_event(build.debezium(7, "u"))) | {"data": "AAAAAAEA"}
    assert outline(debezium.decode(encode(event))) == outline(
        debezium.decode(build.debezium(7, "u"))
    )


@pytest.mark.parametrize("prefix", ["__", "cdc_"])
@pytest.mark.parametrize("place", ["fields", "headers", "headers in JSON"])
def test_a_flattened_row_is_read_by_what_was_added(prefix, place):
    added = {prefix + name: each for name, each in (ADDED | {"sequence": SEQUENCE}).items()}
    text = json.dumps if place == "headers in JSON" else str
    headers = [] if place == "fields" else [(k, text(v).encode()) for k, v in added.items()]
    row = build.row(7, source="web", op=5) | ({} if headers else added)
    change = debezium.decode(encode({"schema": {}, "payload": row}), headers, prefix)
    assert outline(change) == outline(debezium.decode(build.debezium(7, "u")))
    assert change.is_flattened


def test_a_flattened_copy_has_the_same_digest_though_the_connectors_time_differs():
    def digest(**more):
        return debezium.decode(encode({"id": 1, "__sequence": SEQUENCE, **more})).digest

    assert digest(__ts_ms=1) == digest(__ts_ms=2) != digest(__ts_ms=1, note="other")


@pytest.mark.parametrize(
    ("value", "headers", "op"),
    [
        ({"id": 1, "__deleted": "true"}, {}, Op.DELETE),
        ({"id": 1, "__deleted": "false"}, {}, Op.UPSERT),
        ({"id": 1, "__snapshot": "true"}, {}, Op.SNAPSHOT),
        ({"id": 1}, {"__debezium.context.connectorName": b"mysql"}, Op.UPSERT),
        ({"ts_ms": 1}, {"__debezium.context.connectorName": b"mysql"}, Op.HEARTBEAT),
        (None, {"__op": b"d", "__table": b"orders"}, Op.DELETE),
        (None, {"__op": b"d", "__debezium.context.connectorName": b"mysql"}, Op.TOMBSTONE),
    ],
)
def test_what_a_flattened_record_with_few_fields_is(value, headers, op):
    assert debezium.decode(value and encode(value), headers.items()).op is op


def test_an_added_field_of_a_wrong_type_is_not_quoted():
    with pytest.raises(Unreadable) as caught:
        debezium.decode(encode({"__source_ts_ms": "Secret"}))
    assert (caught.value.reason, "Secret" in str(caught.value)) == (Reason.MALFORMED, False)


@pytest.mark.parametrize(
    ("source", "table"), [({"db": "a", "table": "b"}, "a.b"), (None, "_unknown")]
)
def test_flinks_envelope_needs_no_connector(source, table):
    event = {"before": None, "after": {"id": 1}, "op": "c", "source": source}
    assert outline(debezium.decode(encode(event))) == (Op.INSERT, table, None, None)


def test_mongodb_names_a_collection():
    value = build.debezium(7, table=None, connector="mongodb", collection="carts")
    assert debezium.decode(value).table == "shop.carts"


@pytest.mark.parametrize("connector", ["mysql", "postgresql", "sqlserver"])
@pytest.mark.parametrize(
    ("mark", "load"), [(True, Load.RUNNING), ("first", Load.RUNNING), ("last", Load.ALL_DONE)]
)
def test_an_insert_that_is_marked_as_a_snapshot_is_one(connector, mark, load):
    value = build.debezium(7, "c", connector=connector, snapshot=mark)
    change = debezium.decode(value)
    assert (change.op, change.load, debezium.skim(value)) == (Op.SNAPSHOT, load, None)


SQL_SERVER, DB2 = "00000027:00000758:{:04x}".format, "00000000:0000150f:{:016x}".format


@pytest.mark.parametrize(
    ("connector", "earlier", "later", "text"),
    [
        ("postgresql", {}, {"sequence": '["24000008","4294967297"]'}, "1/1"),
        ("oracle", {}, {"commit_scn": "9", "scn": "1"}, "9"),
        ("mariadb", {"file": "m.000009", "pos": 900}, {"file": "m.000010", "pos": 4}, "000010:4"),
        *(
            (
                name,
                {"commit_lsn": lsn(9), "change_lsn": lsn(8)},
                {"commit_lsn": lsn(10), "change_lsn": lsn(2)},
                lsn(10),
            )
            for name, lsn in (("sqlserver", SQL_SERVER), ("db2", DB2))
        ),
    ],
)
def test_positions_follow_the_order_of_commits(connector, earlier, later, text):
    first, second = (
        debezium.decode(build.debezium(7, connector=connector, **each)) for each in (earlier, later)
    )
    assert first.position < second.position
    assert describe_position(connector, second.position) == text


def test_sql_servers_own_name_for_a_table_begins_with_its_database():
    change = debezium.decode(build.debezium(7, connector="sqlserver", schema="dbo"))
    assert (change.table, change.full_table) == ("dbo.orders", "shop.dbo.orders")
    assert replace(change, catalog="").full_table == "dbo.orders"


@pytest.mark.parametrize(
    ("id", "joined_on"),
    [("700:24000008", "700"), ("3e11fa47-71ca:23", None), (SQL_SERVER(5), None), ("0-1-9", None)],
)
def test_only_postgresqls_transaction_id_loses_its_lsn(id, joined_on):
    end = decode_end(build.transaction_mark(id, {"public.orders": 2}))
    assert (end.id, end.row_counts) == (joined_on or id, {"public.orders": 2})
    assert decode_end(build.transaction_mark(id)) is None
