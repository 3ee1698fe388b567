"""Senders and receivers as they truly are. Nothing here knows of the ledger."""

from dataclasses import dataclass, field
from typing import NamedTuple

NOTHING = -1


class Change(NamedTuple):
    """One commit at an origin. After a restore, two of them may share a revision."""

    origin: str
    revision: int
    time_ms: int

    def __repr__(self):
        return f"{self.origin}{self.revision}"


class Message(NamedTuple):
    change: Change | None  # None: a record that no one can read.
    previous: int | None = None

    def __repr__(self):
        link = "" if self.previous is None else f"({self.previous})"
        return f"{self.change}{link}" if self.change else "an unreadable record"


@dataclass
class Sender:
    origin: str
    is_legacy: bool
    changes: list[Change] = field(default_factory=list)
    last_sent: int = NOTHING
    unsent: list[Change] = field(default_factory=list)  # What it has yet to send again.
    latest: Message | None = None
    was_restored: bool = False

    def next_message(self, step, time_ms):
        if self.unsent:
            change = self.unsent.pop(0)
        else:
            revision = self.changes[-1].revision if self.changes else 0
            change = Change(self.origin, revision + step, time_ms)
            self.changes.append(change)
        self.latest = Message(change, None if self.is_legacy else self.last_sent)
        self.last_sent = change.revision
        return self.latest

    def start_over(self, from_nothing):
        self.unsent = list(self.changes)
        if from_nothing:
            self.last_sent = NOTHING

    def restore(self, kept):
        self.changes, self.unsent, self.latest = self.changes[:kept], [], None
        self.last_sent, self.was_restored = self.changes[-1].revision, True


@dataclass
class Database:
    """A receiver's data, and its checkpoint by origin."""

    changes: set[Change] = field(default_factory=set)
    last: dict[str, int] = field(default_factory=dict)

    def copy(self):
        return Database(set(self.changes), dict(self.last))

    def has_passed(self, change):
        return change.revision <= self.last.get(change.origin, NOTHING)

    def passed(self, changes):
        return set(filter(self.has_passed, changes))

    def refuses(self, message):
        if message.change is None:
            return True
        last = self.last.get(message.change.origin, NOTHING)
        return not self.has_passed(message.change) and message.previous not in (None, last)

    def apply(self, change, skips_old):
        if not self.has_passed(change):
            self.last[change.origin] = change.revision
        elif skips_old:
            return
        self.changes.add(change)

    def restore(self, origin, revision):
        self.changes = {c for c in self.changes if c.origin != origin or c.revision <= revision}
        self.last[origin] = revision


def holding(changes):
    return Database(changes, {change.origin: change.revision for change in sorted(changes)})


@dataclass
class Consumer:
    name: str
    checks_order: bool
    has_checkpoint: bool
    skips_old: bool  # Where a chain has no order, only one that checks order skips what is old.
    data: Database = field(default_factory=Database)
    sources: dict[Change, int] = field(default_factory=dict)  # The record it applied each from.
    positions: dict[int, int] = field(default_factory=dict)

    def backlog(self, partition, log, limit=None):
        return log.read(self.positions.get(partition, 0), limit)

    def consume(self, partition, log, messages, limit):
        """One batch. If it refuses a message, it keeps what it applied and stays where it was."""
        records = self.backlog(partition, log, limit)
        for record in records:
            message = messages[record.time_ms]
            if self.checks_order and self.data.refuses(message):
                return False
            if message.change and message.change not in self.data.changes:
                self.data.apply(message.change, self.skips_old)
                self.sources[message.change] = record.time_ms
        if records:
            self.positions[partition] = records[-1].offset + 1
        return bool(records)
