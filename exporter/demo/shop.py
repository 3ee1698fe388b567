"""An invented shop, whose tables stay small however long it trades."""

from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

Row = dict[str, str]
Rows = dict[tuple[str, int], Row]  # By table and id.


class Operation(NamedTuple):
    kind: str
    table: str
    id: int
    values: Row


class _Table(NamedTuple):
    name: str
    share: int  # Of all operations.
    most_rows: int
    columns: dict[str, Callable[[Random], object]]


def _one_of(*choices: str) -> Callable[[Random], str]:
    return lambda random: random.choice(choices)


def _count(most: int) -> Callable[[Random], int]:
    return lambda random: random.randint(1, most)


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
    def __init__(self, random: Random) -> None:
        self.rows: Rows = {}
        self._random, self._last_id = random, 1_000

    def transact(self) -> list[Operation]:
        return list(self._operations(self._random.randint(1, 4)))

    def _operations(self, count: int) -> Iterator[Operation]:
        random = self._random
        for table in random.choices(_TABLES, [each.share for each in _TABLES], k=count):
            ids = [id for name, id in self.rows if name == table.name]
            values = {name: str(make(random)) for name, make in table.columns.items()}
            if not ids or (len(ids) < table.most_rows and random.random() < 0.45):
                self._last_id += 1
                self.rows[table.name, self._last_id] = dict(values)
                yield Operation("add", table.name, self._last_id, values)
            elif random.random() < 0.85:
                id, changed = random.choice(ids), dict([random.choice(list(values.items()))])
                self.rows[table.name, id] |= changed
                yield Operation("update", table.name, id, changed)
            else:
                del self.rows[table.name, ids[0]]
                yield Operation("delete", table.name, ids[0], {})
