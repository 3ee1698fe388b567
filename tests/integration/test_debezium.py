"""Debezium's engine reads PostgreSQL into Apache Kafka, and the counts equal what the SQL did."""

import uuid
from collections import Counter
from functools import partial

import psycopg

from tests.support.debezium import Debezium
from tests.support.sidecar import Sidecar
from tests.support.waiting import wait_for

ORDERS, NOTES = "public.orders", "public.notes"
STREAMS = ("with-schemas", "without-schemas")


def counts(stream):
    tables = stream["changes"]["tables"]
    return {
        "operations": {(each["table"], each["op"]): each["count"] for each in stream["operations"]},
        "changesets": stream["changesets"],
        "duplicates": stream["duplicates"],
        "invalid": stream["invalid"],
        "disorder": sum(each["disorder"] for each in tables),
        "schema_changes": {each["table"]: each["schema_changes"] for each in tables},
        "loading": {each["table"]: each["loading"] for each in tables},
    }


def test_the_counts_equal_what_the_sql_did(kafka, postgres, new_topic, start, cleanup):
    database = f"shop_{uuid.uuid4().hex}"
    postgres.execute(f"CREATE DATABASE {database}")
    sql = partial(postgres.execute, database=database)
    slow = cleanup.enter_context(psycopg.connect(postgres.url(database, "postgresql")))
    topics = [new_topic(kafka, partitions=3) for _ in STREAMS]
    streams = [
        {"name": name, "topic": topic.name, "format": "debezium"}
        for name, topic in zip(STREAMS, topics, strict=True)
    ]
    sidecar = start(Sidecar, {"kafka": kafka.client_config(), "streams": streams})
    sidecar.settle()
    done = Counter()

    def expect(new, *, duplicates=0, schema_changes=0):
        done.update(new)
        expected = {
            "operations": done,
            "changesets": done.total(),
            "duplicates": duplicates,
            "invalid": {},
            "disorder": 0,
            "schema_changes": {ORDERS: schema_changes, NOTES: 0},
            "loading": {ORDERS: False, NOTES: False},
        }
        wait_for(
            lambda: list(map(counts, sidecar.status()["streams"])),
            equals=[expected, expected],
            timeout=120,
        )

    sql("CREATE TABLE orders (id int PRIMARY KEY, customer text)")
    sql("CREATE TABLE notes (id int PRIMARY KEY, note text)")
    sql("INSERT INTO orders SELECT n, 'Secret Ltd' FROM generate_series(1, 20) n")
    sql("INSERT INTO notes VALUES (1, 'a'), (2, 'b')")
    debezium = start(
        Debezium, postgres, database, with_schemas=topics[0], without_schemas=topics[1]
    )
    expect({(ORDERS, "snapshot"): 20, (NOTES, "snapshot"): 2})

    # The slow transaction writes first and commits last, so the log positions fall.
    slow.execute("INSERT INTO orders SELECT n, 'slow' FROM generate_series(101, 110) n")
    sql("INSERT INTO orders SELECT n, 'quick' FROM generate_series(111, 120) n")
    slow.execute("UPDATE orders SET customer = 'same' WHERE id = 1")
    slow.execute("UPDATE orders SET customer = 'same' WHERE id = 1")
    slow.commit()
    expect({(ORDERS, "insert"): 20, (ORDERS, "update"): 2})

    # A key update is a delete and an insert at one position, and COPY puts many rows at one.
    sql("UPDATE orders SET id = 200 WHERE id = 2")
    sql("DELETE FROM orders WHERE id = 3")
    with slow.cursor().copy("COPY notes FROM STDIN") as copy:
        for number in range(10, 40):
            copy.write_row((number, "copied"))
    slow.commit()
    expect({(ORDERS, "insert"): 1, (ORDERS, "delete"): 2, (NOTES, "insert"): 30})

    # A transaction stays open across a clean restart, which sends nothing again.
    slow.execute("INSERT INTO orders SELECT n, 'slow' FROM generate_series(301, 310) n")
    sql("INSERT INTO orders SELECT n, 'quick' FROM generate_series(311, 320) n")
    expect({(ORDERS, "insert"): 10})
    # Its next heartbeats come once it has saved its offsets.
    for _ in range(2):
        before = sidecar.metric("received_offset")
        wait_for(lambda before=before: sidecar.metric("received_offset") > before + 1)
    debezium.stop()
    slow.commit()
    debezium.save_offsets(False)
    debezium.start()
    sql("ALTER TABLE orders ADD COLUMN city text")
    sql("UPDATE orders SET city = 'Bonn' WHERE id BETWEEN 11 AND 20")
    sql("DELETE FROM notes WHERE id = 1")
    unsaved = Counter({(ORDERS, "insert"): 10, (ORDERS, "update"): 10, (NOTES, "delete"): 1})
    expect(unsaved, schema_changes=1)

    # Both are killed. The connector sends again what it had not saved, and then goes on.
    debezium.kill()
    sidecar.kill()
    sql("TRUNCATE notes")
    debezium.start()
    sidecar.start()
    expect(unsaved + Counter({(NOTES, "truncate"): 1}), duplicates=21, schema_changes=1)

    assert sidecar.health()["status"] == "pass"
    assert sidecar.metric("schema_changes_total", stream=STREAMS[1], table=ORDERS) == 1
    assert "Secret" not in sidecar.everything_shown()
