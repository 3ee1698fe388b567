"""Extends the journal backwards, to a commit that lies before all that the tail has read.

The earlier records go through a topic of their own, whose blocks and runs are then put in front.
So nothing that is known of the later records changes, and no record is counted twice.
"""

from msgspec import Struct, field
from msgspec.structs import replace

from exporter.core.log import ranges
from exporter.core.log.chain import Chain
from exporter.core.log.instances import SenderInstance
from exporter.core.log.journal import BLOCK_RECORDS, MemoryBlocks, PartitionLog
from exporter.core.log.topic import MAX_ORIGINS, Topic, TopicState
from exporter.model.events import Batch
from exporter.model.records import Records
from tlsync import NOTHING
from tlsync.origins import instance_of


class ReadBack(Struct):
    partition: int
    start: int
    batches: list[Records] = field(default_factory=list)

    def add(self, batch: Batch, topic: Topic) -> bool:
        """Return whether the batch reached the journal, which now has the earlier records."""
        end = topic.logs[self.partition].journal_start
        self.batches.append(batch.records.part(0, batch.records.index(end)))
        if batch.next_offset < end:
            return False
        self._prepend(topic, batch.at)
        return True

    def _prepend(self, topic: Topic, now: float) -> None:
        partition, log, blocks = self.partition, topic.logs[self.partition], MemoryBlocks()
        state = TopicState(partitions=topic.state.partitions, compacted=topic.state.compacted)
        earlier = Topic(state, blocks)
        earlier.journal.begin(partition, PartitionLog(self.start, self.start, log.start, log.end))
        earlier.mark_unread_start(partition, state.partitions, now)
        for records in self.batches:
            for begin in range(0, len(records), BLOCK_RECORDS):
                piece = records.part(begin, min(begin + BLOCK_RECORDS, len(records)))
                earlier.append(partition, piece, 0)  # They precede every acknowledgement.

        # A retired origin that goes on in the journal stays retired, as its chain would end early.
        retired = (
            _retired_origins(topic, partition) if any(map(instance_of, earlier.chains)) else ()
        )
        new = [c for n, c in earlier.chains.items() if n not in topic.chains and n not in retired]
        for name in earlier.chains.keys() & topic.chains.keys():
            _prepend_chain(topic, partition, earlier.chains[name], now)
        latest = topic.state.unobserved.get(partition)
        is_rest_whole = latest is None or latest.offset < log.journal_start
        if latest and is_rest_whole:
            del topic.state.unobserved[partition]
            for chain in topic.chains.values():
                if (after := chain.unobserved_after.pop(partition, None)) is not None:
                    chain.mark_unobserved(after, chain.highest + 1)
        if is_rest_whole:
            topic.state.unobserved |= earlier.state.unobserved
        for chain in new[: MAX_ORIGINS - len(topic.chains)]:
            topic.chains[chain.origin] = chain
            if instance := instance_of(chain.origin):
                topic.state.instances.setdefault(instance, SenderInstance(now))
            chain.unobserved_after |= dict.fromkeys(
                topic.state.unobserved.keys() - {partition}, NOTHING
            )
            if not is_rest_whole:
                chain.unobserved_after.setdefault(partition, chain.highest)
        topic.journal.prepend(partition, earlier.logs[partition], blocks.partitions[partition])


def _retired_origins(topic: Topic, partition: int) -> set[str]:
    log = topic.logs[partition]
    blocks = topic.journal.columns(partition, log.journal_start, log.journal_end)
    origins = {origin for records in blocks for origin in set(records.origins)}
    return {origin for origin in origins if origin and topic.is_retired(origin)}


def _prepend_chain(topic: Topic, partition: int, earlier: Chain, now: float) -> None:
    chain = topic.chains[earlier.origin]
    generation = _generation_before(chain)
    shift = generation - earlier.generation
    if generation == chain.generation:
        if topic.state.unobserved.keys() <= {partition}:
            ranges.remove(
                chain.unobserved_revisions, NOTHING, _observed_through(topic, chain, earlier)
            )
        for each in earlier.carried:
            ranges.add(chain.carried, each)
        chain.commit_times[:0] = [t for t in earlier.commit_times if t.through < chain.lowest]
    for each in earlier.unobserved_revisions:
        chain.mark_unobserved(each.after, each.through, generation)
    for each in earlier.unobserved_before_restart:
        chain.mark_unobserved(each.after, each.through, generation - 1)
    if earlier.joined_through > chain.joined_through:
        chain.joined_through, chain.joined_at = earlier.joined_through, now

    runs = [replace(run, generation=run.generation + shift) for run in earlier.runs]
    restart = chain.restart
    if restart and restart.is_checked and runs and runs[0].first.offset == restart.first.offset:
        runs[0] = replace(runs[0], reuses_through=restart.reuses_through, is_restart=True)
    elif earlier.restart and not restart:
        chain.restart = replace(earlier.restart, first=replace(earlier.restart.first, seen_at=now))
    chain.runs[:0] = runs
    chain.lowest = min(chain.lowest, earlier.lowest)
    if chain.first_hash is None:
        chain.first_hash = earlier.first_hash
    if chain.partition is None:
        chain.partition = partition
    if chain.multi_partition or earlier.multi_partition or chain.partition != partition:
        chain.use_several_partitions()
    chain.keep_within_limits(topic.state.partitions, now)


def _generation_before(chain: Chain) -> int:
    if not chain.runs or chain.multi_partition:
        return chain.generation
    return chain.runs[0].generation - (1 if chain.runs[0].begins_generation else 0)


def _observed_through(topic: Topic, chain: Chain, earlier: Chain) -> int:
    """The chain's first link can be checked now, unless an unobserved record lies before it."""
    is_in_order = not chain.multi_partition and chain.partition == earlier.partition
    if earlier.unobserved_after or not (is_in_order and chain.runs):
        return earlier.highest
    first = chain.runs[0].first
    log = topic.logs[first.partition]
    between = topic.journal.records(first.partition, log.journal_start, first.offset)
    if log.unseen_between(log.journal_start, first.offset) or any(r.is_unreadable for r in between):
        return earlier.highest
    return earlier.highest if topic.state.compacted else max(earlier.highest, first.revision - 1)
