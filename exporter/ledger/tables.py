"""One table of one source: whether its columns have changed, and whether its first load is over.

Partitions are read unevenly, so an event may show columns that are already known to be outdated.
"""

from msgspec import Struct

from tlsync.change import Change, Load, Op

Stamp = tuple[int, str]  # An event's time, then its position behind its length, so that it sorts.


class Table(Struct, array_like=True, gc=False):
    columns: int | None = None
    columns_at: Stamp = (0, "")  # The latest event that showed them.
    awaits_ddl: bool = False  # They changed, and the statement may lie on another partition.
    ddl: int | None = None
    ddl_at: Stamp = (0, "")
    has_load: bool = False
    is_load_over: bool = False
    seen_at: float = 0

    def follow(self, changes: list[Change]) -> int:
        """Take the events of one partition, and count the schema changes among them."""
        count, shown, ddl = 0, None, Op.DDL
        for change in changes:
            if change.op is ddl:
                count += self._show(shown) + self._alter(change)
                shown = None
            elif change.columns is not None:
                # Of a run with the same columns, only the last needs a look.
                if shown is not None and shown.columns != change.columns:
                    count += self._show(shown)
                shown = change
        return count + self._show(shown)

    def note_loads(self, loads: set[Load | None], has_snapshot: bool) -> None:
        self.has_load |= has_snapshot
        self.is_load_over |= not loads <= {None, Load.RUNNING}

    def _show(self, change: Change | None) -> bool:
        if change is None or (stamp := _stamp(change) or self.columns_at) < self.columns_at:
            return False
        is_changed = self.columns not in (None, change.columns)
        self.columns, self.columns_at = change.columns, stamp
        self.awaits_ddl |= is_changed
        return is_changed

    def _alter(self, change: Change) -> bool:
        stamp = _stamp(change) or max(self.ddl_at, self.columns_at)
        if stamp < self.ddl_at or (change.digest is not None and change.digest == self.ddl):
            return False
        was_counted = self.awaits_ddl and stamp < self.columns_at
        self.ddl, self.ddl_at, self.awaits_ddl = change.digest, stamp, False
        if stamp >= self.columns_at:  # The columns that come next are this change, not another.
            self.columns, self.columns_at = None, stamp
        return not was_counted


def _stamp(change: Change) -> Stamp | None:
    time, digits = change.source_ms or change.snapshot_ms, str(change.position or 0)
    return (time, f"{len(digits):02}{digits}") if time else None
