"""What a store needs of the place where the state is kept: the file, or PostgreSQL."""

import sqlite3
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from exporter.config.state import StateLocation
from exporter.model.clock import Instant
from exporter.model.lease import Lease
from exporter.storage.parts import Part

EncodedParts = dict[tuple[str, str], bytes]  # By the names of stream and part.

UNCONFIRMED = "has not confirmed the lock of this replica in time"


def name_of(state: StateLocation) -> str:
    """The subject of an error's message."""
    return f"The state {'file' if isinstance(state, Path) else 'database'} {state}"


class Statement(NamedTuple):
    """SQL that SQLite and PostgreSQL both take, with ?1, ?2 and so on. It runs for each row."""

    sql: str
    rows: Sequence[Sequence[object]] = ((),)


class Contents(NamedTuple):
    """All but the journal and the archive."""

    format: int
    has_old_parts: bool
    encoded: EncodedParts  # In the current version of each part.
    streams: dict[str, dict[str, Any]]  # The same, decoded.
    saved_at: Instant | None


class Backend(Protocol):
    """Every method may block. `Unavailable` is for now, and any other StorageError is lasting."""

    name: str  # See `name_of`.
    lease: Lease
    connection: sqlite3.Connection | None  # While it is open: where journal and archive are read.

    def open(self, parts: Mapping[str, Part]) -> Contents:
        """Raises StorageError, with nothing changed."""

    def check(self) -> None:
        """Call it before each write. Raises StorageError if that must not be tried."""

    def write(self, statements: list[Statement], durably: bool) -> None:
        """In one transaction. Raises StorageError."""

    def close(self) -> None: ...
