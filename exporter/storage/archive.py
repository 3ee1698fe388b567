"""The table of every gap and audit entry of the last 400 days. Only the engine's thread may use it.

Rows are written in the same transaction as their stream's state, and outlive that stream. Only
those that are yet to be saved are in memory.
"""

import math
import sqlite3
from collections.abc import Iterable
from typing import Any

import structlog

from exporter.model.clock import Instant
from exporter.storage.archive_entries import DROPPED_ID, Dropped, Entry, Row
from exporter.storage.backend import Backend, Statement
from exporter.storage.database import explain
from exporter.storage.parts import StorageError

KEPT_DAYS = 400
MAX_ENTRIES = 20_000  # Of one stream and kind.
MAX_UNSAVED_ENTRIES = 5_000  # Of one stream.
CLEANUP_INTERVAL = 3600
# A wrong clock at the start looks like a long downtime, so it gets this long to be corrected.
FIRST_EXPIRY_AFTER = 86400
PAGE_ROWS = 500  # Reading more at once would hold the engine up.

Position = tuple[str, str]  # A row's stream and id.

log = structlog.get_logger()

_UPSERT = (
    "INSERT INTO archive VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT (stream, id)"
    " DO UPDATE SET began = excluded.began, ended = excluded.ended,"
    " ended_wall = excluded.ended_wall, version = excluded.version, data = excluded.data"
)


class Archive:
    """Reading raises StorageError if the file is damaged."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.unsaved: dict[str, dict[str, Row]] = {}  # By stream and id.
        self._started_at = math.inf
        self._cleaned_at = -math.inf

    def find(self, stream: str, id: str) -> Entry | None:
        row = self.unsaved.get(stream, {}).get(id) or self._saved(stream, id)
        return row.decode() if row else None

    def put(self, stream: str, entry: Entry) -> None:
        row = Row.of(stream, entry)
        self.unsaved.setdefault(stream, {})[row.id] = row

    def note_dropped(self, stream: str, through: Instant) -> None:
        known = self.find(stream, DROPPED_ID)
        if not (isinstance(known, Dropped) and known.through >= through):
            self.put(stream, Dropped(through))

    def page(self, after: Position) -> list[Row]:
        """The next rows in the order of their positions, saved or not. Empty at the end."""
        query = "SELECT * FROM archive WHERE (stream, id) > (?, ?) ORDER BY stream, id LIMIT ?"
        saved = [Row(*row) for row in self._query(query, *after, PAGE_ROWS)]
        unsaved = [row for own in self.unsaved.values() for row in own.values()]
        rows = {(row.stream, row.id): row for row in (*saved, *unsaved)}
        return [rows[position] for position in sorted(rows) if position > after][:PAGE_ROWS]

    def statements(self, streams: Iterable[str]) -> list[Statement]:
        """What saves their rows. Call `mark_saved` once that is committed."""
        rows = [row for stream in streams for row in self.unsaved.get(stream, {}).values()]
        return [Statement(_UPSERT, rows)] if rows else []

    def mark_saved(self, streams: Iterable[str]) -> None:
        for stream in streams:
            self.unsaved.pop(stream, None)

    def limit_unsaved(self) -> None:
        """Drop the oldest, but for the end of a saved row, which would stay open for ever."""
        for stream, rows in self.unsaved.items():
            for row in list(rows.values())[:-MAX_UNSAVED_ENTRIES]:
                is_entry = row.id != DROPPED_ID
                if is_entry and row.ended and row.ended_wall and not self._saved(stream, row.id):
                    del rows[row.id]
                    self.note_dropped(stream, Instant(row.ended, row.ended_wall - row.ended))

    def cleanup(self, now: Instant) -> list[Statement]:
        """What deletes the rows that have expired or are too many. Once an hour; else nothing.

        A failure only puts that off, since the state must be saved all the same.
        """
        self._started_at = min(self._started_at, now.monotonic)
        if now.monotonic - self._cleaned_at < CLEANUP_INTERVAL:
            return []
        self._cleaned_at = now.monotonic
        may_expire = now.monotonic - self._started_at >= FIRST_EXPIRY_AFTER
        try:
            deletions = [*([self._expired(now)] if may_expire else []), self._excess()]
        except StorageError as error:  # Sorting many rows needs a temporary file.
            log.warning("old incidents not deleted", detail=f"The state {error}.")
            return []
        return [each for each in deletions if each.rows]

    def _expired(self, now: Instant) -> Statement:
        """A row must be old by both clocks, and nothing that is kept may have begun by its end."""
        streams = self._query(
            "SELECT stream, min(ended),"
            " min(CASE WHEN ended < ?1 AND ended_wall < ?2 THEN ?1 ELSE began END)"
            " FROM archive GROUP BY stream",
            *(time - KEPT_DAYS * 86400 for time in (now.monotonic, now.wall)),
        )
        limits = [
            (stream, first_kept)
            for stream, first_end, first_kept in streams
            if first_end is not None and first_end < first_kept
        ]
        return Statement("DELETE FROM archive WHERE stream = ?1 AND ended < ?2", limits)

    def _excess(self) -> Statement:
        """The oldest of each kind, so that a flood of one action cannot displace the gaps."""
        of_kind, limits = "FROM archive WHERE stream = ?1 AND kind = ?2 AND ended", []
        full = "SELECT stream, kind FROM archive GROUP BY stream, kind HAVING count(ended) > ?"
        newest_excess = (
            f"SELECT ended, ended_wall {of_kind} IS NOT NULL ORDER BY ended DESC LIMIT 1 OFFSET ?3"
        )
        for stream, kind in self._query(full, MAX_ENTRIES):
            ((ended, ended_wall),) = self._query(newest_excess, stream, kind, MAX_ENTRIES)
            self.note_dropped(stream, Instant(ended, ended_wall - ended))
            limits.append((stream, kind, ended))
        return Statement(f"DELETE {of_kind} <= ?3", limits)

    def _saved(self, stream: str, id: str) -> Row | None:
        rows = self._query("SELECT * FROM archive WHERE stream = ? AND id = ?", stream, id)
        return Row(*rows[0]) if rows else None

    def _query(self, query: str, *values: object) -> list[Any]:
        if (connection := self._backend.connection) is None:
            return []
        try:
            return connection.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise explain(error) from None
