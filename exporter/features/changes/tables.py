"""One table of one source: whether its columns have changed, and whether its first load is over.

Partitions are read unevenly, so a change may show columns that are already known to be outdated.
"""

from msgspec import Struct

from tlsync.change import Change, Load, Op


class ChangePoint(Struct, frozen=True, gc=False):
    """When a change happened in its source database."""

    time_ms: int = 0
    position: str = "0"  # As text, since it may exceed 64 bits.

    def precedes(self, other: "ChangePoint") -> bool:
        """Time and position must agree, since a clock can step back and positions can restart."""
        is_earlier = self.time_ms <= other.time_ms and int(self.position) <= int(other.position)
        return is_earlier and self != other


class Table(Struct, gc=False):
    columns: int | None = None  # A hash of their names.
    columns_at: ChangePoint = ChangePoint()  # Of the latest change that showed them.
    awaits_ddl: bool = False  # The columns changed, and the statement may be on another partition.
    ddl_digest: int | None = None
    ddl_at: ChangePoint = ChangePoint()
    has_load: bool = False
    is_load_over: bool = False
    seen_at: float = 0
    has_incremental_load: bool = False  # Changes stream on beside it, and nothing marks its end.
    snapshot_ms: int = 0  # Of its latest snapshot row,
    streamed_ms: int = 0  # and of its latest streamed change.

    def count_schema_changes(self, changes: list[Change]) -> int:
        """Record the changes of one partition, and count the schema changes among them."""
        count, last, ddl = 0, None, Op.DDL
        for change in changes:
            if change.op is ddl:
                count += self._record_columns(last) + self._record_ddl(change)
                last = None
            elif change.columns is not None:
                # Of consecutive changes with the same columns, only the last needs recording.
                if last is not None and last.columns != change.columns:
                    count += self._record_columns(last)
                last = change
        return count + self._record_columns(last)

    def record_load(self, changes: list[Change]) -> None:
        """A load is over at its end mark, or at a change that was streamed after its rows."""
        snapshot, done = Op.SNAPSHOT, Load.DONE
        if times := [c.source_ms for c in changes if c.load is done and c.source_ms]:
            self.streamed_ms = max(self.streamed_ms, *times)
        for row in (change for change in changes if change.op is snapshot):
            self.is_load_over &= self.has_load  # Older state may have it from streamed changes.
            if row.load is None:
                self.has_incremental_load = True
                continue
            self.has_load = True
            self.is_load_over |= row.load is not Load.RUNNING
            self.snapshot_ms = max(self.snapshot_ms, row.snapshot_ms or 0)
        # Rows with no time are taken to be later than the changes that were read before them.
        is_streaming = self.streamed_ms >= self.snapshot_ms if self.snapshot_ms else bool(times)
        self.is_load_over |= self.has_load and is_streaming

    def _record_columns(self, change: Change | None) -> int:
        """Return 1 if the change shows other columns than are known, and else 0."""
        if change is None or (point := _point(change) or self.columns_at).precedes(self.columns_at):
            return 0
        has_changed = self.columns not in (None, change.columns)
        self.columns, self.columns_at = change.columns, point
        self.awaits_ddl |= has_changed
        return 1 if has_changed else 0

    def _record_ddl(self, change: Change) -> int:
        """Return 1, unless the statement is a copy or was already counted by its new columns."""
        point = _point(change) or self.columns_at
        is_copy = change.digest is not None and change.digest == self.ddl_digest
        if is_copy or point.precedes(self.ddl_at):
            return 0
        is_overtaken = point.precedes(self.columns_at)
        was_counted = self.awaits_ddl and is_overtaken
        self.ddl_digest, self.ddl_at, self.awaits_ddl = change.digest, point, False
        if not is_overtaken:  # The next new columns are this statement's, and no further change.
            self.columns, self.columns_at = None, point
        return 0 if was_counted else 1


def _point(change: Change) -> ChangePoint | None:
    time = change.source_ms or change.snapshot_ms
    return ChangePoint(time, str(change.position or 0)) if time else None
