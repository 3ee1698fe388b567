"""The truth about one receiver: what it misses, and what evidence of that there has been."""

from tests.simulation.model import NOTHING, Database, holding


def covers(finding, change):
    """Whether a gap or a blind spot speaks of it. One that names no origin speaks of all."""
    if finding.origin is None:
        return True
    return finding.origin == change.origin and finding.after < change.revision <= finding.through


class Account:
    def __init__(self, consumer, kafka, facts):
        self.consumer, self.kafka, self.facts = consumer, kafka, facts
        self.group = kafka.groups[consumer.name]
        self.committed = Database()  # Its data, as far as its commits can show it.
        self.witnessed = Database()  # The same at the last calm, which the sidecar surely saw.
        self.witnessed_commits = {}
        self.cut_commits = set()  # Offsets that it had committed in a log since cut below them.
        self.has_stray_commit = False  # One of those, which the sidecar may not have seen before.

        # The grounds for a gap.
        self.missed = set()  # What it would lack, going on from here.
        self.refused = set()  # What contradicts the data that it would have by then.
        self.evidence = set()  # All that was missed or refused since the last calm.
        self.unproven = set()  # Gone from its way before a commit showed that it had them.
        self.lost_unseen = False  # Offsets that the tail never read have gone from its way.

        # How it came to miss something, which decides how much the sidecar can know.
        self.deleted = set()  # From its way.
        self.has_fresh_deletions = False  # Since the last calm.
        self.outrun = set()  # It went on before a calm had shown them missing.
        self.unplaced = set()  # They went before a commit had been seen.
        self.historic = set()  # They were passed before the sidecar first looked.
        self.meddled = set()  # They were skipped by hand.
        self.has_commit_seen = self.is_watched = self.is_checked = False

        # What has been said.
        self.gap_ids = set()
        self.reported = set()  # Covered by a gap at a calm, and missed ever since.
        self.warned = set()
        self.acknowledged = set()
        self.acknowledged_conflicts = []  # These cover what is yet to come of them too.
        self.waived_at = 0  # When the loss of unnamed records was last acknowledged.
        self.outcomes = {}

    def place(self, partition, by_commit=False):
        """It stands below its commit only where the log was cut."""
        commit = self.group.commits.get(partition, 0)
        return commit if by_commit else min(commit, self.consumer.positions.get(partition, 0))

    def way(self, by_commit=False):
        logs = enumerate(self.kafka.partitions)
        return [record for p, log in logs for record in log.read(self.place(p, by_commit))]

    def replay(self, data, by_commit=False):
        """What it would lack if it read on and halted at nothing, and what is inconsistent."""
        data, refused = data.copy(), set()
        for record in self.way(by_commit):
            change, previous = message = self.facts.messages[record.time_ms]
            if change is None:
                continue
            last = data.last.get(change.origin, NOTHING)
            if data.refuses(message) and not last < previous < change.revision:
                refused.add(change)
            data.apply(change, self.facts.is_ordered)
        return self.facts.sent - data.changes, refused

    def update(self):
        facts, data = self.facts, self.consumer.data
        if self.has_stray_commit and self.missed != self.replay(data, by_commit=True)[0]:
            self.note_meddling()  # Such a commit looks just like an offset moved by hand.
        self.missed, self.refused = self.replay(data)
        self.evidence |= self.missed | self.refused
        self.reported &= self.missed

        presumed, refused = self.replay(self.committed)
        if facts.was_cut:
            presumed |= self.replay(self.committed, by_commit=True)[0]
        # Where there is no order, a late copy does not show that it was applied.
        self.unproven |= refused | (presumed - self.missed)
        self.unproven |= set() if facts.is_ordered else self.missed
        if self.meddled:  # By its offsets, it has the old use of these revisions.
            self.unproven |= facts.rewritten
            self.unproven |= set() if self.consumer.has_checkpoint else self.meddled

        if not (self.is_watched or self.group.commits):
            self.historic |= self.missed & self.deleted
        if not self.has_commit_seen:
            self.unplaced |= self.missed
        if self.consumer.has_checkpoint:
            self.outrun |= data.passed(self.deleted - self.reported)
            self.historic |= set() if self.is_checked else data.passed(self.missed)

    def note_commit(self):
        consumer, data = self.consumer, self.consumer.data
        ahead = {record.time_ms for record in self.way()}
        unshown = {c for c in data.changes if consumer.sources[c] in ahead} - self.committed.changes
        if self.cut_commits.isdisjoint(consumer.positions.items()):  # Else it looks unchanged.
            self.committed = holding(data.changes - unshown) if unshown else data.copy()
        self.outrun |= (self.missed | self.deleted) - self.reported
        if self.has_fresh_deletions:  # It may as well have read what was deleted.
            self.unproven |= self.evidence
        if not self.is_watched:
            self.historic |= data.passed(self.missed) | (self.missed & self.deleted)

    def note_deletion(self, partition, before):
        log = self.kafka.partitions[partition]
        low = max(log.start, self.place(partition))
        records = [record for record in log.read(low) if record.offset < before]
        gone = self.facts.changes(records) - self.missed
        self.deleted |= gone
        if not self.facts.is_chained:  # Nothing marks a record as the copy of one that it has.
            self.unproven |= self.facts.changes(records)
        self.has_fresh_deletions |= bool(records)
        if not self.group.commits:
            self.unplaced |= gone
            self.historic |= set() if self.is_watched else gone
        seen = sum(record.time_ms in self.facts.read for record in records)
        if self.lost_unseen or seen < before - low:
            self._lose_unseen()

    def note_cut(self, partition):
        commit = self.group.commits.get(partition, 0)
        if commit > self.kafka.partitions[partition].end:
            self.cut_commits.add((partition, commit))
            self.has_stray_commit |= commit != self.witnessed_commits.get(partition)
        self.note_reset()

    def note_reset(self):
        self.deleted -= self.facts.unread()  # The offsets no longer show that they were there.
        self.note_commits_lost()

    def note_commits_lost(self):
        """The last that the sidecar is sure to have seen are then all the evidence there is."""
        self.committed = self.witnessed
        if self.facts.messages.keys() - self.facts.read:
            self._lose_unseen()

    def note_meddling(self):
        consumer, lacked = self.consumer, self.facts.sent - self.consumer.data.changes
        missed = self.replay(consumer.data, by_commit=True)[0]
        held = {r.time_ms: r for log in self.kafka.partitions for r in log.read(0)}
        behind = held.keys() - {record.time_ms for record in self.way(by_commit=True)}
        self.meddled |= (
            missed | (lacked & self.facts.changes(map(held.get, behind)))
        ) - self.reported
        if consumer.checks_order and not consumer.has_checkpoint:
            # Its commit vouches for all before it, and this one looks like its own.
            self.meddled |= holding(missed - self.missed).passed(lacked)

    def note_acknowledged(self, gap, time_ms):
        if gap.origin is None:
            self.waived_at = time_ms
            return
        known = self.facts.sent - (self.facts.rewritten & self.facts.unread())
        self.acknowledged |= {change for change in known if covers(gap, change)}
        if self.facts.rewritten:
            self.acknowledged_conflicts.append(gap)

    def note_calm(self):
        if not self.facts.compacted:  # The tail cannot see that a record in the way has gone.
            self.evidence = self.missed | self.refused
        self.unproven -= self._proven()
        self.witnessed, self.witnessed_commits = self.committed, dict(self.group.commits)
        self.has_commit_seen |= bool(self.group.commits)
        self.has_fresh_deletions = False

    def is_waived(self, change):
        if change in self.acknowledged:
            return True
        # An unnamed loss reaches as far as the next link.
        if self.waived_at and min(self.facts.neighbours(change)[0], default=0) < self.waived_at:
            return True
        return change.time_ms < self.waived_at or any(
            covers(gap, change) for gap in self.acknowledged_conflicts
        )

    def vouched(self):
        """What it committed once the troubles were over, in full view of the sidecar."""
        facts, sources = self.facts, self.consumer.sources
        if facts.finished_at is None or facts.was_cut or not self.has_commit_seen:
            return Database()
        return holding({c for c in self.committed.changes if sources[c] > facts.finished_at})

    def _proven(self):
        consumer, facts = self.consumer, self.facts
        held = consumer.data.changes & self.unproven if consumer.checks_order else set()
        if not consumer.has_checkpoint:
            held = self.vouched().passed(held) - self.vouched().changes
        if facts.was_cut:  # A truncation may have left no trace of what it read.
            held = {change for change in held if consumer.sources[change] in facts.read}
        return {c for c in held if c.origin not in facts.legacy and facts.was_read(c)}

    def _lose_unseen(self):
        self.lost_unseen = True
        sources = self.consumer.sources
        self.unproven |= self.facts.unread()
        if not self.facts.is_ordered:  # It may have had them from copies that no one else saw.
            self.unproven |= {c for c in sources if sources[c] not in self.facts.read}
