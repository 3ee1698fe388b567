"""What has happened to the stream, and how much of it the sidecar's tail was given."""

from dataclasses import dataclass, field

from tests.simulation.model import Change, Message


@dataclass
class Facts:
    """A record is known by its timestamp, since offsets are used again."""

    is_chained: bool
    is_ordered: bool  # Its changesets are chained, and each origin keeps to one partition.
    messages: dict[int, Message] = field(default_factory=dict)  # By record.
    sent: set[Change] = field(default_factory=set)
    compacted: set[Change] = field(default_factory=set)
    rewritten: set[Change] = field(default_factory=set)  # Made after its origin was restored.
    legacy: set[str] = field(default_factory=set)  # Origins that have sent a legacy message.
    read: set[int] = field(default_factory=set)  # Records that were read, and saved since.
    unsaved: set[int] = field(default_factory=set)
    was_truncated: bool = False
    was_reset: bool = False
    finished_at: int | None = None  # When the last fault was over.

    def changes(self, records):
        return {self.messages[record.time_ms].change for record in records} - {None}

    def unread(self):
        return self.sent - {self.messages[record].change for record in self.read}

    def was_read(self, change):
        """Whether it was read in order. Behind a later changeset it looks like any copy."""
        return any(
            self.messages[record].change == change for record in self._read_in_order(change.origin)
        )

    def neighbours(self, change):
        """The records in which the origin's nearest changesets were read, before and after."""
        times = {r: self.messages[r].change.time_ms for r in self._read_in_order(change.origin)}
        before = max((time for time in times.values() if time < change.time_ms), default=None)
        after = min((time for time in times.values() if time > change.time_ms), default=None)
        return [[r for r in times if times[r] == time] for time in (before, after)]

    def _read_in_order(self, origin):
        """The records read, but for those of changesets that a later one had overtaken."""
        known, newest = set(), 0
        for record in sorted(self.read):
            change = self.messages[record].change
            if change and change.origin == origin:
                if change in known or change.time_ms > newest or not self.is_ordered:
                    known.add(change)
                    yield record
                newest = max(newest, change.time_ms)
