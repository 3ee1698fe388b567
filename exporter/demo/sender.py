"""An invented shop, and a sender of its transactions that loses some on request."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from exporter.demo.broker import DemoBroker
from tlsync import NOTHING, Changeset, toplogic

Row = dict[str, str]
Rows = dict[tuple[str, int], Row]  # By table and id.
ORIGIN = "4711"
RETRY_CHANCE = 0.02
MAX_HISTORY = 5_000  # More changesets than are sent while a loss is being repaired.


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
    def __init__(self, broker: DemoBroker, random: Random) -> None:
        self.shop = Shop(random)
        self.revision = NOTHING
        self._broker, self._random = broker, random
        self._history: deque[tuple[int, bytes]] = deque(maxlen=MAX_HISTORY)

    def send(self) -> None:
        message = self._commit()
        self._broker.send(message)
        if self._random.random() < RETRY_CHANCE:
            self._broker.send(message)

    def lose(self, count: int) -> list[int]:
        """Commits changesets that never reach the broker, and returns their revisions."""
        revisions = []
        for _ in range(count):
            self._commit()
            revisions.append(self.revision)
        return revisions

    def resend(self, after: int) -> int:
        """Sends every changeset after the revision again, and returns how many."""
        copies = [message for revision, message in self._history if revision > after]
        for message in copies:
            self._broker.send(message)
        return len(copies)

    def _commit(self) -> bytes:
        # Skip some revisions, as a real sender does for commits that concern no receiver.
        previous, self.revision = (
            self.revision,
            max(self.revision, 100) + self._random.randint(1, 3),
        )
        changeset = Changeset(ORIGIN, self.revision, previous, int(time.time() * 1000))
        body = b"".join(map(_xml, self.shop.transact()))
        message = toplogic.encode(changeset, body, author="shop")
        self._history.append((self.revision, message))
        return message


def _xml(operation: RowChange) -> bytes:
    element = Element(operation.kind, type=operation.table, id=str(operation.id))
    for name, value in operation.values.items():
        SubElement(element, "prop", name=name, value=value)
    return tostring(element, encoding="unicode", short_empty_elements=False).encode()
