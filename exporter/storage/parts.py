"""A stream is stored in parts, each with a schema and a version of its own.

The schemas are separate from the types that the code works with, and are matched with them by
field name. So a rename in the code fails loudly, and cannot change what a file means. To follow a
rename, keep the stored key: `new_name: int = field(name="old_name")`. Any other change to a schema
needs an upgrade, which raises the part's version.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
import zstandard
from msgspec import Struct

Upgrade = Callable[[Any], Any]  # From one version to the next, on plain dicts and lists.


class StorageError(Exception):
    """Its message completes the sentence "The state file ...", or "The state database ..."."""


class Unavailable(StorageError):
    """The state cannot be used for now, and is unharmed."""


class InUse(StorageError):
    """Another process has the state, and may be saving holds and acknowledgements in it."""


class Stored(Struct, forbid_unknown_fields=True):
    """The base of all schemas. Their fields have no defaults, so that none is silently lost."""


class StoredTuple(Stored, array_like=True):
    """Stored without its keys, for what occurs by the thousand. The order of its fields counts."""


@dataclass(frozen=True)
class Part:
    name: str
    schema: Any
    type: Any  # What the code works with.
    upgrades: tuple[Upgrade, ...] = ()

    @property
    def version(self) -> int:
        return len(self.upgrades) + 1

    def encode(self, value: object) -> bytes:
        return msgspec.msgpack.encode(msgspec.convert(value, self.schema, from_attributes=True))

    def upgrade(self, data: bytes, version: int) -> bytes:
        """From that version to the current one."""
        for upgrade in self.upgrades[version - 1 :]:
            data = msgspec.msgpack.encode(upgrade(msgspec.msgpack.decode(data)))
        return data

    def decode(self, data: bytes) -> Any:
        """Raises StorageError."""
        try:
            stored = msgspec.msgpack.decode(data, type=self.schema)
            return msgspec.convert(stored, self.type, from_attributes=True)
        except msgspec.ValidationError as error:
            raise StorageError(
                f"holds what this release cannot read (in {self.name}: {error}): use the release"
                " that wrote it, or restore it"
            ) from None
        except msgspec.DecodeError as error:
            raise corrupt(str(error)) from None


def compress(data: bytes) -> bytes:
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(data)


def decompress(data: bytes) -> bytes:
    """Raises StorageError."""
    # As a stream, since a damaged header could otherwise ask for any amount of memory at once.
    stream = zstandard.ZstdDecompressor().decompressobj()
    try:
        content = stream.decompress(data)
    except (zstandard.ZstdError, TypeError) as error:
        raise corrupt(str(error)) from None
    if not stream.eof:
        raise corrupt("a row is truncated")
    return content


def corrupt(detail: str) -> StorageError:
    return StorageError(f"is corrupt ({detail}): restore it, or move it away to start afresh")
