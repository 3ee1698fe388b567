import time
from collections.abc import Callable
from threading import Event as Signal
from typing import Protocol

from exporter.backoff import Backoff
from exporter.ledger.events import Checkpoint, Event, Problem


class Source(Protocol):
    def read(self) -> dict[str, int] | Problem:
        """Revisions by origin."""


def poll(
    source: Source,
    receiver: str | None,
    interval: float,
    tell: Callable[[Event], None],
    stopping: Signal,
) -> None:
    backoff = Backoff(first=interval, cap=max(interval, 10))
    while not stopping.is_set():
        began = time.time()
        answer = source.read()
        if isinstance(answer, Problem):
            tell(Checkpoint(receiver, began, time.time(), problem=answer))
            stopping.wait(backoff.next())
        else:
            tell(Checkpoint(receiver, began, time.time(), answer, partial=receiver is None))
            backoff.reset()
            stopping.wait(interval)
