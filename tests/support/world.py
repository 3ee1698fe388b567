"""A sidecar with no threads and a fake clock, which drives a stream as the real sources do.

    world = World()              # The receiver "crm", committed at 0, with one member.
    world.send(7, -1)
    world.send(12, 9)
    world.settle()               # Poll, tail and evaluate until all is read.
    assert world.gap().after == "7"

Nothing reaches the ledger until it is read: by `settle`, or by `poll`, `fetch`,
`read_checkpoint` and `evaluate` in an order of the test's own. `features` gives the settings of
those that are to run, by name.
"""

from copy import copy

from msgspec.structs import replace

from exporter.core.log.journal import MemoryBlocks
from exporter.core.state import LedgerState
from exporter.features.registry import FEATURES
from exporter.model.clock import Instant
from exporter.model.events import (
    Batch,
    Checkpoint,
    GroupOffsets,
    OffsetPoll,
    PartitionLayout,
    PartitionOffsets,
    Problem,
    SourceFailed,
    TailInterrupted,
)
from exporter.model.records import Records
from exporter.model.settings import ReceiverSettings, StreamSettings
from exporter.runtime.isolation import FeatureFailures
from exporter.runtime.stream import Stream, StreamContext
from exporter.runtime.wiring import StreamSpec
from exporter.storage.schemas import BLOCK, LEDGER_PARTS
from exporter.storage.store import SavedStream
from tests.support.memory_kafka import Group, Kafka
from tlsync import NOTHING, Changeset
from tlsync.changeset import begins_chain, digest

ORIGIN = "1"


class RaisingFailures(FeatureFailures):
    """A sidecar outlives a feature's exception, which would hide it from a test."""

    def record(self, feature, error, is_lasting=False):
        raise error


def decode_ledger(parts):
    return LedgerState(**{part.name: part.decode(parts[part.name]) for part in LEDGER_PARTS})


def open_stream(spec, now, parts=None, blocks=None, find_stream=lambda name: None):
    """A stream with no thread, from the `parts` that an earlier one's `encode` gave."""
    saved = SavedStream()
    if parts:
        saved.ledger = decode_ledger(parts)
        saved.features = {f.name: f.part.decode(parts[f.name]) for f in FEATURES if f.name in parts}
    context = StreamContext(FEATURES, RaisingFailures(), find_stream)
    return Stream(spec, saved, blocks or MemoryBlocks(), context, Instant(now))


def receiver(name="crm", **settings):
    return ReceiverSettings(name, group=name, **settings)


def outline(gap):
    revisions = f"({gap.after}, {gap.through}]" if gap.origin else f"{gap.records} records"
    return f"{gap.cause} {revisions} {gap.state}"


class World:
    def __init__(
        self, *receivers, partitions=1, committed=True, started=True, features=None, **stream
    ):
        receivers = receivers or (receiver(),)
        self.settings = StreamSettings("orders", "orders", "kafka", receivers=receivers, **stream)
        self.kafka = Kafka(partitions, [each.name for each in receivers])
        # What each database says: revisions by origin, or a Problem. None is the sender's.
        self.checkpoints = {each.name: {} for each in receivers if each.has_checkpoint}
        self.now = 1_800_000_000.0
        self.reads_committed = True  # The stream's isolation.
        self.wall_offset = 0  # Change it to step the wall clock.
        self.features, self.stream = features or {}, None
        self._parts, self._saved_blocks = None, {}
        self._plan = None
        for group in self.kafka.groups.values() if committed else ():
            group.commits = dict.fromkeys(range(partitions), 0)
        if started:
            self.start()
            self.settle()

    def tick(self, seconds=0.001):
        self.now += seconds
        return self.now

    def instant(self):
        return Instant(self.now, self.wall_offset)

    # What senders, receivers and people do.

    def send(self, revision, previous, origin=ORIGIN, partition=0, committed_at=None, **record):
        """Returns its offset. Without `committed_at`, a revision's time is always the same."""
        time_ms = revision if committed_at is None else round(committed_at * 1000)
        changeset = Changeset(origin, revision, previous, time_ms)
        return self.kafka.append(partition, self.tick() + self.wall_offset, changeset, **record)

    def send_value(self, revision, previous, value):
        """A changeset with no commit time, as the format `headers` reads it."""
        changeset = Changeset(ORIGIN, revision, previous)
        value_hash = digest(value) if begins_chain(changeset) else None
        return self.kafka.append(0, self.tick(), changeset, position_hash=value_hash)

    def send_chain(self, revisions, previous=NOTHING, **where):
        for revision in revisions:
            self.send(revision, previous, **where)
            previous = revision

    def send_unreadable(self, partition=0, fault="truncated"):
        return self.kafka.append(partition, self.tick() + self.wall_offset, fault=fault)

    def commit(self, offset, name="crm", partition=0):
        self.kafka.groups[name].commits[partition] = offset

    def set_checkpoint(self, revision, name="crm", origin=ORIGIN):
        self.checkpoints.setdefault(name, {})[origin] = revision

    def execute(self, command):
        return self.stream.execute(command, Instant(self.tick(), self.wall_offset))

    # The sidecar's process.

    def start(self):
        self._blocks = MemoryBlocks()
        for partition, blocks in self._saved_blocks.items():
            self._blocks.partitions[partition] = list(map(BLOCK.decode, blocks))
        spec = StreamSpec(self.settings, self.features)
        self.stream = open_stream(spec, self.tick(), self._parts, self._blocks)

    def kill(self):
        """Whatever came after the last evaluation is lost."""
        self.stream = self._plan = None

    def stop(self):
        self.evaluate()
        self.kill()

    def restart(self):
        self.stop()
        self.start()

    def add_receiver(self, settings, commit):
        self.kafka.groups[settings.name] = Group({0: commit})
        self.settings = replace(self.settings, receivers=(*self.settings.receivers, settings))
        self.restart()

    def evaluate(self):
        """Evaluate and save."""
        self.stream.evaluate(Instant(self.tick(), self.wall_offset))
        self._parts, self._saved_blocks = self.encode()

    def encode(self):
        """The bytes that a save would store now: the stream's parts, and its journal's blocks."""
        blocks = {p: list(map(BLOCK.encode, b)) for p, b in self._blocks.partitions.items()}
        return self.stream.encode(), blocks

    def settle(self, rounds=3):
        for _ in range(rounds):
            self.poll()
            while any(map(self.fetch, range(len(self.kafka.partitions)))):
                pass
            for name in self.checkpoints:
                self.read_checkpoint(name)
            self.evaluate()

    def wait(self, seconds, every=10):
        """Let time pass while the sidecar goes on reading."""
        until = self.now + seconds
        while self.now < until:
            self.tick(min(every, until - self.now))
            self.settle(rounds=1)

    # Its sources. A round is a generator, so that things can happen between its reads.

    def deliver(self, event):
        self.stream.apply(event)

    def poll(self):
        for _ in self.poll_round():
            pass

    def poll_round(self):
        kafka = self.kafka
        began, topic_id, logs = self.tick(), kafka.topic_id, list(kafka.partitions)
        starts = {p: log.start for p, log in enumerate(logs) if log.has_leader}
        yield "starts"
        commits = {name: dict(group.commits) for name, group in kafka.groups.items()}
        yield "commits"
        groups = {
            name: GroupOffsets(problem=own.problem)
            if own.problem
            else GroupOffsets(
                commits[name], own.members, membership=own.membership, is_missing=own.is_missing
            )
            for name, own in kafka.groups.items()
        }
        late_starts = {p: logs[p].start for p in starts}
        yield "late starts"
        bounds = {
            p: PartitionOffsets(starts[p], late_starts[p], end, log.epoch, unstable=log.end - end)
            if p in starts
            else None
            for p, log in enumerate(logs)
            for end in [log.readable_end(self.reads_committed)]
        }
        ended = self.tick()
        if not kafka.is_up:
            event = SourceFailed(ended, Problem("Kafka cannot be reached."))
        elif not kafka.has_topic:
            event = SourceFailed(
                ended, Problem("The topic orders does not exist."), topic_missing=True
            )
        elif (topic_id, len(logs)) == (kafka.topic_id, len(kafka.partitions)):
            identity = "c", str(topic_id), kafka.is_compacted
            layouts = {
                p: PartitionLayout(1, (1, 2), log.in_sync)
                for p, log in enumerate(logs)
                if log.in_sync
            }
            event = OffsetPoll(
                began, ended, bounds, groups, *identity, layouts, wall_offset=self.wall_offset
            )
        else:
            return
        yield "ends"
        self.deliver(event)

    def read_checkpoint(self, name="crm"):
        for _ in self.checkpoint_round(name):
            pass

    def checkpoint_round(self, name):
        began, answer = self.tick(), copy(self.checkpoints[name])
        yield "read"
        if isinstance(answer, Problem):
            self.deliver(Checkpoint(name, began, self.tick(), problem=answer))
        else:
            self.deliver(Checkpoint(name, began, self.tick(), answer, partial=name is None))

    def fetch(self, partition=0, most=2_000):
        """Returns whether the tail had any event."""
        events = self.fetched(partition, most)
        for event in events:
            self.deliver(event)
        return bool(events)

    def fetched(self, partition, most):
        plan, kafka = self.stream.tail_plan, self.kafka
        if plan is None or partition not in plan.read_from or not (kafka.is_up and kafka.has_topic):
            return []
        if plan is not self._plan:
            self._assign(plan)
        if self._topic_id != kafka.topic_id or not kafka.partitions[partition].has_leader:
            return []  # A client may stay silent once its topic has been recreated.
        log, position = kafka.partitions[partition], self._positions[partition]
        unnoticed = log.truncations[self._truncations_seen.get(partition, 0) :]
        is_truncated = any(end < position for end in unnoticed)
        if is_truncated or not log.start <= position <= log.end:
            return [TailInterrupted(plan.id, self.tick())]
        self._truncations_seen[partition] = len(log.truncations)

        records, end = (
            log.read(position, most, self.reads_committed),
            log.readable_end(self.reads_committed),
        )
        again = sum(record.offset < plan.new_from[partition] for record in records)
        events = [
            self._batch(plan, partition, part)
            for part in (records[:again], records[again:])
            if part
        ]
        is_at_end = len(records) < most and position <= end
        if is_at_end and (records or self._reported_ends.get(partition) != end):
            events.append(Batch(plan.id, partition, Records(), end, self.tick()))
            self._reported_ends[partition] = end
        if events:
            self._positions[partition] = events[-1].next_offset
        return events

    def _batch(self, plan, partition, records):
        replaces, changesets = self.kafka.replaces, (record.changeset for record in records)
        replaced = [(each.origin, old) for each in changesets for old in replaces.get(each, ())]
        read = Records.of(records), records[-1].offset + 1
        return Batch(plan.id, partition, *read, self.tick(), replaced=replaced)

    def _assign(self, plan):
        self._plan, self._positions, self._reported_ends = plan, dict(plan.read_from), {}
        self._topic_id = int(self.stream.snapshot.identity.topic_id)
        self._truncations_seen = {
            p: len(log.truncations) for p, log in enumerate(self.kafka.partitions)
        }

    # What it shows.

    def view(self):
        return self.stream.describe(self.instant())

    def receiver(self, name="crm"):
        return next(each for each in self.view().receivers if each.name == name)

    def gaps(self, name="crm"):
        """Every gap that it has had, the ended ones first."""
        view = self.receiver(name)
        return [*view.ended_gaps, *view.gaps]

    def gap(self, name="crm"):
        (only,) = self.gaps(name)
        return only

    def outlines(self, name="crm"):
        return [outline(gap) for gap in self.gaps(name)]

    def blind_spots(self, name="crm"):
        return [spot.reason for spot in self.view().blind_spots if spot.receiver == name]


def with_7_processed(*receivers, **settings):
    world = World(*receivers, **settings)
    world.send(7, -1)
    for name in world.kafka.groups:
        world.commit(1, name)
    for name in world.checkpoints:
        world.set_checkpoint(7, name)
    world.settle()
    return world
