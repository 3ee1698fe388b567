"""A source database with two tables, a seeded workload, and Debezium's connector for it."""

import random
import uuid
from contextlib import closing
from itertools import count

import psycopg

from tests.support.debezium import postgres_connector

TABLES = ("orders", "items")


class Shop:
    def __init__(self, server, name):
        self.name, self._server = name, server
        self._rng, self._ids = random.Random(1), count(1)
        for table in TABLES:
            self.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, note text)")
        columns = "id varchar(64) PRIMARY KEY, type varchar(32), data varchar(2048)"
        self.execute(f"CREATE TABLE debezium_signal ({columns})")

    def execute(self, *statements, commit=True):
        """In one transaction. Returns the last one's rows."""
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
            rows = list(cursor.fetchall()) if cursor.description else None
            connection.commit() if commit else connection.rollback()
            return rows

    def topic(self, table):
        return f"{self.name}.{self.schema}.{table}"

    def connector(self, **settings):
        return {
            "topic.prefix": self.name,
            "database.hostname": "127.0.0.1",
            "database.port": self._server.port,
            "poll.interval.ms": 50,
            "provide.transaction.metadata": True,
            "signal.data.collection": f"{self.schema}.debezium_signal",
            "topic.creation.default.partitions": 3,
            "topic.creation.default.replication.factor": 1,
            **self.own_settings(),
            **settings,
        }

    def insert(self, table, rows=1, note="Secret"):
        values = ", ".join(f"({next(self._ids)}, '{note}')" for _ in range(rows))
        return f"INSERT INTO {table} VALUES {values}"

    def work(self, transactions):
        """Inserts, updates, deletes and changes of keys. One in six is rolled back."""
        for _ in range(transactions):
            statements = [self._statement() for _ in range(self._rng.randint(1, 4))]
            self.execute(*statements, commit=self._rng.random() > 1 / 6)

    def _statement(self):
        table, latest = self._rng.choice(TABLES), next(self._ids)
        some = f"id BETWEEN {(low := self._rng.randrange(latest))} AND {low + 9}"
        return self._rng.choice(
            [
                self.insert(table, self._rng.choice([1, 3, 20])),
                f"UPDATE {table} SET note = 'Secret {latest}' WHERE {some}",
                f"UPDATE {table} SET id = -id WHERE {some}",
                f"DELETE FROM {table} WHERE {some}",
            ]
        )


class PostgresShop(Shop):
    schema = "public"

    def __init__(self, postgres):
        postgres.execute(f"CREATE DATABASE {(name := _new_name())}")
        super().__init__(postgres, name)

    def connect(self):
        return psycopg.connect(self._server.url(self.name, "postgresql"))

    def work(self, transactions):
        super().work(transactions)
        self.execute("SELECT pg_logical_emit_message(false, 'outside', 'any transaction')")

    def own_settings(self):
        return postgres_connector(self.name)


class MariaDbShop(Shop):
    def __init__(self, mariadb):
        self.schema = _new_name()
        with closing(mariadb.connect()) as connection:
            connection.cursor().execute(f"CREATE DATABASE {self.schema}")
        super().__init__(mariadb, self.schema)

    def connect(self):
        return self._server.connect(self.name)

    def own_settings(self):
        return {
            "connector.class": "io.debezium.connector.mariadb.MariaDbConnector",
            "database.user": "root",
            "database.server.id": 2,
            "database.include.list": self.name,
            "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
            "schema.history.internal.file.filename": f"{self.name}.history",
        }


def _new_name():
    return f"shop_{uuid.uuid4().hex[:8]}"
