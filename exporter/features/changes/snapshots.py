"""Notices a full snapshot of a table that the stream has carried before.

A connector that has lost its offsets takes one, and streams on from there. The deletes in between
are in neither. A blocking snapshot looks the same and skips nothing, so this proves no loss.
"""

from msgspec import Struct

from tlsync.change import Change, Load, Op


class Snapshots(Struct, gc=False):
    """Of one table on one partition, since only there is the order of its rows certain."""

    is_loading: bool | None = None  # At its last row. None before its first.
    latest_ms: int = 0

    def find_new(self, changes: list[Change]) -> bool:
        """Record the changes, and return whether such a snapshot begins among them."""
        found, snapshot, running = False, Op.SNAPSHOT, Load.RUNNING
        for change in changes:
            if change.load is None:
                continue
            if change.op is snapshot:
                found |= self._begins_again(change)
                self.latest_ms = max(self.latest_ms, change.snapshot_ms or 0)
            self.is_loading = change.load is running
        return found

    def _begins_again(self, row: Change) -> bool:
        is_copy = 0 < (row.snapshot_ms or 0) <= self.latest_ms  # As a repair sends them.
        if self.is_loading is None or is_copy:
            return False
        return row.begins_load or not self.is_loading
