"""Loads and saves the streams. While that is not possible, they live on in memory."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, field

from exporter.core.state import LedgerState
from exporter.model.clock import Instant
from exporter.storage.archive import Archive
from exporter.storage.archiver import Archiver
from exporter.storage.backend import UNCONFIRMED, Backend, Statement
from exporter.storage.blocks import BlockRow, StoredBlocks
from exporter.storage.database import upsert_parts
from exporter.storage.parts import InUse, Part, StorageError, Unavailable
from exporter.storage.schemas import LEDGER_PARTS
from exporter.storage.state_file import StateFile


class SavedStream(Struct):
    ledger: LedgerState = field(default_factory=LedgerState)
    features: dict[str, Any] = {}  # Each feature's state, by its name.


class EncodedStream(NamedTuple):
    parts: Mapping[str, bytes]
    blocks: list[BlockRow]


def encode_ledger(state: LedgerState) -> dict[str, bytes]:
    return {part.name: part.encode(getattr(state, part.name)) for part in LEDGER_PARTS}


def all_parts(feature_parts: Iterable[Part]) -> dict[str, Part]:
    return {part.name: part for part in (*LEDGER_PARTS, *feature_parts)}


class Store:
    def __init__(self, state: Path | Backend, feature_parts: Iterable[Part] = ()) -> None:
        self._backend = StateFile(state) if isinstance(state, Path) else state
        self.lease = self._backend.lease
        self.is_in_use = False  # Another process has the state, or may have.
        self.saved_at: Instant | None = None  # The clock as it was last saved.
        self.error: str | None = None
        self.archive = Archive(self._backend)
        self._archivers: dict[str, Archiver] = {}
        self._parts = all_parts(feature_parts)
        self._blocks: dict[str, StoredBlocks] = {}
        self._digests: dict[tuple[str, str], bytes] = {}  # Of each part as it was last saved.
        self._is_abandoned = False

    @property
    def is_open(self) -> bool:
        return self._backend.connection is not None

    @property
    def problem(self) -> str | None:
        cause = self.error
        if not self.lease.is_confirmed:
            cause = self.lease.problem or UNCONFIRMED
        return f"{self._backend.name} {cause}." if cause else None

    def open(self) -> dict[str, SavedStream]:
        """Return the saved streams. If the state is refused: nothing, and `problem` says why."""
        if self._is_abandoned:
            return {}
        try:
            contents = self._backend.open(self._parts)
        except StorageError as error:
            self._fail(error)
            return {}
        self.error, self.is_in_use, self.saved_at = None, False, contents.saved_at
        self._digests = {key: _digest(data) for key, data in contents.encoded.items()}
        return {name: _assemble(parts) for name, parts in contents.streams.items()}

    def blocks(self, stream: str, keep_unsaved: bool = True) -> StoredBlocks:
        if not keep_unsaved or stream not in self._blocks:
            self._blocks[stream] = StoredBlocks(stream, self._backend)
            self._blocks[stream].is_failing = self.error is not None
        return self._blocks[stream]

    def archive_changes(self, stream: str, state: LedgerState, now: Instant) -> None:
        """Not before the state is open: the gaps that were found until then give way to its own."""
        if self.is_open:
            if stream not in self._archivers:
                self._archivers[stream] = Archiver(self.archive, stream, state)
            self._archivers[stream].record_changes(now)

    def save(
        self, streams: Mapping[str, EncodedStream], now: Instant, durably: bool = False
    ) -> bool:
        """Write the parts, journal blocks and archived rows that have changed, in one transaction.

        That survives the process, and with `durably` a loss of power too. Returns False if the
        state cannot be written for now, and raises StorageError if it proves to be corrupt.
        """
        if not self.is_open:
            return False
        encoded = {
            (stream, name): data
            for stream, each in streams.items()
            for name, data in each.parts.items()
        }
        digests = {key: _digest(data) for key, data in encoded.items()}
        changed = {key: encoded[key] for key in digests if digests[key] != self._digests.get(key)}
        journals = [blocks for blocks in map(self.blocks, streams) if blocks.has_changed]
        # The next start would take a step of the wall clock that was not saved for downtime.
        has_stepped = self.saved_at and self.saved_at.wall_offset != now.wall_offset
        cleanup = self.archive.cleanup(now)
        # The rows of a stream that has run must not get ahead of its saved state.
        archived = [
            name for name in self.archive.unsaved if name in streams or name not in self._blocks
        ]
        try:
            self._backend.check()
            if not (changed or journals or cleanup or archived or has_stepped or self.error):
                return True
            statements = [upsert_parts(changed, self._parts), *_set_clock(now)]
            statements += [*cleanup, *self.archive.statements(archived)]
            for blocks in journals:
                statements += blocks.statements(streams[blocks.stream].blocks)
            self._backend.write(statements, durably)
        except Unavailable as error:
            self._fail(error)
            self.archive.limit_unsaved()
            return False
        self.error, self.saved_at = None, now
        self._digests |= digests
        self.archive.mark_saved(archived)
        self.archive.limit_unsaved()  # Of a stream whose state cannot be encoded.
        for blocks in journals:
            blocks.mark_saved()
        return True

    def forget(self, stream: str) -> None:
        """Delete a stream, but for its archive. If that fails, the next start deletes it."""
        self._archivers.pop(stream, None)
        self._blocks.pop(stream, None)
        for name in self._parts:
            self._digests.pop((stream, name), None)
        deletions = [
            Statement(f"DELETE FROM {table} WHERE stream = ?1", [(stream,)])
            for table in ("parts", "blocks")
        ]
        if self.is_open:
            with suppress(StorageError):
                self._backend.write([*self.archive.statements([stream]), *deletions], durably=False)
                self.archive.mark_saved([stream])

    def abandon(self, error: StorageError) -> None:
        """Stop using a state that has proved corrupt, until the process is restarted."""
        self.close()
        self._is_abandoned = True
        self._fail(error)

    def close(self) -> None:
        self._backend.close()

    def _fail(self, error: StorageError) -> None:
        self.error, self.is_in_use = str(error), isinstance(error, InUse)
        for blocks in self._blocks.values():
            blocks.is_failing = True


def _set_clock(now: Instant) -> list[Statement]:
    return [Statement("DELETE FROM clock"), Statement("INSERT INTO clock VALUES (?1, ?2)", [now])]


def _assemble(parts: dict[str, Any]) -> SavedStream:
    ledger = LedgerState(**{part.name: parts.pop(part.name) for part in LEDGER_PARTS})
    return SavedStream(ledger, features=parts)


def _digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()
