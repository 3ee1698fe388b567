"""What proves a loss. Once the sidecar has been given a proof, no limit excuses it from a gap.

Each rule here is enough by itself, and needs only the history and what the sources have shown.
"""

from enum import StrEnum
from math import inf
from typing import NamedTuple

from tests.simulation.model import NOTHING


class Proof(StrEnum):
    LINK = "a link"
    LINK_OVER_LOSS = "a link over records deleted beyond its commit"
    READ_AND_LOST = "read, and gone beyond its commit"
    LOST = "gone beyond its commit"
    LOST_FIRST = "gone beyond its commit, before any changeset was read"
    CHECKPOINT = "a commit beyond its checkpoint"
    SENDER = "the sender's checkpoint"
    CONFLICT = "a revision used again"
    NO_LIMIT = "no limit applied"


class Proven(NamedTuple):
    proof: Proof
    copies: int  # How many had been read by then. Whether another comes in time is a new question.


class Proofs:
    """The proofs of one receiver's losses."""

    def __init__(self, consumer, setup, facts, sight, seen):
        self._consumer, self._setup, self._facts = consumer, setup, facts
        self._sight, self._seen = sight, seen
        self.by_change = {}  # For as long as the receiver misses the change.
        self.was_moved = False  # A person has moved its offset ahead.

    def update(self, missed, now, is_calm=False):
        seen = self._seen
        self.by_change = {c: each for c, each in self.by_change.items() if self._holds(c, each)}
        is_checked = seen.checked_at < inf or not self._consumer.has_checkpoint
        if not (self._sight.is_judging and seen.watched_at < inf and is_checked):
            return
        if is_calm:
            seen.note_calm(now)
        for change in missed - self.by_change.keys():
            if proof := self._prove(change, missed, is_calm):
                self.add(change, proof)

    def add(self, change, proof):
        self.by_change[change] = Proven(proof, self._count_copies(change))

    @property
    def _commits(self):
        return self._facts.kafka.groups[self._consumer.name].commits

    @property
    def _may_be_uncounted(self):
        """The sender's checkpoint leaves out an open transaction, whose records may be deleted."""
        return self._setup.sender_checkpoint and self._facts.has_markers

    def _holds(self, change, proven):
        if proven.proof is Proof.LOST_FIRST and self._may_be_explained(change):
            return False
        if proven.proof is Proof.LOST_FIRST and self._facts.is_restarted(change.origin):
            return False
        is_trusted = proven.proof is not Proof.LINK or self._facts.was_reset
        if is_trusted and self.seems_verified(change):
            return False
        if proven.proof is Proof.CHECKPOINT and not self._commits:
            return False
        if self._facts.is_blurred(change) and not self._is_blocked(change):
            return False
        return proven.copies == self._count_copies(change)

    def _prove(self, change, missed, is_calm):
        facts, seen = self._facts, self._seen
        earlier, later = (min(each, default=None) for each in facts.neighbours(change))
        if facts.is_blurred(change) and not self._is_blocked(change):
            return None
        if change in facts.rewritten and (self._consumer.checks_order or not change.generation):
            return Proof.CONFLICT if is_calm and self._is_conflict(change) else None
        records = facts.records_of(change)
        if not facts.is_chained:
            if self._setup.compacted and facts.has_markers and facts.truncated.issuperset(records):
                return None  # With no record in its place, it looks compacted away.
            return Proof.LOST if any(map(seen.is_counted_lost, records)) else None
        if is_calm and self._is_beyond_checkpoint(change):
            return Proof.CHECKPOINT
        if facts.was_read(change):
            return Proof.READ_AND_LOST if self._is_read_and_lost(change) else None
        unread = (each for each in facts.sent if not facts.was_read(each))
        is_unlinked = facts.is_ordered or not any(facts.neighbours(each)[1] for each in unread)
        is_lost = is_calm and is_unlinked and records and seen.is_counted_lost(records[-1])
        if (
            is_lost
            and (earlier or not self._may_be_explained(change))
            and self._is_only_loss(change, missed)
        ):
            return Proof.LOST if earlier else Proof.LOST_FIRST
        if not self._has_baseline(earlier):
            return None
        if later is None:
            is_sent = (
                is_calm and earlier and change.revision <= seen.sent.get(change.origin, NOTHING)
            )
            is_hidden = self._may_be_hidden(earlier, None) if is_sent else True
            return None if is_hidden or self._is_in_checkpoint(change) else Proof.SENDER
        if not self._links_over(change, earlier, later):
            return None
        if not self._may_be_hidden(earlier, later):
            return Proof.LINK
        is_over_loss = is_calm and self._links_over_loss(change, missed, earlier, later)
        return Proof.LINK_OVER_LOSS if is_over_loss else None

    def _is_blocked(self, change):
        """Whether a link over it stands before the restart that is taken for a resend."""
        later = self._facts.neighbours(change)[1]
        is_held = any(map(self._facts.is_held, later))
        return (
            not change.generation and is_held and not (self.was_moved or self._consumer.idempotent)
        )

    def _count_copies(self, change):
        """A later use of its revision may be taken for a copy too."""
        changes = map(self._facts.change_in, self._facts.read_of(change.origin))
        return sum(c.time_ms >= change.time_ms and c.revision <= change.revision for c in changes)

    def _changes_in(self, records, origin):
        return [c for c in map(self._facts.change_in, records) if c and c.origin == origin]

    def _may_be_explained(self, change):
        """Another chain, or a checkpoint, may seem to account for offsets that were never read."""
        is_in_checkpoint = self._is_in_checkpoint(change)
        return not self._is_only_origin(change) or (is_in_checkpoint and self._facts.was_truncated)

    def _is_in_checkpoint(self, change):
        return any(o == change.origin and r >= change.revision for o, r in self._seen.checkpoints)

    def _is_only_origin(self, change):
        return len(self._facts.read_of(change.origin)) == len(self._facts.read)

    def seems_verified(self, change):
        """One that checks order is trusted to have all before a changeset that it commits."""
        committed = self._changes_in(self._seen.committed, change.origin)
        return self._consumer.checks_order and any(each > change for each in committed)

    def _is_conflict(self, change):
        """Whether it was read after an earlier use of its revision, which the receiver has."""
        facts, seen = self._facts, self._seen
        if not facts.was_read(change) or self.was_moved or seen.has_outrun_tail:
            return False
        first = min(facts.records_of(change))
        if first in seen.before_watch or seen.precedes_start(first):
            return False
        watched = seen.committed & facts.read.keys() - seen.before_watch
        old = self._changes_in((record for record in watched if record < first), change.origin)
        return any(c.revision >= change.revision and c in self._consumer.data.changes for c in old)

    def _is_beyond_checkpoint(self, change):
        """Whether its commit stands after the change, or right before a link over it."""
        facts, consumer = self._facts, self._consumer
        if not (consumer.has_checkpoint and facts.is_ordered) or consumer.data.has_passed(change):
            return False
        if facts.was_truncated and self.was_moved:
            return False
        commits, logs = self._commits, facts.kafka.partitions
        is_elsewhere = any(commits.get(p, 0) != consumer.position(p) for p in range(len(logs)))
        if is_elsewhere or self._setup.compacted or facts.is_restarted(change.origin):
            return False
        records = (r for p, log in enumerate(logs) for r in log.read(commits.get(p, 0)))
        backlog = [facts.messages[record.time_ms] for record in records]
        truncated = [facts.messages[record] for record in facts.truncated & facts.read.keys()]
        if any(each.change is None for each in backlog + truncated):
            return False
        if link := next((each for each in backlog if each.change.origin == change.origin), None):
            return _points_over(link, change)
        committed = self._seen.committed & facts.read.keys() - facts.truncated
        return any(each >= change for each in self._changes_in(committed, change.origin))

    def _is_read_and_lost(self, change):
        facts, seen = self._facts, self._seen
        read = facts.read.keys() & set(facts.records_of(change))
        has_no_baseline = not seen.unexpected.isdisjoint(facts.read_of(change.origin))
        if not read <= seen.lost or has_no_baseline or self.seems_verified(change):
            return False
        if self._setup.compacted and facts.was_truncated:  # The two cannot be told apart.
            return False
        if facts.is_ordered:
            return True
        # On several partitions, what it has committed elsewhere may have been a copy.
        gone_at = min(seen.gone[record] for record in read)
        is_known = all(facts.read.get(record, inf) <= gone_at for record in seen.committed)
        is_known &= not any(each.at <= gone_at for each in self._sight.unobserved)
        return is_known and not facts.has_copies(change.origin)

    def _is_only_loss(self, change, missed):
        """Where other changesets are known to be lost, their gap stands for the unread records."""
        facts, seen = self._facts, self._seen
        return (
            all(each.origin == change.origin and not facts.was_read(each) for each in missed)
            and not any(c.origin != change.origin for c in facts.unread())
            and not seen.has_lost_read_record
            and not facts.has_read_a_resend(change.origin)
            and not self._may_be_uncounted
            and not facts.is_restarted(change.origin)
            and seen.first_checkpoint.get(change.origin, NOTHING) < change.revision
        )

    def _has_baseline(self, earlier):
        seen = self._seen
        if self._consumer.has_checkpoint:  # An open transaction keeps it from counting.
            return earlier is not None or not self._facts.has_markers
        if earlier is None or seen.has_outrun_tail:
            return False
        return earlier in seen.committed or earlier in seen.lost or self._facts.is_held(earlier)

    def _links_over(self, change, earlier, later):
        """Whether the link counts, and the receiver was not beyond the change before it came."""
        facts, seen, link = self._facts, self._seen, self._facts.messages[later]
        if not _points_over(link, change) or not self._is_confirmed(later):
            return False
        if facts.was_reset and self.seems_verified(change):
            return False
        is_overtaken = earlier and facts.read[earlier] > facts.read[later]
        if is_overtaken and len(facts.partitions_of(change.origin)) == 1:
            return False
        has_late_copy = not facts.read.keys().isdisjoint(facts.records_of(change))
        may_skip_link = facts.was_truncated or (self.was_moved and later in seen.committed)
        if has_late_copy and (may_skip_link or not facts.is_ordered):
            return False
        links = [r for r in facts.read_of(change.origin) if facts.change_in(r) > change]
        if seen.committed_at < inf and any(
            map(seen.precedes_start, [later] if facts.is_ordered else links)
        ):
            return False
        inside = range(change.revision, link.change.revision)
        return not (
            seen.first_checkpoint.get(change.origin, NOTHING) >= change.revision
            or any(origin == change.origin and last in inside for origin, last in seen.checkpoints)
            or any(each >= change for each in self._changes_in(seen.before_watch, change.origin))
        )

    def _links_over_loss(self, change, missed, earlier, later):
        facts, seen = self._facts, self._seen
        is_new_origin = not earlier and len(self._setup.origins) > 1
        if change in facts.compacted or is_new_origin or self._may_be_uncounted:
            return False
        if seen.seems_read(later):
            return False
        is_first_hole = not any(each.time_ms < (earlier or 0) for each in missed)
        if not (facts.is_ordered or (is_first_hole and self._is_only_loss(change, missed))):
            return False
        records = facts.messages if len(facts.kafka.partitions) == 1 else facts.records_of(change)
        unread = (r for r in records if (earlier or 0) < r < later and r not in facts.read)
        has_read_before = seen.committed <= facts.read.keys() and not facts.has_markers
        has_read_before &= facts.is_ordered
        return any(seen.is_counted_lost(record, with_lone=has_read_before) for record in unread)

    def _is_confirmed(self, later):
        """Whether all that could refute the link has been read since."""
        facts, read_at = self._facts, self._facts.read[later]
        if self._consumer.has_checkpoint and self._seen.last_checkpoint_at < read_at:
            return False
        if len(facts.kafka.partitions) == 1:
            return True
        if later in facts.truncated or facts.places[later].topic_id != str(facts.kafka.topic_id):
            return False
        if self._consumer.data.has_passed(
            facts.change_in(later)
        ) and self._seen.has_truncation_since(read_at):
            return False
        late_after = self._setup.late_after
        due_at = max(read_at, self._sight.started_at) + late_after if late_after else read_at
        return self._sight.complete_at >= due_at

    def _may_be_hidden(self, earlier, later):
        """Whether a record that the tail skipped, or could not decode, may lie between the two."""
        facts = self._facts
        origin = facts.change_in(earlier or later).origin
        begin, end = facts.read.get(earlier, 0), facts.read.get(later, inf)
        end = inf if facts.has_copies(origin) else end
        if earlier and facts.is_unseen_resend(earlier):  # So the originals may be unseen too.
            begin = 0
        own = facts.partitions_of(origin)
        if self._setup.compacted and facts.was_truncated:  # It may have taken a read one's offset.
            between = (r for r in facts.messages if (earlier or 0) < r < (later or inf))
            if any(r not in facts.read and not facts.is_held(r) for r in between):
                return True
        return any(
            begin <= each.at <= end if own == {each.partition} else begin <= each.closed_at
            for each in self._sight.unobserved
        )


def _points_over(link, change):
    return link.previous is not None and change.revision <= link.previous < link.change.revision
