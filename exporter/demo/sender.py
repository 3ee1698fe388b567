"""Sends the shop's transactions as TL-Sync messages, and loses some when told to."""

import time
from collections import deque
from random import Random
from xml.etree.ElementTree import Element, SubElement, tostring

from exporter.demo.broker import Broker
from exporter.demo.shop import Operation, Shop
from tlsync import NOTHING, Changeset, toplogic

ORIGIN = "4711"
RETRY_CHANCE = 0.02
MOST_KEPT = 5_000  # More than are sent while a loss is being repaired.


class Sender:
    def __init__(self, broker: Broker, random: Random) -> None:
        self.shop = Shop(random)
        self.revision = NOTHING
        self._broker, self._random = broker, random
        self._history: deque[tuple[int, bytes]] = deque(maxlen=MOST_KEPT)

    def send(self) -> None:
        message = self._commit()
        self._broker.send(message)
        if self._random.random() < RETRY_CHANCE:
            self._broker.send(message)

    def lose(self, count: int) -> list[int]:
        """Commits changesets that never reach the broker, and gives their revisions."""
        revisions = []
        for _ in range(count):
            self._commit()
            revisions.append(self.revision)
        return revisions

    def send_again(self, after: int) -> int:
        copies = [message for revision, message in self._history if revision > after]
        for message in copies:
            self._broker.send(message)
        return len(copies)

    def _commit(self) -> bytes:
        # Commits that concern no receiver use up revisions too, so a jump proves nothing.
        previous, self.revision = (
            self.revision,
            max(self.revision, 100) + self._random.randint(1, 3),
        )
        changeset = Changeset(ORIGIN, self.revision, previous, int(time.time() * 1000))
        body = b"".join(map(_xml, self.shop.transact()))
        message = toplogic.encode(changeset, body, author="shop")
        self._history.append((self.revision, message))
        return message


def _xml(operation: Operation) -> bytes:
    element = Element(operation.kind, type=operation.table, id=str(operation.id))
    for name, value in operation.values.items():
        SubElement(element, "prop", name=name, value=value)
    return tostring(element, encoding="unicode", short_empty_elements=False).encode()
