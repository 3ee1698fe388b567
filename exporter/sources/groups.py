"""Asks consumer groups for their commits and members, around two crashes of librdkafka.

Both are in its admin client, and both come with an ordinary restart of a broker:

- Listing a group's offsets follows a null pointer once the coordinator has moved
  (confluentinc/librdkafka#5040). So commits are read by a consumer, which never subscribes,
  or for many groups by a child process.
- A request that timed out while the coordinator was away is freed twice when it comes back
  (confluentinc/librdkafka#4605). So none is left to time out: its client is dropped instead.
"""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor, wait

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, ConsumerGroupDescription
from msgspec import Struct

from exporter.model.events import Member, Membership
from exporter.sources.clients import TIMEOUT, Connection, Partition, result_of
from exporter.sources.lister import Lister

MAX_TIMEOUT = 3600  # The longest timeout that the client takes.
UNAUTHORIZED_TIMEOUT = 1.0  # A group that the ACLs hide holds up the poll cycle for this long.
MAX_CONSUMERS = 16  # Each consumer has threads and connections of its own.

Commits = dict[Partition, int] | KafkaError


class GroupDescription(Struct, frozen=True):
    members: int = 0
    state: str = "dead"
    protocol: str = "unknown"
    owners: dict[str, dict[int, Member]] = {}  # By topic.

    def membership(self, topic: str) -> Membership:
        # Members that are not Kafka's own consumers, such as Connect's workers, show no partitions.
        has_left = self.state == "stable" and bool(self.owners) and topic not in self.owners
        return Membership(self.state, self.protocol, self.owners.get(topic, {}), has_left)


class GroupClient:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._consumers: dict[str, Consumer] = {}
        self._unauthorized: dict[str, KafkaError] = {}
        self._admin: AdminClient | None = None
        self._lister = Lister(connection)
        self._threads = ThreadPoolExecutor(MAX_CONSUMERS, thread_name_prefix="commits")

    def commits(self, groups: Mapping[str, Collection[Partition]]) -> dict[str, Commits]:
        """Blocks for the groups' commits. They are read in parallel, to cost one timeout in all."""
        if len(groups) > MAX_CONSUMERS:
            return self._lister.commits(groups)
        answers = self._threads.map(self._commits, groups, groups.values())
        return dict(zip(groups, answers, strict=True))

    def describe(self, groups: Collection[str]) -> dict[str, GroupDescription]:
        """Blocks for up to TIMEOUT. Groups that cannot be described are left out."""
        if not groups:
            return {}
        if self._admin is None:
            self._admin = self._connection.admin()
        self._admin.poll(0)
        futures = self._admin.describe_consumer_groups(list(groups), request_timeout=MAX_TIMEOUT)
        done, _ = wait(futures.values(), TIMEOUT)
        described = {}
        for group, future in futures.items():
            answer = result_of(future) if future in done else KafkaError(KafkaError._TIMED_OUT)
            if not isinstance(answer, KafkaError):
                described[group] = _description(answer)
            elif answer.code() == KafkaError.GROUP_ID_NOT_FOUND:
                described[group] = GroupDescription()
            elif answer.code() in (KafkaError._TIMED_OUT, KafkaError.NOT_COORDINATOR):
                self._admin = None  # Recreate the client, which keeps a stale coordinator.
        return described

    def close(self) -> None:
        self._lister.close()
        self._threads.shutdown()
        for consumer in self._consumers.values():
            consumer.close()
        self._admin = None

    def _commits(self, group: str, partitions: Collection[Partition]) -> Commits:
        if group not in self._consumers:
            self._consumers[group] = self._connection.offsets_consumer(group)
        consumer = self._consumers[group]
        timeout = UNAUTHORIZED_TIMEOUT if group in self._unauthorized else TIMEOUT
        try:
            found = consumer.committed([TopicPartition(*each) for each in partitions], timeout)
        except KafkaException as failure:
            # A refusal by the ACLs comes once, as an event. The requests just time out.
            for event in consumer.consume(100, 0):
                error = event.error()
                if error and error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                    self._unauthorized[group] = error
            return self._unauthorized.get(group, failure.args[0])
        consumer.consume(100, 0)  # Discard stale error events.
        self._unauthorized.pop(group, None)
        if error := next((each.error for each in found if each.error), None):
            return error
        return {(each.topic, each.partition): each.offset for each in found if each.offset >= 0}


def _description(group: ConsumerGroupDescription) -> GroupDescription:
    owners: dict[str, dict[int, Member]] = {}
    for member in group.members:
        owner = Member(member.client_id[:255], member.host.lstrip("/"))
        for each in member.assignment.topic_partitions:
            owners.setdefault(each.topic, {})[each.partition] = owner
    return GroupDescription(
        len(group.members), group.state.name.lower(), group.type.name.lower(), owners
    )
