"""Asks consumer groups for their commits and members, around two crashes of librdkafka.

Both are in its admin client, and both come with an ordinary restart of a broker:

- Listing a group's offsets follows a null pointer once the coordinator has moved
  (confluentinc/librdkafka#5040). So commits are read by a consumer, which never subscribes.
- A request that timed out while the coordinator was away is freed twice when it comes back
  (confluentinc/librdkafka#4605). So none is left to time out: its client is dropped instead.
"""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor, wait

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from exporter.sources.clients import TIMEOUT, Connection, Partition, outcome

NEVER = 3600  # The longest timeout that the client takes.
REFUSED_TIMEOUT = 1.0  # A group that the ACLs hide holds up the whole round for this long.
MOST_AT_ONCE = 32  # Groups. Each that is being asked takes a thread.

Commits = dict[Partition, int] | KafkaError


class Groups:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._consumers: dict[str, Consumer] = {}
        self._refusals: dict[str, KafkaError] = {}
        self._admin: AdminClient | None = None
        self._threads = ThreadPoolExecutor(MOST_AT_ONCE, thread_name_prefix="commits")

    def commits(self, groups: Mapping[str, Collection[Partition]]) -> dict[str, Commits]:
        """All at once, so that a coordinator that is away costs one timeout."""
        answers = self._threads.map(self._commits, groups, groups.values())
        return dict(zip(groups, answers, strict=True))

    def members(self, groups: Collection[str]) -> dict[str, int]:
        """Groups that cannot be described are left out."""
        if not groups:
            return {}
        if self._admin is None:
            self._admin = self._connection.admin()
        self._admin.poll(0)
        futures = self._admin.describe_consumer_groups(list(groups), request_timeout=NEVER)
        done, _ = wait(futures.values(), TIMEOUT)
        members = {}
        for group, future in futures.items():
            answer = outcome(future) if future in done else KafkaError(KafkaError._TIMED_OUT)
            if not isinstance(answer, KafkaError):
                members[group] = len(answer.members)
            elif answer.code() == KafkaError.GROUP_ID_NOT_FOUND:
                members[group] = 0
            elif answer.code() in (KafkaError._TIMED_OUT, KafkaError.NOT_COORDINATOR):
                self._admin = None  # It would also go on asking a former coordinator.
        return members

    def close(self) -> None:
        self._threads.shutdown()
        for consumer in self._consumers.values():
            consumer.close()
        self._admin = None

    def _commits(self, group: str, partitions: Collection[Partition]) -> Commits:
        if group not in self._consumers:
            self._consumers[group] = self._connection.commit_reader(group)
        consumer = self._consumers[group]
        timeout = REFUSED_TIMEOUT if group in self._refusals else TIMEOUT
        try:
            found = consumer.committed([TopicPartition(*each) for each in partitions], timeout)
        except KafkaException as failure:
            # A refusal by the ACLs comes once, as an event. The requests just time out.
            for event in consumer.consume(100, 0):
                error = event.error()
                if error and error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                    self._refusals[group] = error
            return self._refusals.get(group, failure.args[0])
        consumer.consume(100, 0)  # Events that are out of date.
        self._refusals.pop(group, None)
        if error := next((each.error for each in found if each.error), None):
            return error
        return {(each.topic, each.partition): each.offset for each in found if each.offset >= 0}
