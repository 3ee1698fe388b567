"""A shop's tables, copied by Debezium's source and sink in Kafka Connect, with a sidecar beside."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg

from tests.support.connect import ConnectWorker
from tests.support.shop import TABLES
from tests.support.sidecar import TOKEN, Sidecar
from tests.support.waiting import wait_for

MAX_RECORD = 50_000  # Bytes. With errors.tolerance, Connect drops a larger record and goes on.


class Pipeline(ExitStack):
    def __init__(self, folder, kafka, shop, postgres):
        super().__init__()
        self.shop, self._kafka, self._postgres = shop, kafka, postgres
        self._copy = f"copy_of_{shop.name}"
        self.source, self.sinks = (
            ConnectWorker(folder / "source", kafka),
            ConnectWorker(folder / "sinks", kafka),
        )
        self.sidecar = Sidecar(folder / "sidecar", self._config(late_after="10m"))

    def start(self, **connector):
        self._postgres.execute(f"CREATE DATABASE {self._copy}")
        self.shop.execute(*(self.shop.insert(table, 50) for table in TABLES))
        for each in (self.source, self.sinks, self.sidecar):
            self.callback(each.close)
            each.launch()
        for each in (self.source, self.sinks, self.sidecar):
            each.wait_until_ready()
        self._connector = self.shop.connector(**connector)
        self.source.configure("source", self._connector)
        wait_for(lambda: set(map(self.shop.topic, TABLES)) <= self._kafka.topics())
        for table in TABLES:
            self.sinks.configure(self._sink(table), self._sink_config(table))
        self.wait_until_equal()
        return self

    def work_through_kills(self, kills):
        """Kills the connector amid work, at times within a large transaction or a snapshot."""
        shop, rng = self.shop, random.Random(2)
        for number in range(kills):
            with ThreadPoolExecutor(1) as pool:
                work = pool.submit(self._work, number)
                time.sleep(rng.uniform(1.5, 4))
                self.source.kill_with_offsets_saved()
                if number % 3 == 1:
                    self.sidecar.kill()
                work.result()
            if not self.sidecar.running:
                self.sidecar.start()
            self.source.start()
        shop.work(20)
        self.wait_until_equal()
        self.sidecar.settle()
        wait_for(lambda: [each["waiting"] for each in self.transactions()], equals=[0, 0])
        assert (self.sidecar.gaps(), self.sidecar.metric("stops_total")) == ([], 0)
        assert self.sidecar.metric("blind_spots_total") == 0
        assert self.sidecar.metric("invalid_records_total") in (None, 0)

    def lose_rows(self, table):
        """Two of a transaction's five rows never reach Kafka. Returns the gap, once repaired."""
        shop, sidecar, sink = self.shop, self.sidecar, self._sink(table)
        sidecar.configure(self._config(late_after="3s"))
        sidecar.restart()
        limit = {"errors.tolerance": "all", "producer.override.max.request.size": MAX_RECORD}
        self.source.configure("source", self._connector | limit)
        shop.execute(shop.insert(table, 3), shop.insert(table, 2, note="x" * MAX_RECORD))
        gap = sidecar.wait_for_only_gap(stream=table, cause="missing", records=2)
        assert gap["lost"]["tables"] == {f"{shop.schema}.{table}": 2}
        self.sinks.wait_for_state(sink, "PAUSED")
        assert len(self._differing(table)) == 2

        self.source.configure("source", self._connector)
        receiver = f"/api/v1/streams/{table}/receivers/sink"
        steps = sidecar.get(f"{receiver}/recovery").json()["steps"]
        (signal,) = [c for step in steps for c in step["commands"] if c.startswith("INSERT")]
        shop.execute(signal)
        for action in ("ack", "resume"):
            answer = sidecar.post(f"{receiver}/{action}", {"reason": "snapshot"}, token=TOKEN)
            assert answer.code == 200, answer.text
        self.wait_until_equal()
        sidecar.settle(4)
        assert [each["state"] for each in sidecar.gaps() if not each["ended_at"]] == []
        assert "Secret" not in sidecar.everything_shown()
        return gap

    def lose_offsets(self, table):
        """The connector comes back with a snapshot, and skips a delete. Returns the warning."""
        shop = self.shop
        self.source.lose_offsets()
        ((deleted,),) = shop.execute(f"SELECT min(id) FROM {table}")
        shop.execute(f"DELETE FROM {table} WHERE id = {deleted}", shop.insert(table))
        self.source.start()
        wait_for(lambda: self._differing(table), equals=[deleted], timeout=240)
        warning = self.sidecar.wait_for_health("warn", "a new snapshot began", stream=table)
        assert [each for each in self.sidecar.gaps() if not each["ended_at"]] == []
        return warning

    def transactions(self):
        return [stream["transactions"] for stream in self.sidecar.status()["streams"]]

    def wait_until_equal(self):
        def differing():
            return {table: ids[:20] for table in TABLES if (ids := self._differing(table))}

        wait_for(differing, equals={}, timeout=240, ignoring=[psycopg.Error])

    def _work(self, number):
        shop = self.shop
        shop.work(30)
        if number % 2:
            data = f'{{"data-collections": ["{shop.schema}.items"]}}'
            shop.execute(
                f"INSERT INTO debezium_signal VALUES ('{number}', 'execute-snapshot', '{data}')"
            )
        for _ in range(3):
            shop.execute(shop.insert("orders", 1_000), shop.insert("items", 300))
            shop.work(15)

    def _differing(self, table):
        """The ids of the rows in which the copy is not like its source."""
        query = f"SELECT id, note FROM {table}"
        rows, copies = self.shop.execute(query), self._postgres.execute(query, database=self._copy)
        return sorted({id for id, _ in set(rows) ^ set(copies)})

    def _sink(self, table):
        return f"{self.shop.name}-{table}"

    def _sink_config(self, table):
        return {
            "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
            "topics": self.shop.topic(table),
            "connection.url": f"jdbc:postgresql://127.0.0.1:{self._postgres.port}/{self._copy}",
            "connection.username": "postgres",
            "connection.password": "unused",
            "connection.pool.min_size": 1,
            "insert.mode": "upsert",
            "delete.enabled": True,
            "primary.key.mode": "record_key",
            "schema.evolution": "basic",
            "use.reduction.buffer": True,
            "collection.name.format": table,
        }

    def _config(self, late_after):
        def stream(table):
            sink = {"name": "sink", "group": f"connect-{self._sink(table)}", "idempotent": True}
            sink |= {"stop_on_gap": True, "brakes": [self.sinks.brake(self._sink(table))]}
            own = {"name": table, "topic": self.shop.topic(table), "format": "debezium"}
            debezium = {"transaction_topic": f"{self.shop.name}.transaction"}
            return own | {"debezium": debezium, "late_after": late_after, "receivers": [sink]}

        return {"kafka": self._kafka.client_config(), "streams": list(map(stream, TABLES))}
