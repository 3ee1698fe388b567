"""The demo's pipeline: an invented shop, its sender, an embedded broker and a receiver."""

import json
import logging
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from random import Random
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

from confluent_kafka import Consumer, Producer, TopicPartition

from exporter.formats.base import Message
from tlsync import NOTHING, Changeset, Guard, Refused, Sidecar, SqlCheckpoints, toplogic
from tlsync.toplogic.header import read_header

TOPIC = "DATA_CHANGE"
GROUP = "kb-consumer-group-1"
PARTITION = 0  # The broker always creates four partitions, but a chain belongs on one.
BROKERS = 3  # Each partition then has three replicas, so the doctor finds no risk there.
ORIGIN = "4711"
RETRY_CHANCE = 0.02
MAX_HISTORY = 5_000  # More changesets than are sent while a loss is being repaired.
BATCH = 500
RETRY_AFTER = 1.0

_QUIET = {"logger": logging.getLogger("librdkafka"), "log_level": 2}


class DemoBroker:
    """librdkafka's embedded broker, which lives as long as the client that created it.

    It drops a partition's oldest records beyond about 5 MiB, as retention would.
    """

    def __init__(self) -> None:
        self._producer = Producer({"test.mock.num.brokers": BROKERS, "linger.ms": 0, **_QUIET})
        broker, *_ = self._producer.list_topics(TOPIC, timeout=30).brokers.values()
        self.address = f"{broker.host}:{broker.port}"

    def send(self, value: bytes) -> None:
        self._producer.produce(TOPIC, value, partition=PARTITION)
        self._producer.flush()

    def consumer(self) -> Consumer:
        return Consumer(
            {
                "bootstrap.servers": self.address,
                "group.id": GROUP,
                "enable.auto.commit": False,
                "auto.offset.reset": "earliest",
                "fetch.wait.max.ms": 20,  # This broker waits that long even if records arrive.
                **_QUIET,
            }
        )

    def move_group(self, offset: int) -> None:
        with closing(self.consumer()) as consumer:
            consumer.commit(offsets=[TopicPartition(TOPIC, PARTITION, offset)], asynchronous=False)

    def close(self) -> None:
        self._producer.close()


Row = dict[str, str]
Rows = dict[tuple[str, int], Row]  # By table and id.


class RowChange(NamedTuple):
    kind: str
    table: str
    id: int
    values: Row


class _Table(NamedTuple):
    name: str
    share: int  # The table's weight among all operations.
    max_rows: int
    columns: dict[str, Callable[[Random], object]]


def _one_of(*choices: str) -> Callable[[Random], str]:
    return lambda random: random.choice(choices)


def _count(maximum: int) -> Callable[[Random], int]:
    return lambda random: random.randint(1, maximum)


def _price(random: Random) -> str:
    return f"{random.lognormvariate(3.5, 1):.2f}"


_STATUS = _one_of("placed", "paid", "packed", "shipped", "returned")
_TABLES = [
    _Table("OrderLine", 8, 600, {"sku": _count(5_000), "quantity": _count(6), "price": _price}),
    _Table("Order", 5, 200, {"status": _STATUS, "total": _price}),
    _Table("Stock", 4, 40, {"onHand": _count(900), "site": _one_of("Leeds", "Lyon", "Łódź")}),
    _Table("Invoice", 2, 150, {"amount": _price, "terms": _one_of("prepaid", "net 30")}),
    _Table("Customer", 1, 80, {"tier": _one_of("retail", "trade"), "creditLimit": _count(9_000)}),
]


class Shop:
    """Makes random transactions. Its tables stay small however long it runs."""

    def __init__(self, random: Random) -> None:
        self.rows: Rows = {}
        self._random, self._last_id = random, 1_000

    def transact(self) -> list[RowChange]:
        return list(self._operations(self._random.randint(1, 4)))

    def _operations(self, count: int) -> Iterator[RowChange]:
        random = self._random
        for table in random.choices(_TABLES, [each.share for each in _TABLES], k=count):
            ids = [id for name, id in self.rows if name == table.name]
            values = {name: str(make(random)) for name, make in table.columns.items()}
            if not ids or (len(ids) < table.max_rows and random.random() < 0.45):
                self._last_id += 1
                self.rows[table.name, self._last_id] = dict(values)
                yield RowChange("add", table.name, self._last_id, values)
            elif random.random() < 0.85:
                id, changed = random.choice(ids), dict([random.choice(list(values.items()))])
                self.rows[table.name, id] |= changed
                yield RowChange("update", table.name, id, changed)
            else:
                del self.rows[table.name, ids[0]]
                yield RowChange("delete", table.name, ids[0], {})


class DemoSender:
    """Sends the shop's transactions as TL-Sync messages, and loses some on request."""

    def __init__(self, broker: DemoBroker, random: Random) -> None:
        self.shop = Shop(random)
        self.revision = NOTHING
        self._broker, self._random = broker, random
        self._history: deque[tuple[int, bytes]] = deque(maxlen=MAX_HISTORY)

    def send(self, padding: int = 0) -> None:
        message = self._commit(padding)
        self._broker.send(message)
        if self._random.random() < RETRY_CHANCE and not padding:
            self._broker.send(message)

    def lose(self, count: int) -> list[int]:
        """Commits changesets that never reach the broker, and returns their revisions."""
        revisions = []
        for _ in range(count):
            self._commit()
            revisions.append(self.revision)
        return revisions

    def resend(self, after: int) -> int:
        copies = [message for revision, message in self._history if revision > after]
        for message in copies:
            self._broker.send(message)
        return len(copies)

    def _commit(self, padding: int = 0) -> bytes:
        # Skip some revisions, as a real sender does for commits that concern no receiver.
        previous = self.revision
        self.revision = max(previous, 100) + self._random.randint(1, 3)
        changeset = Changeset(ORIGIN, self.revision, previous, int(time.time() * 1000))
        body = b"".join(map(_xml, self.shop.transact()))
        message = toplogic.encode(changeset, body, author="shop", message=" " * padding or None)
        self._history.append((self.revision, message))
        return message


def _xml(operation: RowChange) -> bytes:
    element = Element(operation.kind, type=operation.table, id=str(operation.id))
    for name, value in operation.values.items():
        SubElement(element, "prop", name=name, value=value)
    return tostring(element, encoding="unicode", short_empty_elements=False).encode()


_STATEMENTS = {
    "add": "INSERT INTO copy VALUES (:table, :id, :values)",
    "update": "UPDATE copy SET row = json_patch(row, :values) WHERE name = :table AND id = :id",
    "delete": "DELETE FROM copy WHERE name = :table AND id = :id",
}


class DemoReceiver:
    """Keeps a copy of the shop in SQLite, behind the guard."""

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
            batch: list[Message] = [each for each in consumer.consume(BATCH, 0) if not each.error()]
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
