"""A receiver's backlog: the runs of each origin that it has yet to read."""

from collections.abc import Iterator

from msgspec.structs import replace

from exporter.core.log import ranges
from exporter.core.log.chain import Chain, Run, base_revision
from exporter.core.log.ranges import RevisionRange
from exporter.core.progress.receiver import Receiver
from exporter.model.gaps import Location
from exporter.model.records import Offsets, Records
from tlsync import NOTHING, Changeset

NO_OFFSET = -1  # Of a run that stands for revisions from several partitions.


def backlog(receiver: Receiver, chain: Chain) -> list[Run]:
    """One origin's runs from the receiver's cursor on, in the order in which it will read them."""
    runs = _runs_before(receiver, chain, receiver.topic.read_to)
    if not chain.multi_partition:
        return runs
    return [*_runs_by_revision(receiver, chain, chain.highest), *runs]


def backlogs_before(receiver: Receiver, offsets: Offsets) -> list[tuple[Chain, list[Run]]]:
    """Each origin's backlog up to these offsets. One pass over the journal serves them all."""
    chains, highest = receiver.topic.chains.values(), dict[str | None, int]()
    if any(chain.multi_partition for chain in chains):
        for records in columns_before(receiver, offsets):
            for origin, revision in zip(records.origins, records.revisions, strict=True):
                if revision > highest.get(origin, NOTHING):
                    highest[origin] = revision
    found = []
    for chain in chains:
        runs = _runs_before(receiver, chain, offsets)
        if chain.multi_partition:
            runs[:0] = _runs_by_revision(receiver, chain, highest.get(chain.origin, NOTHING))
        found.append((chain, runs))
    return found


def columns_before(receiver: Receiver, offsets: Offsets) -> Iterator[Records]:
    cursor, journal = receiver.progress.cursor, receiver.topic.journal
    for partition, offset in offsets.items():
        yield from journal.columns(partition, cursor[partition], offset)


def revisions_of(
    records: Records, wanted: dict[str, RevisionRange]
) -> Iterator[tuple[int, str, RevisionRange]]:
    """The changesets above `after` and up to `through`, with their offsets and origins."""
    for index, (origin, revision) in enumerate(
        zip(records.origins, records.revisions, strict=True)
    ):
        if origin in wanted and wanted[origin].after < revision <= wanted[origin].through:
            changeset = Changeset(origin, revision, records.previous[index])
            yield records.offsets[index], origin, RevisionRange(base_revision(changeset), revision)


def _runs_before(receiver: Receiver, chain: Chain, offsets: Offsets) -> list[Run]:
    runs = receiver.topic.runs(chain, receiver.progress.cursor, offsets)
    origin = receiver.origin_progress(chain.origin)
    if chain.restart is None or receiver.checks_order or origin.applied_revision is None:
        return runs
    # After a rewind, it reads again what preceded a restart. That says nothing of the new chain.
    return [run for run in runs if run.generation >= origin.generation]


def _runs_by_revision(receiver: Receiver, chain: Chain, highest: int) -> Iterator[Run]:
    """Partitions have no common order, so all that they still hold is replayed by revision."""
    origin = receiver.origin_progress(chain.origin)
    held, applied = chain.carried, origin.applied_revision
    if receiver.is_before_restart(chain):
        applied = None
    if origin.outstanding:
        held = list(held)
        for hole in origin.outstanding:
            ranges.remove(held, hole.after, hole.through)
        for copies in find_resent(receiver, chain):
            ranges.add(held, copies)
    for each in held:
        if each.after < highest and (applied is None or each.through > applied):
            first = each.first or Location(chain.partition or 0, NO_OFFSET, each.after + 1, None)
            first = replace(first, previous=each.after)
            through = min(each.through, highest)
            yield Run(first, NO_OFFSET, through, linked=True, generation=chain.generation)


def find_resent(receiver: Receiver, chain: Chain) -> list[RevisionRange]:
    """Copies of lost revisions in the backlog of a chain that is on several partitions."""
    origin = receiver.origin_progress(chain.origin)
    if origin.searched_to != receiver.topic.read_to:
        _search_for_copies(receiver)
    return origin.resent


def _search_for_copies(receiver: Receiver) -> None:
    """Search for every origin that has lost revisions at once, to read the journal only once."""
    topic, origins = receiver.topic, receiver.progress.origins
    wanted, begins = {}, {}
    for name, origin in origins.items():
        is_spread = name in topic.chains and topic.chains[name].multi_partition
        has_lost = origin.outstanding or any(hole.is_removed for hole in origin.passed)
        if is_spread and has_lost and origin.searched_to != topic.read_to:
            if origin.searched_to is None:
                origin.searched_to, origin.resent = dict(receiver.progress.cursor), []
            lost = [*origin.outstanding, *origin.passed]
            wanted[name] = RevisionRange(min(h.after for h in lost), max(h.through for h in lost))
            begins[name], origin.searched_to = origin.searched_to, topic.read_to
    for partition, end in topic.read_to.items():
        low = min((each.get(partition, 0) for each in begins.values()), default=end)
        for records in topic.journal.columns(partition, low, end):
            for offset, name, copy in revisions_of(records, wanted):
                if offset >= begins[name].get(partition, 0):
                    ranges.add(origins[name].resent, copy)
