"""A topic's journal and its origins' chains, kept in step with each other."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby

from msgspec import Struct, field
from msgspec.structs import replace

from exporter.core.log.chain import AppendCounts, Chain, Run, last_sent_before
from exporter.core.log.counters import Counters
from exporter.core.log.instances import SILENT_AFTER, SenderInstance
from exporter.core.log.journal import Blocks, Journal, PartitionLog
from exporter.model.gaps import Location
from exporter.model.records import Offsets, Records, is_unreadable
from tlsync import NOTHING
from tlsync.origins import instance_of
from tlsync.report import SenderReport

MAX_ORIGINS = 1_000  # Real streams have a handful. Further ones are counted, but not checked.
MAX_REPORT_DELAY = 10  # Seconds by which a report may make its instance seem younger.
HEARD_WITHIN = 60  # Of the sidecar's start, from any instance that reports.


class UnobservedOffset(Struct, frozen=True):
    """The latest offset of a partition that may hold a changeset which the chains lack.

    The record there was never read ("unseen"), is unreadable, was compacted away or was truncated.
    """

    offset: int
    reason: str
    at: float


class Identity(Struct):
    """What distinguishes a topic from a recreated one of the same name."""

    cluster_id: str | None = None
    topic_id: str | None = None
    topic: str | None = None
    generation: int = 0  # Counts the times that it was recreated.
    # Set once every partition is known or the topic is missing: any that appears later is new.
    reads_new_partitions_whole: bool = False


class TopicState(Struct):
    identity: Identity = field(default_factory=Identity)
    counters: Counters = field(default_factory=Counters)
    logs: dict[int, PartitionLog] = {}
    chains: dict[str, Chain] = {}
    unobserved: dict[int, UnobservedOffset] = {}  # By partition.
    partitions: int = 0
    compacted: bool | None = None
    too_many_origins: bool = False
    instances: dict[str, SenderInstance] = {}
    baseline_at: float = 0  # A chain that began before this may have begun out of the tail's sight.


class Topic:
    def __init__(self, state: TopicState, blocks: Blocks, late_after: float = 0) -> None:
        self.state, self._late_after = state, late_after
        self.logs, self.chains = state.logs, state.chains
        self.journal = Journal(state.logs, blocks)

    @property
    def caught_up_at(self) -> float:
        """The tail has read all that could be read at this time. 0 if it never has."""
        if len(self.logs) < self.state.partitions:
            return 0
        return min((log.caught_up_at for log in self.logs.values()), default=0)

    @property
    def complete_at(self) -> float:
        """As `caught_up_at`, including all that open transactions hid at this time."""
        return min([self.caught_up_at, *(log.to_high_watermark.at for log in self.logs.values())])

    @property
    def why_unobserved(self) -> str:
        latest = max(self.state.unobserved.values(), key=lambda each: each.at, default=None)
        return latest.reason if latest else "unseen"

    @property
    def read_to(self) -> Offsets:
        return {partition: log.journal_end for partition, log in self.logs.items()}

    def has_unobserved_since(self, time: float) -> bool:
        return any(each.at > time for each in self.state.unobserved.values())

    def was_compacted_since(self, time: float) -> bool:
        latest = self.state.unobserved.values()
        return any(each.at >= time and each.reason == "compacted" for each in latest)

    def latest_revision(self, origin: str) -> int:
        """The highest among each partition's last. It is below the chain's while a resend lasts."""
        return max((log.revisions.get(origin, NOTHING) for log in self.logs.values()), default=0)

    def append(
        self, partition: int, records: Records, at: float, resends_due: Mapping[str, int] = {}
    ) -> AppendCounts:
        """`resends_due` says up to which revision each origin has been asked to send again."""
        duplicates: list[int] = []
        conflicts = unchecked = 0
        for piece in self._split_at_unobserved(partition, records, at):
            latest: dict[str, int] = {}
            for origin, own in _by_origin(piece).items():
                chain = self.chains.get(origin) or self._new_chain(origin, own, at)
                if chain is None:
                    for offset in own.offsets:
                        piece.origins[piece.index(offset)] = None
                    unchecked += len(own)
                    continue
                latest[origin] = own.revisions[-1]
                if instance := self.instance(origin):
                    instance.hear(at)
                counts = chain.extend(partition, own, at, resends_due.get(origin))
                chain.keep_within_limits(self.state.partitions, at)
                for offset in counts.duplicate_offsets:
                    piece.repeated[piece.index(offset)] = True
                duplicates += counts.duplicate_offsets
                conflicts += counts.conflicts
                unchecked += counts.unchecked
            self.journal.append(partition, piece, latest)
        return AppendCounts(duplicates, conflicts, unchecked)

    def mark_unobserved(self, partition: int, offset: int, reason: str, at: float) -> None:
        """Note that any origin may have a changeset at or just before this offset."""
        self.state.unobserved[partition] = UnobservedOffset(offset, reason, at)
        revisions = self.logs[partition].revisions
        for origin, chain in self.chains.items():
            if self.may_use(chain, partition):
                chain.unobserved_after.setdefault(partition, revisions.get(origin, NOTHING))

    def mark_unread_start(self, partition: int, partitions: int, at: float) -> None:
        """With several partitions, a link may also point at what retention took from another."""
        log = self.logs[partition]
        if log.journal_start:
            self.state.baseline_at = at
        if log.journal_start > (log.start if partitions == 1 else 0):
            self.mark_unobserved(partition, log.journal_start - 1, "unseen", at)

    def close_unobserved_ranges(self) -> None:
        """Once the tail has caught up, an unobserved changeset can be no later than the next."""
        read_at = self._late_records_read_at
        for chain in self.chains.values():
            for partition, after in list(chain.unobserved_after.items()):
                if self.state.unobserved[partition].at <= read_at:
                    chain.mark_unobserved(after, chain.highest + 1)
                    # On the chain's only partition, its next changeset gives the exact end.
                    if chain.multi_partition or partition != chain.partition:
                        del chain.unobserved_after[partition]

    def instance(self, origin: str) -> SenderInstance | None:
        return self.state.instances.get(instance_of(origin) or "")

    def is_seen_whole(self, chain: Chain) -> bool:
        """Whether it began in the tail's sight, so that no receiver had any of it before."""
        instance = self.instance(chain.origin)
        return instance is not None and instance.is_seen_whole(chain.origin)

    def is_retired(self, origin: str) -> bool:
        """Whether it is an instance's origin with no chain: retired, or not seen yet."""
        return origin not in self.chains and instance_of(origin) is not None

    def may_use(self, chain: Chain, partition: int) -> bool:
        """An instance's origin keeps to one partition."""
        is_bound = instance_of(chain.origin) is not None and not chain.multi_partition
        return not is_bound or chain.partition in (None, partition)

    def may_come_late(self, origin: str) -> bool:
        """Whether a changeset may follow its successor: on another partition, or sent again."""
        return self.state.partitions > 1 or instance_of(origin) is not None

    def record_report(self, report: SenderReport, at: float) -> None:
        if self.logs and (instance := self._hear_of(report.instance, at)):
            instance.record(report, at)
            self._add_reported_chains(instance)

    def update_instances(self, started_at: float, grace: float) -> None:
        read_at = self.caught_up_at
        for instance in self.state.instances.values():
            self._add_reported_chains(instance)
            instance.confirm(self.chains, self.complete_at, started_at, grace)
            silent_at = max(instance.heard_at + SILENT_AFTER, started_at + HEARD_WITHIN)
            instance.is_silent |= read_at > silent_at

    def forget_beginnings(self, at: float) -> None:
        """Receivers may have read chains that the tail has not."""
        self.state.baseline_at = at
        for instance in self.state.instances.values():
            instance.watched_since = None

    def retire(self, name: str) -> None:
        """Forget an instance and its origins. Should it come back, its links are taken on trust."""
        state = self.state
        state.baseline_at = max(state.baseline_at, state.instances.pop(name).heard_at)
        for origin in [each for each in self.chains if instance_of(each) == name]:
            del self.chains[origin]
        for log in self.logs.values():
            log.revisions = {o: each for o, each in log.revisions.items() if o in self.chains}
        state.too_many_origins = False

    def runs(self, chain: Chain, low: Offsets, high: Offsets) -> list[Run]:
        """The parts of a chain's runs that lie between these offsets."""
        parts = (self._clip(chain, run, low, high) for run in chain.runs)
        return [part for part in parts if part]

    def has_forgotten(self, chain: Chain, partition: int, offset: int) -> bool:
        """Whether the chain's runs no longer reach back to this offset."""
        log = self.logs.get(partition)
        return log is not None and offset < max(log.journal_start, chain.runs_start)

    def first_above(self, chain: Chain, run: Run, revision: int) -> Location:
        """The first changeset of a run that is newer than the revision."""
        partition, low = run.first.partition, run.first.offset
        revision = max(revision, run.first.revision - 1)  # Leave out earlier runs' changesets.

        def is_above(offset: int) -> bool:
            latest = self.journal.revisions_before(partition, offset + 1)
            return latest.get(chain.origin, NOTHING) > revision

        # Search near the start first: it is nearly always there, and each probe may load a block.
        step = 1
        while low + step < run.last_offset and not is_above(low + step):
            step *= 8
        offsets = range(low, min(low + step, run.last_offset))
        offset = low + bisect_left(offsets, True, key=is_above)
        record = self.journal.record_from(partition, offset)
        assert record and record.changeset, "a run's offsets are in the journal"
        found = record.changeset
        return Location(partition, offset, found.revision, found.previous, run.first.seen_at)

    def truncate(self, partition: int, offset: int) -> None:
        kept = self.read_to | {partition: offset}
        for chain in self.chains.values():
            chain.runs, chain.was_truncated = self.runs(chain, {}, kept), True
            if chain.partition == partition:
                chain.runs_start = min(chain.runs_start, offset)
        self.journal.truncate(partition, offset)

    def trim(self, partition: int, offset: int) -> None:
        """Forget old records. Their revisions count as unobserved from now on."""
        if not self.journal.trim(partition, offset):
            return
        first, read_to = self.logs[partition].journal_start, self.read_to
        for chain in self.chains.values():
            if not chain.multi_partition and chain.partition == partition:
                forgotten = [run for run in chain.runs if run.first.offset < first]
                last = self.journal.revisions_before(partition, first).get(chain.origin, NOTHING)
                for run in forgotten:
                    through = run.highest if run.last_offset < first else last
                    chain.mark_unobserved(NOTHING, through, run.generation)
                chain.runs = self.runs(chain, {partition: first}, read_to)

    def clear(self) -> None:
        """Forget every offset. The revisions that each origin has sent are kept."""
        self.journal.clear()
        self.state.unobserved.clear()
        for chain in self.chains.values():
            chain.runs, chain.runs_start, chain.unobserved_after = [], 0, {}
            chain.partition, chain.multi_partition = None, False

    @property
    def _late_records_read_at(self) -> float:
        """The tail has read all that was sent by this time, even what was overtaken or hidden."""
        if self.state.partitions > 1:
            return self.complete_at - self._late_after
        return self.caught_up_at

    def _split_at_unobserved(
        self, partition: int, records: Records, at: float
    ) -> Iterator[Records]:
        """Split at unreadable and compacted-away records, and mark each of those places."""
        if not self.state.compacted and not any(records.faults):
            yield records
            return
        offsets, faults = records.offsets, records.faults
        for unreadable, group in groupby(range(len(records)), lambda i: is_unreadable(faults[i])):
            indexes = list(group)
            if unreadable:
                self.mark_unobserved(partition, offsets[indexes[-1]], "unreadable", at)
            if unreadable or not self.state.compacted:
                yield records.picked(indexes)
                continue
            for _, consecutive in groupby(indexes, key=lambda index: offsets[index] - index):
                piece = records.picked(list(consecutive))
                if piece.offsets[0] > self.logs[partition].journal_end:
                    self.mark_unobserved(partition, piece.offsets[0] - 1, "compacted", at)
                yield piece

    def _new_chain(self, origin: str, records: Records, at: float) -> Chain | None:
        revision, previous = records.revisions[0], records.previous[0]
        if name := instance_of(origin):
            self._hear_of(name, at)
        return self._add_chain(Chain(origin, revision), last_sent_before(revision, previous), at)

    def _add_chain(self, chain: Chain, sent_before: int, at: float) -> Chain | None:
        if len(self.chains) >= MAX_ORIGINS:
            self.state.too_many_origins = True
            self.forget_beginnings(at)
            return None
        self.chains[chain.origin] = chain
        instance = self.instance(chain.origin)
        began_after = instance.watched_since if instance and self.is_seen_whole(chain) else None
        for partition, unobserved in self.state.unobserved.items():
            if not self.may_use(chain, partition) or unobserved.at <= (began_after or -1):
                continue
            if unobserved.at <= self._late_records_read_at:
                chain.mark_unobserved(NOTHING, sent_before)
            else:
                chain.unobserved_after[partition] = NOTHING
        return chain

    def _hear_of(self, name: str, at: float) -> SenderInstance | None:
        instances = self.state.instances
        if name not in instances and len(instances) < MAX_ORIGINS:
            instances[name] = SenderInstance(
                at, watched_since=None if self.state.baseline_at else 0
            )
        return instances.get(name)

    def _add_reported_chains(self, instance: SenderInstance) -> None:
        """A chain needs no record to be judged, or one that was lost whole would go unnoticed."""
        if (sent := instance.latest) is None or not self.caught_up_at:
            return
        if instance.watched_since is None:
            began_at = (instance.began_at or 0) - MAX_REPORT_DELAY
            if began_at > self.state.baseline_at:
                instance.watched_since, instance.earlier = began_at, {}
            else:
                instance.watched_since, instance.earlier = sent.at, dict(sent.revisions)
        for origin, revision in sent.revisions.items():
            if origin not in self.chains and revision > instance.earlier.get(origin, NOTHING):
                chain = Chain(origin, revision + 1, partition=sent.partitions[origin])
                self._add_chain(chain, revision, sent.at)

    def _clip(self, chain: Chain, run: Run, low: Offsets, high: Offsets) -> Run | None:
        first, partition = run.first, run.first.partition
        begin, end = low.get(partition, 0), high.get(partition, 0)
        if begin >= end or run.last_offset < begin or first.offset >= end:
            return None
        if run.last_offset >= end:
            highest = self.journal.revisions_before(partition, end).get(chain.origin)
            if (
                highest is None
                or highest < first.revision
                or end <= self.logs[partition].journal_start
            ):
                return None
            run = replace(run, last_offset=end - 1, highest=highest)
        if first.offset < begin:
            record = self.journal.record_from(partition, begin)
            found = record.changeset if record and record.offset < end else None
            if record and found and found.origin == chain.origin:
                offset, revision, previous = record.offset, found.revision, found.previous
            else:
                # Another origin's record lies here. Finding this origin's next one may load many
                # blocks, so only its link is filled in, and `first_above` finds it when needed.
                previous = self.journal.revisions_before(partition, begin).get(chain.origin)
                if previous is None or previous >= run.highest:
                    return None
                offset, revision = begin, previous + 1
            run = replace(run, first=Location(partition, offset, revision, previous, first.seen_at))
        return run


def _by_origin(records: Records) -> dict[str, Records]:
    first = records.origins[0]
    if records.origins.count(first) == len(records):  # Nearly every batch has a single origin.
        return {} if first is None else {first: records}
    found: defaultdict[str, list[int]] = defaultdict(list)
    for index, origin in enumerate(records.origins):
        if origin is not None:
            found[origin].append(index)
    return {origin: records.picked(indexes) for origin, indexes in found.items()}
