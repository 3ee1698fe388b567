"""The truth about one receiver: what it misses, and what evidence of that there has been."""

from dataclasses import replace
from math import inf

from tests.simulation.model import NOTHING, Database
from tests.simulation.proofs import Proofs
from tests.simulation.receiver_sight import ReceiverSight


def covers(finding, change):
    """Whether a gap or a blind spot includes the change. One with no origin includes all."""
    if finding.origin is None:
        return True
    return finding.origin == change.origin and finding.after < change.revision <= finding.through


class Account:
    def __init__(self, consumer, setup, facts, sight):
        self.consumer, self.kafka, self.facts = consumer, facts.kafka, facts
        self.group, empty = self.kafka.groups[consumer.name], Database(consumer.kind)
        self.sight = sight
        self.seen = ReceiverSight(consumer, facts, sight)
        self.proofs = Proofs(consumer, setup, facts, sight, self.seen)
        self.committed = empty  # Its data, as far as its commits can show it.
        self.seen_committed = empty  # At the last calm, so the sidecar surely saw it.
        self.seen_commits = {}
        self.before_restore = None  # Its data, if its database was restored since the last calm.
        self.truncated_commits = set()  # Its commits that a truncation left beyond the log end.
        self.has_stray_commit = False  # The sidecar may not have seen one of those in time.

        # What would justify a gap.
        self.missed = set()  # What it would lack, going on from here.
        self.refused = set()  # What contradicts the data that it would have by then.
        self.evidence = set()  # All that was missed or refused since the last calm.
        self.unproven = set()  # Left its backlog before a commit showed that it had them.
        self.seems_passed = set()  # A move to copies or a restore, if unseen, looks like that.
        self.lost_unseen = False  # Offsets that the tail never read have left its backlog.

        # How it came to miss something, which decides how much the sidecar can know.
        self.deleted = set()  # From its backlog.
        self.has_fresh_deletions = False  # Since the last calm.
        self.passed_unproven = set()  # It went on before their loss was proven.
        self.passed_before_start = set()
        self.skipped_by_hand = set()
        self.behind_stray_commit = set()  # It would have them, if it went on from its commit.
        self.has_commit_seen = False

        # What the sidecar has reported, and people have acknowledged.
        self.gap_ids = set()
        self.warned = set()
        self.acknowledged = set()
        self.acknowledged_conflicts = []  # These also cover their changesets still to be sent.
        self.may_be_acknowledged = set()  # Those, which may as well be of a later conflict.
        self.unidentified_ack_at = 0  # When the loss of unidentified records was last acknowledged.
        self.outcomes, self.would_pass = {}, {}

    @property
    def proven(self):
        return self.proofs.by_change.keys()

    @property
    def is_watched(self):
        return self.seen.watched_at < inf

    @property
    def is_checked(self):
        return self.seen.checked_at < inf

    def position(self, partition, by_commit=False):
        """Where it goes on from: its commit, or lower where the log was truncated."""
        commit = self.group.commits.get(partition, 0)
        if by_commit:
            return commit
        if partition not in self.group.commits:
            return (self.consumer.starts or {}).get(partition, 0)
        return min(commit, self.consumer.position(partition))

    def backlog(self, by_commit=False):
        logs = enumerate(self.kafka.partitions)
        return [record for p, log in logs for record in log.read(self.position(p, by_commit))]

    def replay(self, data, by_commit=False):
        """What it would lack if it read on and halted at nothing, and what is inconsistent."""
        data, refused = data.copy(), set()
        messages = [self.facts.messages[record.time_ms] for record in self.backlog(by_commit)]
        for message in messages + self.facts.on_the_way:
            change, previous = message
            if change is None:
                continue
            last = data.last.get(change.origin, NOTHING)
            if data.refuses(message) and not last < previous < change.revision:
                refused.add(change)
            data.apply(change, self.facts.is_ordered, self.facts.is_ordered)
        return self.facts.sent - data.changes, refused

    def update(self):
        facts, data = self.facts, self.consumer.data
        if self.has_stray_commit and self.missed != self.replay(data, by_commit=True)[0]:
            self.note_skip_by_hand()  # Such a commit looks just like an offset moved by hand.
        self.missed, self.refused = self.replay(data)
        if self.has_stray_commit:
            self.behind_stray_commit |= self.missed - self.replay(data, by_commit=True)[0]
        self.evidence |= self.missed | self.refused
        for change in self.proven - self.missed:
            del self.proofs.by_change[change]

        presumed, refused = self.replay(self.committed)
        if facts.was_truncated:
            presumed |= self.replay(self.committed, by_commit=True)[0]
        # Where there is no order, a late copy does not show that it was applied.
        self.unproven |= refused | (presumed - self.missed)
        self.unproven |= set() if facts.is_ordered else self.missed
        for log in self.kafka.partitions:  # A copy in an open transaction makes up for nothing yet.
            hidden = (log.records[offset] for offset in log.open_offsets if offset in log.records)
            copied = facts.changes(hidden) - self.committed.changes
            self.unproven |= {c for c in copied if not all(map(facts.is_held, facts.records_of(c)))}
        # It may have made up for a deletion with a copy that no one else saw.
        unseen = {c: r for c, r in self.consumer.sources.items() if r not in facts.read}
        self.unproven |= {c for c in self.deleted if unseen.get(c) and not facts.is_held(unseen[c])}
        if self.consumer.starts and not self.group.commits:  # It is expected to read everything.
            self.unproven |= self.replay(Database(data.kind), by_commit=True)[0]
        if self.consumer.idempotent:  # A gap lasts until it has committed the copies.
            skipping = replace(data, kind=data.kind._replace(idempotent=False))
            self.unproven |= self.evidence | facts.rewritten | self.replay(skipping)[0]
        for origin in facts.blurred:
            self.unproven |= {change for change in facts.sent if change.origin == origin}
        if self.before_restore and facts.rewritten:  # It may have gone on with a restored sender.
            self.seems_passed |= facts.rewritten & data.changes - self.before_restore.changes
        if self.consumer.has_checkpoint:  # After an unseen restart, it looks restored.
            restarted = {change.origin for change in facts.unread() if change.generation}
            self.unproven |= {change for change in data.changes if change.origin in restarted}
        if self.proofs.was_moved:  # Beside a conflict, a move is not told from reading on.
            self.unproven |= facts.rewritten
        if self.skipped_by_hand:  # By its offsets, it has the old use of these revisions.
            self.unproven |= facts.rewritten
            self.unproven |= set() if self.consumer.has_checkpoint else self.skipped_by_hand

        if not (self.is_watched or self.group.commits):
            self.passed_before_start |= self.missed & self.deleted
        if self.consumer.has_checkpoint:
            self.passed_unproven |= data.passed(self.deleted - self.proven)
            self.passed_before_start |= set() if self.is_checked else data.passed(self.missed)

    def note_commit(self):
        consumer, data = self.consumer, self.consumer.data
        ahead = {record.time_ms for record in self.backlog()}
        unshown = {
            c for c in data.changes if consumer.sources.get(c) in ahead
        } - self.committed.changes
        # A commit that equals a truncated one looks like no commit at all.
        if self.truncated_commits.isdisjoint(consumer.positions.items()):
            self.committed = (
                self.committed.holding(data.changes - unshown) if unshown else data.copy()
            )
        self.passed_unproven |= (self.missed | self.deleted) - self.proven
        if self.has_fresh_deletions:  # It may as well have read what was deleted.
            self.unproven |= self.evidence
        if not self.is_watched:
            self.passed_before_start |= data.passed(self.missed) | (self.missed & self.deleted)

    def note_start_at_end(self):
        """It wants nothing that was sent so far, which no one could know until now."""
        consumer = self.consumer
        self.unproven |= self.evidence | self.missed
        unwanted = self.facts.sent - {message.change for message in self.facts.on_the_way}
        consumer.data = self.committed = self.seen_committed = consumer.data.holding(unwanted)
        consumer.data = consumer.data.copy()
        consumer.sources = dict.fromkeys(unwanted, 0)

    def may_have_gap_before(self, change):
        facts = self.facts
        gone = {c for c in self.unproven if not all(map(facts.is_held, facts.records_of(c)))}
        lacking = self.evidence | self.missed | (self.unproven if self.skipped_by_hand else gone)
        if self.consumer.checks_order and not self.consumer.has_checkpoint:
            # Its gap for an earlier restart is a conflict, which asks for no resend.
            lacking = {c for c in lacking if not (c.generation and facts.was_read(c))}
        return any(c.origin == change.origin and c.generation < change.generation for c in lacking)

    def note_restart(self, origin):
        for gap in self.acknowledged_conflicts:
            self.may_be_acknowledged |= {c for c in self.facts.sent if covers(gap, c)}
        self.acknowledged_conflicts = [g for g in self.acknowledged_conflicts if g.origin != origin]

    def note_deletion(self, partition, before):
        log = self.kafka.partitions[partition]
        low = max(log.start, self.position(partition))
        records = [record for record in log.read(low) if record.offset < before]
        gone = self.facts.changes(records) - self.missed
        self.deleted |= gone
        self._lose_copies(gone)
        if not self.facts.is_chained:  # Nothing marks a record as the copy of one that it has.
            self.unproven |= self.facts.changes(records)
        self.has_fresh_deletions |= bool(records)
        if partition not in self.group.commits:
            self.passed_before_start |= set() if self.is_watched else gone
        seen = sum(record.time_ms in self.facts.read for record in records)
        if self.lost_unseen or seen < before - low:
            self._lose_unseen()

    def note_truncation(self, partition, records):
        self._lose_copies(self.facts.changes(records))
        commit = self.group.commits.get(partition, 0)
        if commit > self.kafka.partitions[partition].end:
            self.truncated_commits.add((partition, commit))
            self.has_stray_commit |= commit != self.seen_commits.get(partition)
        self.note_reset()

    def note_reset(self):
        self.deleted -= self.facts.unread()  # The offsets no longer show that they were there.
        self.lost_unseen |= self.facts.has_empty_offsets  # Unread, they look like records.
        self.note_commits_lost()

    def note_commits_lost(self):
        """Fall back to the last commits that the sidecar is sure to have seen."""
        self.committed = self.seen_committed
        if self.facts.messages.keys() - self.facts.read.keys():
            self._lose_unseen()

    def note_skip_by_hand(self):
        consumer, lacked = self.consumer, self.facts.sent - self.consumer.data.changes
        missed = self.replay(consumer.data, by_commit=True)[0]
        held = {r.time_ms: r for log in self.kafka.partitions for r in log.read(0)}
        behind = held.keys() - {record.time_ms for record in self.backlog(by_commit=True)}
        self.skipped_by_hand |= (
            (missed - self.missed) | (lacked & self.facts.changes(map(held.get, behind)))
        ) - self.proven
        if not self.is_watched:
            self.passed_before_start |= missed
        if consumer.checks_order and not consumer.has_checkpoint:
            # Its own commit would prove all before it, and a moved offset looks the same.
            self.skipped_by_hand |= self.committed.holding(missed - self.missed).passed(lacked)

    def note_unchanged_commit(self):
        """A move to a commit that a truncation left behind changes nothing that can be read."""
        self.behind_stray_commit |= self.replay(self.consumer.data, by_commit=True)[0] - self.missed

    def note_restore(self):
        """Until its checkpoint is seen to go back, it seems to have what it had."""
        self.before_restore = self.before_restore or self.consumer.data.copy()

    def note_acknowledged(self, gap, time_ms):
        if gap.origin is None:
            self.unidentified_ack_at = time_ms
            return
        known = self.facts.sent - (self.facts.rewritten & self.facts.unread())
        self.acknowledged |= {change for change in known if covers(gap, change)}
        if self.facts.rewritten:
            self.acknowledged_conflicts.append(gap)

    def note_calm(self):
        if not self.facts.compacted:  # The tail cannot see that a record has left the backlog.
            self.evidence = self.missed | self.refused
        self.unproven -= self._disproved()
        self.seen_committed, self.seen_commits = self.committed, dict(self.group.commits)
        self.has_commit_seen |= bool(self.group.commits)
        self.has_fresh_deletions, self.before_restore = False, None

    def has_other_loss(self, change):
        """Whether it has, or seems to have, lost a change that could have a gap of its own."""
        others = (self.evidence | self.unproven | self.deleted) - {change}
        return any(other.origin != change.origin or self.facts.was_read(other) for other in others)

    def is_acknowledged(self, change):
        if change in self.acknowledged | self.may_be_acknowledged:
            return True
        # An unidentified loss reaches as far as the next link.
        if (
            self.unidentified_ack_at
            and min(self.facts.neighbours(change)[0], default=0) < self.unidentified_ack_at
        ):
            return True
        return change.time_ms < self.unidentified_ack_at or any(
            covers(gap, change) for gap in self.acknowledged_conflicts
        )

    def verified(self):
        """What it committed after the last fault, in full view of the sidecar."""
        facts, sources = self.facts, self.consumer.sources
        if facts.finished_at is None or facts.was_truncated or not self.has_commit_seen:
            return Database(self.consumer.kind)
        return self.committed.holding(
            {c for c in self.committed.changes if sources[c] > facts.finished_at}
        )

    def _disproved(self):
        consumer, facts = self.consumer, self.facts
        held = consumer.data.changes & self.unproven if consumer.checks_order else set()
        if consumer.assigns and not consumer.has_checkpoint:
            return set()
        if not consumer.has_checkpoint:
            held = self.verified().passed(held) - self.verified().changes
        if facts.was_truncated:  # A truncation may have left no trace of what it read.
            held = {change for change in held if consumer.sources[change] in facts.read}
        return {c for c in held if c.origin not in facts.legacy and facts.was_read(c)}

    def _lose_copies(self, changes):
        """A copy's original may have been seen by the receiver alone."""
        sources = self.consumer.sources
        self.unproven |= {c for c in changes & sources.keys() if sources[c] not in self.facts.read}

    def _lose_unseen(self):
        self.lost_unseen = True
        sources = self.consumer.sources
        self.unproven |= self.facts.unread()
        if not self.facts.is_ordered:  # It may have had them from copies that no one else saw.
            self.unproven |= {c for c in sources if sources[c] not in self.facts.read}
