"""Keeps a copy of the shop in SQLite, behind the guard."""

import json
import sqlite3
import time
from xml.etree.ElementTree import fromstring

from confluent_kafka import Consumer, TopicPartition

from exporter.demo.broker import PARTITION, TOPIC
from exporter.demo.sender import Rows
from exporter.formats.base import Message
from tlsync import Guard, Refused, Sidecar, SqlCheckpoints, toplogic
from tlsync.toplogic.header import read_header

BATCH_SIZE = 500
RETRY_AFTER = 1.0

_STATEMENTS = {
    "add": "INSERT INTO copy VALUES (:table, :id, :values)",
    "update": "UPDATE copy SET row = json_patch(row, :values) WHERE name = :table AND id = :id",
    "delete": "DELETE FROM copy WHERE name = :table AND id = :id",
}


class DemoReceiver:
    def __init__(self, consumer: Consumer, database: sqlite3.Connection, sidecar: Sidecar) -> None:
        self._consumer, self._database = consumer, database
        database.execute("CREATE TABLE copy (name, id, row, PRIMARY KEY (name, id))")
        self.guard = Guard(SqlCheckpoints(database, sqlite3.paramstyle), sidecar, interval=0.2)
        self._retry_at = 0.0

    def rows(self) -> Rows:
        rows = self._database.execute("SELECT name, id, row FROM copy")
        return {(table, id): json.loads(row) for table, id, row in rows}

    def process_batch(self) -> None:
        """Applies the waiting records, unless the receiver is stopped. It does not wait for any."""
        consumer, stats = self._consumer, self.guard.stats
        if self.guard.gate.stopped or time.monotonic() < self._retry_at:
            # Unassign, so as to resume from the group's offset, which a repair may move.
            consumer.unassign()
            return
        if not consumer.assignment():
            consumer.assign([TopicPartition(TOPIC, PARTITION)])
        with stats.timing("receive"):
            batch: list[Message] = [
                each for each in consumer.consume(BATCH_SIZE, 0) if not each.error()
            ]
        done = None
        try:
            for index, message in enumerate(batch):
                stats.queue(len(batch) - index, message.timestamp()[1] / 1000)
                self._apply(message.value())
                done = message
        except Refused:
            consumer.unassign()
            self._retry_at = time.monotonic() + RETRY_AFTER
        stats.queue(0)
        if done is not None:
            consumer.commit(message=done, asynchronous=False)

    def _apply(self, value: bytes) -> None:
        with self.guard.transaction():
            if self.guard.admit(toplogic.decode(value)):
                for operation in fromstring(value[read_header(value).size :]):
                    values = {prop.attrib["name"]: prop.attrib["value"] for prop in operation}
                    row = {"table": operation.attrib["type"], "id": int(operation.attrib["id"])}
                    row["values"] = json.dumps(values)
                    self._database.execute(_STATEMENTS[operation.tag], row)
