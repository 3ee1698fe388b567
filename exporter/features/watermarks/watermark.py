"""The source time through which one receiver has every change.

Source times rise within one origin on one partition, give or take the allowed disorder. Where
records name no origin, that holds for the whole partition. So the last record that the receiver
has applied there bounds all that it lacks, and the watermark is the lowest of these bounds.
"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct, field

from exporter.core.log.journal import JournalReader, PartitionLog
from exporter.core.snapshot import ChainSnapshot, LedgerSnapshot, ReceiverSnapshot
from exporter.features.watermarks.holdbacks import MAX_SKEW, BlindSpots, LateEvents
from exporter.features.watermarks.idle import IdleEvidence
from exporter.features.watermarks.reports import SentThrough
from exporter.formats import FORMATS
from exporter.model.clock import Instant
from exporter.model.records import Record
from tlsync import NOTHING
from tlsync.changeset import MAX_REVISION
from tlsync.origins import instance_of

MAX_SEARCH = 20_000  # Offsets that are searched for a revision which lies behind the commit.
MAX_SEARCH_STEP = 8_192


class Inputs(NamedTuple):
    ledger: LedgerSnapshot
    receiver: ReceiverSnapshot
    journal: JournalReader
    late_events: LateEvents
    has_many_sources: bool  # Their times are mixed, and the journal does not say whose is whose.
    disorder: float
    idle_after: float | None
    idle: IdleEvidence
    sent: SentThrough | None
    now: Instant

    def position(self, partition: int) -> int:
        return min(self.receiver.cursor[partition], self.ledger.logs[partition].journal_end)


class LastApplied(Struct, gc=False):
    """The last record that a receiver has applied, of one origin on one partition."""

    generations: tuple[int, int]  # Of the topic and the partition that its offsets belong to.
    offset: int = -1
    revision: int = NOTHING
    time_ms: int | None = None
    is_future: bool = False
    searched_to: int = 0  # The journal has been searched up to here,
    searched_for: int | None = None  # and for this revision.
    highest: int = NOTHING  # The origin's highest revision,
    heard_at: float = 0  # and when that came.

    def find_by_time(self, inputs: Inputs, partition: int) -> None:
        position = inputs.position(partition)
        records = _backwards(inputs.journal, partition, self.searched_to, position)
        if found := next((record for record in records if record.source_ms), None):
            self._move_to(found.offset, found.source_ms, inputs, partition)
        self.searched_to = position

    def find_by_revision(self, inputs: Inputs, partition: int, origin: str, limit: int) -> None:
        """Revisions above the limit do not count, even if the receiver's offset is past them."""
        position = inputs.position(partition)
        latest = inputs.journal.revisions_before(partition, position).get(origin, NOTHING)
        wanted = min(latest, limit)
        if wanted <= self.revision:
            return
        low = self.searched_to if wanted == self.searched_for else self.offset + 1
        low = max(low, position - MAX_SEARCH) if wanted < latest else low
        self.searched_to, self.searched_for = position, wanted
        for record in _backwards(inputs.journal, partition, low, position):
            changeset = record.changeset
            if changeset and changeset.origin == origin and changeset.revision <= wanted:
                if changeset.revision > self.revision:
                    self.revision = changeset.revision
                    self._move_to(record.offset, changeset.commit_time_ms, inputs, partition)
                return

    def _move_to(self, offset: int, time_ms: int | None, inputs: Inputs, partition: int) -> None:
        self.offset = offset
        self.is_future = time_ms is not None and (
            time_ms > (inputs.now.wall + MAX_SKEW) * 1000
            or inputs.late_events.was_future(partition, offset)
        )
        if time_ms is not None and not self.is_future:
            self.time_ms = max(time_ms, self.time_ms or time_ms)


class Bound(Struct, frozen=True):
    """How far one origin on one partition lets the watermark go, and why no further."""

    through_ms: int | None
    cause: str
    partition: int = 0
    origin: str | None = None


class Watermark(Struct):
    through_ms: int | None = None
    lowest_bound: Bound | None = None
    is_assumed: bool = False
    is_frozen: bool = True  # Something may be lost, so it may fall but not rise.
    last_applied: dict[tuple[int, str | None], LastApplied] = {}  # By partition and origin.
    blind_spots: BlindSpots = field(default_factory=BlindSpots)

    def update(self, inputs: Inputs) -> None:
        ledger, receiver, now = inputs.ledger, inputs.receiver, inputs.now.monotonic
        self.blind_spots.update(ledger, receiver, now)
        known, self.last_applied, bounds = self.last_applied, {}, []
        for partition, chain in _partitions_and_chains(ledger):
            key, limit = (partition, chain.origin if chain else None), _limit(receiver, chain)
            last = self.last_applied[key] = _find(inputs, known.get(key), partition, chain, limit)
            bounds.append(_bound(inputs, last, partition, chain, limit))
        if inputs.sent and inputs.sent.slowest:  # It may yet begin a chain on any partition.
            bounds.append(Bound(_reported_through(inputs), "reported", 0, inputs.sent.slowest))
        self.lowest_bound = min(bounds, key=lambda bound: bound.through_ms or 0, default=None)
        through = self.lowest_bound.through_ms if self.lowest_bound else None

        unidentified = [each for each in receiver.findings if each.origin is None]
        self.is_frozen = (
            receiver.is_cursor_waiting
            or receiver.has_copies_to_apply
            or bool(self.blind_spots.holding)
            or any(each.pending or not each.hole.uncertainty for each in unidentified)
            or now - ledger.caught_up_at > ledger.settings.stale_after
        )
        is_assumed = any(bound.cause == "assumed" for bound in bounds)
        if not self.is_frozen:
            self.through_ms, self.is_assumed = through, is_assumed
        elif through is None or self.through_ms is None or through < self.through_ms:
            self.through_ms, self.is_assumed = self.through_ms and through, is_assumed


def _partitions_and_chains(ledger: LedgerSnapshot) -> Iterator[tuple[int, ChainSnapshot | None]]:
    """An origin counts on every partition, unless its links show that it keeps to one."""
    has_one_key = FORMATS[ledger.settings.format].has_one_key
    for partition, log in ledger.logs.items():
        chains: list[ChainSnapshot | None] = [
            chain
            for chain in ledger.chains.values()
            if chain.multi_partition or chain.legacy or chain.partition in (None, partition)
        ]
        if has_one_key and ledger.chains and not chains and not log.high_watermark:
            continue  # The one key sends every record to another partition.
        yield from ((partition, chain) for chain in chains or [None])


def _limit(receiver: ReceiverSnapshot, chain: ChainSnapshot | None) -> int:
    """The highest revision that may count: none beyond a hole, nor beyond the checkpoint."""
    if chain is None:
        return MAX_REVISION
    origin = receiver.origins[chain.origin]
    if origin.checkpoint is None and receiver.settings.has_checkpoint:
        return NOTHING
    holes = [
        each.hole.after
        for each in receiver.findings
        if each.origin == chain.origin and (each.pending or not each.hole.uncertainty)
    ]
    limits = (origin.checkpoint, origin.applied_revision, MAX_REVISION, *holes)
    return min(limit for limit in limits if limit is not None)


def _find(
    inputs: Inputs,
    last: LastApplied | None,
    partition: int,
    chain: ChainSnapshot | None,
    limit: int,
) -> LastApplied:
    """Move `last` on, or start again after a reset, a truncation, a rewind or a new hole."""
    ledger, position = inputs.ledger, inputs.position(partition)
    generations = (ledger.identity.generation, ledger.logs[partition].truncations)
    is_valid = last and last.generations == generations and last.offset < position
    if last is None or not is_valid or last.revision > limit:
        last = LastApplied(generations)
    last.searched_to = min(last.searched_to, position)
    if chain:
        last.find_by_revision(inputs, partition, chain.origin, limit)
        if last.highest != chain.highest:
            last.highest, last.heard_at = chain.highest, inputs.now.monotonic
    elif not ledger.settings.chained:
        last.find_by_time(inputs, partition)
    return last


def _bound(
    inputs: Inputs, last: LastApplied, partition: int, chain: ChainSnapshot | None, limit: int
) -> Bound:
    log, position = inputs.ledger.logs[partition], inputs.position(partition)
    origin = chain.origin if chain else None
    # One millisecond less, since more changes may come with the very time of the last one.
    through = last.time_ms and last.time_ms - round(inputs.disorder * 1000) - 1
    through = None if inputs.has_many_sources else through
    is_ahead = (through or 0) > (now_ms := int(inputs.now.wall * 1000) - 1)
    through = now_ms if is_ahead else through

    is_queued = may_hold_records(inputs.journal, partition, position, log.journal_end)
    idle_since, is_unconfirmed, lacks_from = log.grew_at, False, position
    if chain:
        latest = (
            log.revisions.get(chain.origin, NOTHING) if chain.multi_partition else chain.highest
        )
        is_unconfirmed = limit < latest or any(f.origin == origin for f in inputs.receiver.findings)
        if is_unconfirmed:
            lacks_from = min(position, last.offset + 1)
        # After a restart, revisions do not show whose records are queued.
        if not (chain.multi_partition or chain.restart) and last.revision >= latest:
            # Whatever is queued belongs to other origins.
            is_queued, idle_since = False, min(idle_since, last.heard_at)

    late = inputs.late_events.earliest_from(partition, lacks_from)
    if late and late <= (through or 0):
        return Bound(late - 1, "late", partition, origin)
    if is_queued or is_unconfirmed:
        return Bound(through, "queued" if is_queued else "unconfirmed", partition, origin)
    if inputs.sent and _is_reported(inputs, chain) and _reported_through(inputs) > (through or 0):
        return Bound(_reported_through(inputs), "reported", partition, inputs.sent.slowest)
    if (assumed := _assumed_through(inputs, log, idle_since)) and assumed > (through or 0):
        return Bound(assumed, "assumed", partition, origin)
    if is_ahead or last.is_future:
        cause = "future"
    elif inputs.has_many_sources:
        cause = "sources"
    elif log.journal_end < log.end:
        cause = "unread"
    else:
        cause = "idle" if through else "timeless"
    return Bound(through, cause, partition, origin)


def _is_reported(inputs: Inputs, chain: ChainSnapshot | None) -> bool:
    """A partition that has carried no chain is as complete as the senders say."""
    if chain is None:
        return True
    instance = inputs.ledger.instances.get(instance_of(chain.origin) or "")
    return bool(instance and instance.confirmed and instance.confirmed.through_ms is not None)


def _reported_through(inputs: Inputs) -> int:
    assert inputs.sent is not None
    return min(inputs.sent.time_ms, int(inputs.now.wall * 1000)) - round(inputs.disorder * 1000)


def _assumed_through(inputs: Inputs, log: PartitionLog, idle_since: float) -> int:
    """How far `idle_after` lets a silent partition or origin go. 0 if it does not apply."""
    if inputs.idle_after is None:
        return 0
    silent_until = min(complete_at(log), inputs.idle.waiting_since)
    if inputs.ledger.sender_revisions is not None:  # A loss shows only once its grace is over.
        silent_until -= inputs.ledger.settings.sender_grace
    if idle_since > silent_until - inputs.idle_after:
        return 0
    return int((silent_until + inputs.idle.wall_offset - inputs.idle_after) * 1000) - 1


def complete_at(log: PartitionLog) -> float:
    """The tail has read all that was written by this time, inside a transaction too."""
    return min(log.caught_up_at, log.to_high_watermark.at)


def may_hold_records(journal: JournalReader, partition: int, low: int, high: int) -> bool:
    """Offsets before the journal's first may hold any."""
    is_unknown = low < min(high, journal.logs[partition].journal_start)
    return is_unknown or journal.count(partition, low, high) > 0


def _backwards(journal: JournalReader, partition: int, low: int, high: int) -> Iterator[Record]:
    low, step = max(low, journal.logs[partition].journal_start), 8
    while high > low:
        yield from reversed(list(journal.records(partition, max(low, high - step), high)))
        high, step = high - step, min(4 * step, MAX_SEARCH_STEP)
