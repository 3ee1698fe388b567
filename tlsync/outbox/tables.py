"""The relay's side of the outbox's tables.

A record gets its partition and revision only after its transaction has committed, so a rollback
leaves no hole. They are saved before it is first sent, so every copy has the same link.
"""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

import msgspec

from tlsync.outbox.outbox import Outbox

MAX_TRIMMED = 10_000  # Rows of one chain in one transaction.

_Headers = list[tuple[str, bytes | None]]


class Replaced(Exception):
    """Another relay has taken over."""


@dataclass
class Chain:
    """Its revisions count from 1. Each field after the instance is the last one in that state."""

    topic: str
    partition: int
    instance: str
    linked: int = 0  # It has been given to a record.
    sent: int = 0  # The relay goes on after it. A resend moves this back,
    delivered: int = 0  # but not this.
    trimmed: int = 0

    @property
    def origin(self) -> str:
        return f"{self.instance}/{self.partition}"


class Row(NamedTuple):
    revision: int
    time_ms: int
    key: bytes | None
    value: bytes | None
    headers: _Headers


class Tables:
    """Every method blocks, and raises the driver's errors."""

    def __init__(self, outbox: Outbox, takeover_after: float) -> None:
        self._database, self._table = outbox.database, outbox.table
        self._connection, self._holder = outbox.database.connection, secrets.token_hex(16)
        self._takeover_after = takeover_after
        self._last_seen, self._seen_since = ("", 0), 0.0

    def take_over(self) -> bool:
        """Only one relay may work. Another does once that one's counter has stood still."""
        table = f"{self._table}_relay"
        ((holder, beat),) = self._database.select(f"SELECT holder, beat FROM {table}")
        if (holder, beat) != self._last_seen:
            self._last_seen, self._seen_since = (holder, beat), time.monotonic()
        is_free = not holder or time.monotonic() - self._seen_since >= self._takeover_after
        claim = f"UPDATE {table} SET holder = {{}} WHERE holder = {{}} AND beat = {{}}"
        is_ours = is_free and self._database.execute(claim, self._holder, holder, beat) == 1
        self._connection.commit()
        if is_ours:
            self._check_rollback()
        return is_ours

    def release(self) -> None:
        self._connection.rollback()
        statement = f"UPDATE {self._table}_relay SET holder = '' WHERE holder = {{}}"
        self._database.execute(statement, self._holder)
        self._connection.commit()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """For every change. It moves the counter, which locks others out. Raises Replaced."""
        try:
            self._beat()
            yield
            self._connection.commit()
        except BaseException:
            self._connection.rollback()
            raise

    def chains(self) -> list[Chain]:
        columns = "topic, part, instance, linked, sent, delivered, trimmed"
        return [Chain(*row) for row in self._read(f"SELECT {columns} FROM {self._table}_chain")]

    def new_topics(self) -> list[str]:
        """Those with records that have no revision yet."""
        query = f"SELECT DISTINCT topic FROM {self._table} WHERE revision IS NULL"
        return [topic for (topic,) in self._read(query)]

    def new_records(self, topic: str, limit: int) -> list[tuple[int, bytes | None]]:
        """Their ids and keys."""
        where = "WHERE topic = {} AND revision IS NULL ORDER BY id LIMIT {}"
        rows = self._read(f"SELECT id, record_key FROM {self._table} {where}", topic, limit)
        return [(id, _bytes(key)) for id, key in rows]

    def unsent(self, chain: Chain, limit: int) -> list[Row]:
        rows = self._read(
            f"SELECT revision, time_ms, record_key, record_value, headers FROM {self._table}"
            " WHERE topic = {} AND part = {} AND revision > {} ORDER BY revision LIMIT {}",
            *(chain.topic, chain.partition, chain.sent, limit),
        )
        return [
            Row(revision, ms, _bytes(key), _bytes(value), msgspec.json.decode(own, type=_Headers))
            for revision, ms, key, value, own in rows
        ]

    def oldest_undelivered_ms(self, topic: str, chains: list[Chain]) -> int | None:
        """The time of the first record that waits, of each chain and of those with no revision."""
        select = f"SELECT time_ms FROM {self._table} WHERE topic = {{}} AND"
        rows = self._read(f"{select} revision IS NULL ORDER BY id LIMIT 1", topic)
        for chain in (each for each in chains if each.delivered < each.linked):
            place = topic, chain.partition, chain.delivered + 1
            rows += self._read(f"{select} part = {{}} AND revision = {{}}", *place)
        return min((time_ms for (time_ms,) in rows), default=None)

    def link(self, places: list[tuple[int, int, int]]) -> None:
        """Takes the partition, revision and id of each record."""
        statement = f"UPDATE {self._table} SET part = {{}}, revision = {{}} WHERE id = {{}}"
        self._database.execute_many(statement, places)

    def save(self, chain: Chain) -> None:
        table, values = f"{self._table}_chain", astuple(chain)
        changes = "linked = {}, sent = {}, delivered = {}, trimmed = {}"
        update = f"UPDATE {table} SET {changes} WHERE topic = {{}} AND part = {{}}"
        if not self._database.execute(update, *values[3:], *values[:2]):
            self._database.execute(f"INSERT INTO {table} VALUES ({', '.join(['{}'] * 7)})", *values)

    def trim(self, chain: Chain, through: int, before_ms: int) -> None:
        """Delete the chain's first records, as far as they are this low and this old."""
        through = min(through, chain.sent, chain.trimmed + MAX_TRIMMED)
        own = f"FROM {self._table} WHERE topic = {{}} AND part = {{}} AND revision <= {{}}"
        query = f"SELECT revision {own} AND time_ms > {{}} ORDER BY revision LIMIT 1"
        place = chain.topic, chain.partition
        for (too_new,) in self._database.select(query, *place, through, before_ms):
            through = too_new - 1
        if through > chain.trimmed:
            self._database.execute(f"DELETE {own}", *place, through)
            chain.trimmed = through
            self.save(chain)

    def _read(self, query: str, *values: object) -> list[Any]:
        """Outside `transaction`. One that stayed open would hold back the database's cleaning."""
        rows = self._database.select(query, *values)
        self._connection.rollback()
        return rows

    def _beat(self) -> None:
        statement = f"UPDATE {self._table}_relay SET beat = beat + 1 WHERE holder = {{}}"
        if self._database.execute(statement, self._holder) != 1:
            raise Replaced

    def _check_rollback(self) -> None:
        query = f"SELECT beat FROM {self._table}_relay"
        ((before,),) = self._read(query)
        self._beat()
        self._connection.rollback()
        if [before] != [beat for (beat,) in self._read(query)]:
            raise ValueError("the relay's connection does not roll back: turn autocommit off")


def _bytes(data: bytes | memoryview | None) -> bytes | None:
    return None if data is None else bytes(data)
