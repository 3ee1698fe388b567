"""Messages of GoldenGate, DataWorks and Debezium, shaped as their manuals describe them."""

import json
from datetime import UTC, datetime

START_MS = 1_772_439_304_000  # 2026-03-02 08:15:04 UTC
SIZE = 1024


def encode(value):
    return json.dumps(value, separators=(",", ":")).encode()


def row(number, **more):
    return {"id": number, "customer": f"customer {number}", "amount": 19.5, "open": True} | more


def _time(position, time_ms):
    return START_MS + position if time_ms is None else time_ms


def _op_ts(time_ms):
    return f"{datetime.fromtimestamp(time_ms / 1000, UTC):%Y-%m-%d %H:%M:%S.%f}"


def _images(image, has_before, has_after):
    return {"before": image if has_before else None, "after": image if has_after else None}


def goldengate(position, op="I", table="SHOP.ORDERS", *, image=None, time_ms=None, **more):
    """A message of the Kafka handler."""
    time = _op_ts(_time(position, time_ms))
    head = {"table": table, "op_type": op, "op_ts": time, "current_ts": time.replace(" ", "T")}
    images = _images(image or row(position), op in "UD", op in "IU")
    return encode(head | {"pos": f"{position:020}"} | {k: v for k, v in images.items() if v} | more)


def data_stream_record(pos, op="INSERT", table="SHOP.ORDERS", *, time_ms=START_MS, **more):
    """A record of Data Streams, not yet encoded: a message is an array of them."""
    head = {"qual_table": table, "op_type": op, "op_ts": _op_ts(time_ms), "pos": pos}
    return head | ({"ddl": "ALTER TABLE"} if op == "DDL" else {"after": row(1)}) | more


def object_metadata(*columns):
    listed = [{"name": name, "type": "VARCHAR2"} for name in columns]
    return {"op_type": "OBJECT_METADATA", "qual_table": "SHOP.ORDERS", "columns": listed}


def cloud_event(record):
    return {"specversion": "1.0", "id": "1", "source": "ogg", "type": "change", "data": record}


def dataworks(position, op="INSERT", table="orders", *, image=None, time_ms=None):
    image, time = image or row(position), _time(position, time_ms)
    has_before, has_after = op in ("UPDATE_BEFOR", "DELETE"), op in ("INSERT", "UPDATE_AFTER")
    columns = [{"name": name, "type": "STRING"} for name in image]
    schema = {
        "dataColumn": columns if has_before or has_after else None,
        "primaryKey": ["id"],
        "source": {"dbType": "MySQL", "dbName": "shop", "tableName": table},
    }
    payload = _images({"dataColumn": image}, has_before, has_after) | {
        "sequenceId": str(1_620_457_642_589_000_000 + position),
        "timestamp": {"eventTime": time, "systemTime": time + 5, "checkpointTime": time},
        "op": op,
        "ddl": {"text": "ALTER TABLE"} if op == "ALTER" else None,
    }
    return encode({"schema": schema, "payload": payload, "version": "0.0.1"})


def dataworks_heartbeat(time_ms=START_MS):
    times = {"eventTime": time_ms, "checkpointTime": time_ms}
    payload = {"before": None, "after": None, "sequenceId": None, "timestamp": times}
    schema = {"dataColumn": None, "primaryKey": None, "source": None}
    return encode({"schema": schema, "payload": payload | {"op": "MHEARTBEAT"}, "version": "0.0.1"})


def debezium(
    position, op="c", table="orders", *, image=None, time_ms=None, connector="postgresql", **source
):
    """An envelope with no schema. Further keywords go into its source."""
    time = _time(position, time_ms)
    own = {
        "postgresql": {
            "sequence": f'["{24_000_000 + position}","{24_000_001 + position}"]',
            "schema": "public",
            "txId": 700,
            "lsn": 24_000_001 + position,
        },
        "mysql": {"server_id": 1, "file": "binlog.000003", "pos": position, "row": 0},
        "oracle": {"schema": "SHOP", "scn": str(position), "commit_scn": str(position), "ssn": 0},
    }.get(connector, {})
    common = {"version": "3.6.1.Final", "connector": connector, "name": "shop", "ts_ms": time}
    where = {"snapshot": "true" if op == "r" else "false", "db": "shop", "table": table}
    tail = {"source": common | where | own | source, "op": op, "ts_ms": time + 5}
    return encode(_images(image or row(position), op in "ud", op in "cur") | tail)


def with_transaction(value, id, number):
    order = {"total_order": number, "data_collection_order": number}
    return encode(json.loads(value) | {"transaction": {"id": id, **order}})


def transaction_mark(id, counts=None, time_ms=START_MS):
    """An END with these counts by table, or else a BEGIN."""
    tables = counts and [{"data_collection": t, "event_count": n} for t, n in counts.items()]
    mark = {"status": "END" if counts else "BEGIN", "id": id, "ts_ms": time_ms}
    return encode(
        mark | {"event_count": counts and sum(counts.values()), "data_collections": tables}
    )


def debezium_cloud_event(value):
    """As Debezium's converter writes an envelope: numbers of 64 bits become text."""
    event = json.loads(value)
    fields = event["source"] | {"op": event["op"]}
    fields |= {f"tx{name}": each for name, each in event.get("transaction", {}).items()}
    extensions = {
        f"iodebezium{name.replace('_', '')}": str(each) if isinstance(each, int) else each
        for name, each in fields.items()
    }
    head = {"source": "/debezium/postgresql/shop", "specversion": "1.0", "id": "1"}
    head["type"] = "io.debezium.connector.postgresql.DataChangeEvent"
    return encode(head | extensions | {"data": {k: event[k] for k in ("before", "after")}})


def canal(position, type="INSERT", table="orders", *, rows=1, image=None, time_ms=None):
    time, is_ddl = _time(position, time_ms), type in ("ALTER", "TRUNCATE")
    data = None if is_ddl else [image or row(position + number) for number in range(rows)]
    head = {"id": 7, "database": "shop", "table": table, "type": type, "isDdl": is_ddl}
    return encode(head | {"es": time, "ts": time + 5, "data": data, "old": None})


def debezium_heartbeat():
    return encode({"ts_ms": START_MS})


BUILDERS = {"goldengate": goldengate, "dataworks": dataworks, "debezium": debezium}


def sized(format, position):
    """An insert into one of ten tables, of eight columns, filled to `SIZE` bytes."""

    def build(note):
        image = row(position, city="Bonn", placed_at=START_MS, coupon=None, note=note)
        return BUILDERS[format](position, table=f"table_{position % 10}", image=image)

    return build("x" * (SIZE - len(build(""))))
