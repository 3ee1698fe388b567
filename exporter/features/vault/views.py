"""What the vault adds to a stream's status."""

from msgspec import Struct

from exporter.model.gaps import LostRange
from exporter.status.views import Section


class VaultView(Struct, frozen=True):
    max_bytes: int
    encrypted: bool
    records: int | None = None
    bytes: int | None = None
    uncovered_records: int | None = None  # Uncommitted, and not held.
    problem: str | None = None  # Why it takes no new records.
    has_unfinished_replay: bool = False


class LostRecords(Struct, frozen=True):
    """Where the records of a receiver's gaps stood. No route serves the records themselves."""

    ranges: list[LostRange]


VAULT = Section[VaultView | None]("vault", None)
