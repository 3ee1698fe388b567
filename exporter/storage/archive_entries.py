"""What the archive holds: gaps and audit entries, each in a row of its own.

An entry keeps the offset that the wall clock had at its time. So a later step of that clock moves
no date in a report, and changes no duration.
"""

from hashlib import blake2b
from typing import NamedTuple

from msgspec import Struct, msgpack

from exporter.core.control.stops import AuditEntry, Enforcement
from exporter.model.clock import Instant
from exporter.model.gaps import Gap
from exporter.storage.parts import Part, StorageError, Stored, compress, decompress
from exporter.storage.schemas import StoredAuditEntry, StoredGap

DROPPED_ID = "dropped"


class ArchivedGap(Struct, frozen=True):
    receiver: str
    topic: str | None
    gap: Gap
    was_passed: bool | None  # None: it had ended before it was archived.
    opened: Instant
    ended: Instant | None


class ArchivedAction(Struct, frozen=True):
    entry: AuditEntry
    began: Instant
    ended: Instant | None  # None: it is a stop that is in force.
    enforcement: Enforcement | None = None  # Of a stop, as it was last seen.
    enforced: Instant | None = None


class Dropped(Struct, frozen=True):
    """Some of a stream's entries up to this time are not in the archive."""

    through: Instant


Entry = ArchivedGap | ArchivedAction | Dropped


StoredInstant = tuple[float, float]


class StoredArchivedGap(Stored):
    receiver: str
    topic: str | None
    gap: StoredGap
    was_passed: bool | None
    opened: StoredInstant
    ended: StoredInstant | None


class StoredArchivedAction(Stored):
    entry: StoredAuditEntry
    began: StoredInstant
    ended: StoredInstant | None
    enforcement: str | None
    enforced: StoredInstant | None


class StoredDropped(Stored):
    through: StoredInstant


_GAP = Part("archived gap", StoredArchivedGap, ArchivedGap)
_ACTION = Part("archived action", StoredArchivedAction, ArchivedAction)
_DROPPED = Part("dropped entries", StoredDropped, Dropped)
ENTRY_PARTS = {part.name: part for part in (_GAP, _ACTION, _DROPPED)}


class Row(NamedTuple):
    stream: str
    id: str
    kind: str  # An audit entry's action, or else its part.
    began: float
    ended: float | None
    ended_wall: float | None
    part: str
    version: int
    data: bytes

    @classmethod
    def of(cls, stream: str, entry: Entry) -> "Row":
        match entry:
            case ArchivedGap():
                part, id, began, ended = _GAP, gap_key(entry.gap), entry.opened, entry.ended
            case ArchivedAction():
                part, id, began, ended = _ACTION, action_key(entry.entry), entry.began, entry.ended
            case Dropped():
                part, id, began, ended = _DROPPED, DROPPED_ID, entry.through, entry.through
        end, end_wall = (ended.monotonic, ended.wall) if ended else (None, None)
        data = compress(part.encode(entry))
        kind = entry.entry.action if isinstance(entry, ArchivedAction) else part.name
        return cls(stream, id, kind, began.monotonic, end, end_wall, part.name, part.version, data)

    def decode(self) -> Entry | None:
        """None if it is damaged or from a later release. That must not cost the other rows."""
        part = ENTRY_PARTS.get(self.part)
        if part is None or self.version > part.version:
            return None
        try:
            entry: Entry = part.decode(part.upgrade(decompress(self.data), self.version))
        except StorageError:
            return None
        return entry


def gap_key(gap: Gap) -> str:
    """A gap's id alone is too short to stay unique for a year."""
    return f"{gap.id} {gap.opened_at:.6f}"


def action_key(entry: AuditEntry) -> str:
    identity = [float(entry.at), entry.action, entry.receiver, entry.who, entry.reason]
    return blake2b(msgpack.encode(identity), digest_size=12).hexdigest()
