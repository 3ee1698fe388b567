"""What has happened to the stream, and how much of it the sidecar's tail was given."""

from dataclasses import dataclass, field

from tests.simulation.model import NOTHING, Change, Message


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
    places: dict[int, tuple] = field(default_factory=dict)  # By record.
    truncated: set[int] = field(default_factory=set)
    read: dict[int, float] = field(default_factory=dict)  # When each record was, if that is saved.
    blurred: set[str] = field(default_factory=set)  # Origins whose restart looks like a resend.
    hidden_restarts: set[str] = field(default_factory=set)  # Of those, where nothing differed.
    _generations: set[tuple] = field(default_factory=set)
    kafka: object = None
    on_the_way: list[Message] = field(default_factory=list)  # Sent, and late.
    was_truncated: bool = False
    was_reset: bool = False
    has_empty_offsets: bool = False  # Of aborted records, or of a marker with no transaction.
    finished_at: int | None = None  # When the last fault was over.

    def note_aborted(self, since):
        """No one who reads committed is ever given these records."""
        self.has_empty_offsets = True
        self.messages = {r: message for r, message in self.messages.items() if r <= since}
        self.places = {r: place for r, place in self.places.items() if r <= since}

    def changes(self, records):
        return {self.messages[record.time_ms].change for record in records} - {None}

    @property
    def has_markers(self):
        places = (place for record, place in self.places.items() if record not in self.truncated)
        offsets = {place[1:] for place in places if place[0] == str(self.kafka.topic_id)}
        return len(offsets) < sum(log.end for log in self.kafka.partitions)

    def change_in(self, record):
        """None for a record that is unreadable or aborted."""
        return self.messages[record].change if record in self.messages else None

    def partitions_of(self, origin):
        return {self.places[record].partition for record in self.read_of(origin)}

    def records_of(self, change):
        return [record for record, message in self.messages.items() if message.change == change]

    def is_held(self, record):
        topic_id, partition, offset = self.places[record]
        if topic_id != str(self.kafka.topic_id):
            return False
        found = self.kafka.partitions[partition].records.get(offset)
        return found is not None and found.time_ms == record

    def read_of(self, origin):
        changes = ((record, self.messages[record].change) for record in self.read)
        return [record for record, change in changes if change and change.origin == origin]

    def has_copies(self, origin):
        changes = [self.messages[record].change for record in self.read_of(origin)]
        return (
            changes != sorted(set(changes)) if self.is_ordered else len(changes) > len(set(changes))
        )

    def is_blurred(self, change):
        """Whether it, or what may seem to be its copy, follows a restart like a resend."""
        if change.origin not in self.blurred:
            return False
        messages = (self.messages[record] for record in self.read_of(change.origin))
        return change.generation or any(
            min(each.revision, previous or each.revision) <= change.revision
            for each, previous in messages
            if each.generation > change.generation
        )

    def new_generations(self, has_checkpoint):
        """Yields each generation that the tail has come to since the last call, after an older one.

        A checkpoint may be all that was seen of the older one.
        With it comes whether the beginnings of both were read, which shows the restart.
        """
        for origin in {change.origin for change in self.rewritten if change.generation}:
            messages = [self.messages[record] for record in self.read_of(origin)]
            for index, (change, previous) in enumerate(messages):
                older = [m for m in messages[:index] if m.change.generation < change.generation]
                is_known = older or (change.generation and has_checkpoint)
                if is_known and change[:2] not in self._generations:
                    self._generations.add(change[:2])
                    has_old = any(
                        m.previous == NOTHING and m.change[:2] == older[-1].change[:2]
                        for m in older
                    )
                    yield change, has_old and previous == NOTHING

    def is_restarted(self, origin):
        return any(change.generation for change in self.rewritten if change.origin == origin)

    def has_read_a_resend(self, origin):
        return any(r != min(self.records_of(self.change_in(r))) for r in self.read_of(origin))

    def is_unseen_resend(self, record):
        """Whether it is a copy in a resend whose first copy names a revision not read before."""
        highest, change = NOTHING, self.change_in(record)
        for each in sorted(r for r in self.read_of(change.origin) if r <= record):
            (_, _, revision, _), previous = self.messages[each]
            if previous is not None and previous > max(highest, revision - 1, change.revision):
                return True
            highest = max(highest, revision)
        return False

    def unread(self):
        return self.sent - {self.messages[record].change for record in self.read}

    def was_read(self, change):
        """Whether it was read in order. Behind a later changeset it looks like any copy."""
        return any(
            self.messages[record].change == change for record in self._read_in_order(change.origin)
        )

    def neighbours(self, change):
        """The records in which the origin's nearest changesets were read, before and after."""
        changes = {r: self.messages[r].change for r in self._read_in_order(change.origin)}
        times = {r: c.time_ms for r, c in changes.items() if c.generation == change.generation}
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
