"""One table of one source: whether its columns have changed, and whether its first load is over.

Partitions are read unevenly, so an event may show columns that are already known to be outdated.
"""

from operator import attrgetter

from msgspec import Struct

from tlsync.change import Change, Load, Op


class Stamp(Struct, frozen=True, array_like=True, gc=False):
    time_ms: int = 0
    position: str = "0"  # As text, since it may exceed 64 bits.

    def precedes(self, other: "Stamp") -> bool:
        """Both must agree: a clock can be set back, and positions can begin anew."""
        is_earlier = self.time_ms <= other.time_ms and int(self.position) <= int(other.position)
        return is_earlier and self != other


class Table(Struct, array_like=True, gc=False):
    columns: int | None = None
    columns_at: Stamp = Stamp()  # The latest event that showed them.
    awaits_ddl: bool = False  # They changed, and the statement may lie on another partition.
    ddl: int | None = None
    ddl_at: Stamp = Stamp()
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

    def note_load(self, changes: list[Change]) -> None:
        for op, load in set(map(attrgetter("op", "load"), changes)):
            self.has_load |= op is Op.SNAPSHOT and load is not None
            self.is_load_over |= load in (Load.DONE, Load.ALL_DONE)

    def _show(self, change: Change | None) -> bool:
        if change is None or (stamp := _stamp(change) or self.columns_at).precedes(self.columns_at):
            return False
        is_changed = self.columns not in (None, change.columns)
        self.columns, self.columns_at = change.columns, stamp
        self.awaits_ddl |= is_changed
        return is_changed

    def _alter(self, change: Change) -> bool:
        stamp = _stamp(change) or self.columns_at
        if stamp.precedes(self.ddl_at) or (change.digest is not None and change.digest == self.ddl):
            return False
        is_overtaken = stamp.precedes(self.columns_at)
        was_counted = self.awaits_ddl and is_overtaken
        self.ddl, self.ddl_at, self.awaits_ddl = change.digest, stamp, False
        if not is_overtaken:  # The columns that come next are this change, not another.
            self.columns, self.columns_at = None, stamp
        return not was_counted


def _stamp(change: Change) -> Stamp | None:
    time = change.source_ms or change.snapshot_ms
    return Stamp(time, str(change.position or 0)) if time else None
