"""One stream's share of a tail: it turns a topic's messages into the events of a plan."""

from collections.abc import Callable

from confluent_kafka import KafkaError

from exporter.core.log.topic import MAX_ORIGINS
from exporter.formats import Format, detect_format
from exporter.formats.base import Message
from exporter.model.events import Batch, Problem, TailEnded, TailInterrupted, TailPlan
from exporter.model.records import Records
from exporter.workers import StreamClient
from tlsync import NOTHING

CountPartitions = Callable[[str], int]  # Of a topic. 0 where the broker does not answer.


class TopicReader:
    def __init__(self, topic: str, format: Format, client: StreamClient) -> None:
        self.topic, self.batch_size = topic, format.batch_size
        self.plan: TailPlan | None = None  # The one that it follows.
        self._format, self._client = format, client
        self._finished: TailPlan | None = None
        self._ended_in: dict[int, TailPlan] = {}  # By partition: the last plan to reach its end.
        self._latest_revisions: dict[str | None, int] = {}  # By origin.

    def wanted_plan(self) -> TailPlan | None:
        plan = self._client.plan()
        return None if plan is self._finished else plan

    def interrupt(self, problem: Problem | None) -> None:
        """Give up the plan. With no problem, an offset of it is no longer in the log."""
        if plan := self.plan or self.wanted_plan():
            self._client.submit(TailInterrupted(plan.id, self._client.now(), problem))
            self._finished, self.plan = plan, None

    def end(self) -> None:
        """Give up the plan, though nothing is wrong with the topic."""
        if self.plan:
            self._client.submit(TailEnded(self._client.now()))
            self._finished, self.plan = self.plan, None

    def submit(self, records: list[Message], events: list[Message], count: CountPartitions) -> bool:
        """Returns whether there were records, or the end of a partition."""
        plan = self.plan
        assert plan is not None
        read_to = {}
        for partition, received in _by_partition(records).items():
            self._submit_records(plan, partition, received, count)
            read_to[partition] = received[-1].offset() + 1
        ends = {
            each.partition(): each.offset()
            for each in events
            if each.error().code() == KafkaError._PARTITION_EOF
        }
        for partition, end in ends.items():
            # Each fetch of a trickle reaches the end, and the records' batch says as much.
            if self._ended_in.get(partition) is not plan or end > read_to.get(partition, -1):
                self._ended_in[partition] = plan
                self._client.submit(Batch(plan.id, partition, Records(), end, self._client.now()))
        return bool(records or ends)

    def _submit_records(
        self, plan: TailPlan, partition: int, messages: list[Message], count: CountPartitions
    ) -> None:
        """Submits records that were counted before in a batch apart from the new ones."""
        reread = 0
        while reread < len(messages) and messages[reread].offset() < plan.new_from[partition]:
            reread += 1
        for part in filter(None, (messages[:reread], messages[reread:])):
            records, operations, changes, replaced = self._format.read(part)
            next_offset = records.offsets[-1] + 1
            stats = operations, changes, detect_format(part, records)
            # On one partition a broken link counts at once, so make sure that none was added.
            is_suspect = len(plan.read_from) == 1 and self._breaks_a_link(records)
            partitions, now = count(self.topic) if is_suspect else 0, self._client.now()
            read = plan.id, partition, records, next_offset, now, *stats
            self._client.submit(Batch(*read, partitions=partitions, replaced=list(replaced)))

    def _breaks_a_link(self, records: Records) -> bool:
        latest, is_broken = self._latest_revisions, False
        if len(latest) > MAX_ORIGINS:
            latest.clear()
        for origin, revision, previous in zip(
            records.origins, records.revisions, records.previous, strict=True
        ):
            if previous is not None:
                is_broken |= previous != latest.get(origin, NOTHING)
                latest[origin] = revision
        return is_broken


def _by_partition(messages: list[Message]) -> dict[int, list[Message]]:
    partitions = {each.partition() for each in messages}
    if len(partitions) == 1:
        return {partitions.pop(): messages}
    found: dict[int, list[Message]] = {partition: [] for partition in partitions}
    for each in messages:
        found[each.partition()].append(each)
    return found
