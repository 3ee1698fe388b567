"""One Kafka topic and its groups, in memory."""

from dataclasses import dataclass, field

from exporter.model.records import Record


@dataclass
class Partition:
    start: int = 0
    end: int = 0
    records: dict[int, Record] = field(default_factory=dict)  # By offset. Markers have none.
    has_leader: bool = True
    epoch: int = 0  # Of its leader.
    truncations: list[int] = field(default_factory=list)  # The log end after each.
    open_offsets: list[int] = field(default_factory=list)  # Of the transaction that is open.
    aborted: set[int] = field(default_factory=set)
    in_sync: int | None = None  # Of two replicas. None: a poll does not say.

    def readable_end(self, committed):
        """The last stable offset, or the high watermark."""
        return (
            max(self.start, self.open_offsets[0]) if committed and self.open_offsets else self.end
        )

    def read(self, offset, most=None, committed=False):
        offsets = range(max(offset, self.start), self.readable_end(committed))
        hidden = self.aborted if committed else ()
        return [self.records[o] for o in offsets if o in self.records and o not in hidden][:most]


@dataclass
class Group:
    commits: dict[int, int] = field(default_factory=dict)
    members: int = 1
    problem: object = None
    membership: object = None
    is_missing: bool = False


class Kafka:
    def __init__(self, partitions, groups):
        self.partitions = [Partition() for _ in range(partitions)]
        self.groups = {name: Group() for name in groups}
        self.topic_id = 1
        self.has_topic = True
        self.is_up = True
        self.is_compacted = False
        self.replaces = {}  # By changeset: the revisions of its header tlsync-replaces.

    def append(self, partition, time, changeset=None, fault=None, size=100, **record):
        """`record` may give `position_hash`, and `in_transaction` to leave it open."""
        log = self.partitions[partition]
        if record.pop("in_transaction", False):
            log.open_offsets.append(log.end)
        log.records[log.end] = Record(log.end, round(time * 1000), size, changeset, fault, **record)
        log.end += 1
        return log.end - 1

    def append_marker(self, partition=0):
        """The end of a transaction takes an offset, and no consumer sees it."""
        self.partitions[partition].end += 1

    def end_transaction(self, abort=False):
        for partition, log in enumerate(self.partitions):
            if log.open_offsets:
                log.aborted.update(log.open_offsets if abort else ())
                log.open_offsets = []
                self.append_marker(partition)

    def delete_records(self, before, partition=0):
        log = self.partitions[partition]
        self.compact(range(log.start, before), partition)
        log.start = max(log.start, before)

    def compact(self, offsets, partition=0):
        for offset in offsets:
            self.partitions[partition].records.pop(offset, None)

    def truncate(self, to, partition=0):
        log = self.partitions[partition]
        self.compact(range(to, log.end), partition)
        log.end, log.epoch = to, log.epoch + 1
        log.open_offsets = [offset for offset in log.open_offsets if offset < to]
        log.aborted = {offset for offset in log.aborted if offset < to}
        log.truncations.append(to)

    def recreate(self):
        """Deleting a topic deletes its groups' commits too."""
        self.partitions = [Partition() for _ in self.partitions]
        self.topic_id += 1
        self.has_topic = True
        for group in self.groups.values():
            group.commits = {}

    def add_partition(self):
        self.partitions.append(Partition())
