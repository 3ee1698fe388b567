"""Asks consumer groups for their commits and members, around two crashes of librdkafka.

Both are in its admin client, and both come with an ordinary restart of a broker:

- Listing a group's offsets follows a null pointer once the coordinator has moved
  (confluentinc/librdkafka#5040). So commits are read by a consumer, which never subscribes,
  or for many groups by a child process.
- A request that timed out while the coordinator was away is freed twice when it comes back
  (confluentinc/librdkafka#4605). So none is left to time out: its client is dropped instead.
"""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from exporter.sources.clients import TIMEOUT, Connection, Partition
from exporter.sources.lister import lister_of
from exporter.sources.members import Describer, GroupDescription

UNAUTHORIZED_TIMEOUT = 1.0  # A group that the ACLs hide holds up the poll cycle for this long.
MAX_CONSUMERS = 16  # Each consumer has threads and connections of its own.

Commits = dict[Partition, int] | KafkaError


class GroupClient:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._consumers: dict[str, Consumer] = {}
        self._unauthorized: dict[str, KafkaError] = {}
        self._describer, self._lister = Describer(connection), lister_of(connection)
        self._threads = ThreadPoolExecutor(MAX_CONSUMERS, thread_name_prefix="commits")

    def commits(self, groups: Mapping[str, Collection[Partition]]) -> dict[str, Commits]:
        """Blocks for the groups' commits. They are read in parallel, to cost one timeout in all."""
        if len(groups) > MAX_CONSUMERS:
            return self._lister.commits(groups)
        answers = self._threads.map(self._commits, groups, groups.values())
        return dict(zip(groups, answers, strict=True))

    def describe(self, groups: Collection[str]) -> dict[str, GroupDescription]:
        """Groups that cannot be described are left out."""
        return (self._lister if len(groups) > MAX_CONSUMERS else self._describer).describe(groups)

    def close(self) -> None:
        self._lister.close()
        self._threads.shutdown()
        for consumer in self._consumers.values():
            consumer.close()
        self._describer.close()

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
