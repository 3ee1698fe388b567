"""What a worker of a data stream may do with its ledger."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from exporter.ledger.events import Batch, TailPlan
from exporter.ledger.stream import StreamLedger

_T = TypeVar("_T")


class Link(Protocol):
    def tell(self, batch: Batch) -> None:
        """Waits while the ledger's queue is full."""

    def ask(self, command: Callable[[StreamLedger], _T]) -> _T:
        """Returns once all that came before is saved."""

    def plan(self) -> TailPlan | None: ...

    def orders(self) -> int:
        """How often a person has asked to connect again."""
