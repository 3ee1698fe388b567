"""Where a receiver keeps how far it has come."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol


class Position(NamedTuple):
    """How far one origin has been processed."""

    revision: int
    commit_time_ms: int | None = None
    """The greatest so far. A "duplicate" that is later than this is new data."""


class Checkpoints(Protocol):
    """Positions in the same store as the receiver's data, and under the same transaction."""

    def load(self) -> Mapping[str, Position]:
        """Give every origin's position, as the open transaction sees it."""

    def save(self, origin: str, old: Position | None, new: Position) -> bool:
        """Replace the position only if it is still `old`, and say whether it was."""

    def commit(self) -> None: ...

    def rollback(self) -> None: ...
