"""The interface to the store of a receiver's checkpoints, and the guard's reading of it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol, runtime_checkable

MAX_REPORTED_ORIGINS = 1_000  # The sidecar refuses a report with more.
MAX_RELOADED_ORIGINS = 20  # With more, reading every row for each changeset would be slow.


class Position(NamedTuple):
    """How far one origin has been processed."""

    revision: int
    commit_time_ms: int | None = None
    """The latest commit time so far. A "duplicate" with a later one is new data: a conflict."""


class Checkpoints(Protocol):
    """Positions in the same store as the receiver's data, and under the same transaction."""

    def load(self) -> Mapping[str, Position]:
        """Return every origin's position, as the open transaction sees it."""

    def save(self, origin: str, old: Position | None, new: Position) -> bool:
        """Replace the position only if it is still `old`, and return whether it was."""

    def commit(self) -> None: ...

    def rollback(self) -> None: ...


@runtime_checkable
class Histories(Protocol):
    """Optional methods of `Checkpoints`, under the same transaction.

    A history is what tells a copy from a reused revision: ASCII text of up to 1,000 characters.
    Without these methods, the guard has only what it has seen since it started.
    """

    def load_history(self, origin: str) -> str | None: ...

    def save_history(self, origin: str, history: str) -> None: ...


@runtime_checkable
class LoadsOne(Protocol):
    """An optional method of `Checkpoints`, for a store that gathers many origins over the years."""

    def load_one(self, origin: str) -> Position | None: ...


class CommittedPositions:
    """Reads the store for a guard, and remembers the positions that it may report."""

    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints = checkpoints
        self._by_origin = checkpoints if isinstance(checkpoints, LoadsOne) else None
        self.reported: dict[str, Position] | None = None  # It is replaced, and never changed.

    def load(self, origins: Iterable[str]) -> dict[str, Position]:
        """The positions of these origins as they are now, and those of the latest others."""
        positions = dict(self.reported or {})
        if self._by_origin is None or len(positions) <= MAX_RELOADED_ORIGINS:
            positions = dict(self._checkpoints.load())
            found = {origin: positions.get(origin) for origin in origins}
            if len(positions) > MAX_REPORTED_ORIGINS:
                by_time = sorted(positions.items(), key=lambda each: each[1].commit_time_ms or 0)
                positions = dict(by_time)
        else:
            found = {origin: self._by_origin.load_one(origin) for origin in origins}
        for origin, position in found.items():
            positions.pop(origin, None)
            if position is not None:
                positions[origin] = position
        if len(positions) > MAX_REPORTED_ORIGINS:
            positions = dict(list(positions.items())[-MAX_REPORTED_ORIGINS:])
        return positions
