"""A topic, as its sender and its administrator see it."""

import copy
import time
import uuid
from contextlib import closing, contextmanager

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import NewPartitions, NewTopic, OffsetSpec

import tlsync
import tlsync.toplogic
from tests.support.group import Group
from tests.support.kafka import result
from tests.support.waiting import wait_for

ORIGIN = "-5"
BODY = b'<add type="Order" id="1"></add>'


class Topic:
    """Has a name of its own, and does not exist until `create`."""

    def __init__(self, kafka, *, partitions=1, replicas=None, config=None):
        """`replicas` lists the broker ids of each partition, in place of `partitions`."""
        self.kafka = kafka
        self.name = f"topic-{uuid.uuid4().hex[:12]}"
        self.partitions = len(replicas) if replicas else partitions
        self._layout = {"replica_assignment": replicas} if replicas else {"replication_factor": 1}
        self._config = config or {}
        self._first_commit_ms = int(time.time() - 10) * 1000
        self._producer = None

    def create(self):
        topic = NewTopic(self.name, self.partitions, config=self._config, **self._layout)
        try:
            result(self.kafka.admin.create_topics([topic]))
        except KafkaException as error:  # A Java producer creates a topic that it has lost.
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise
        self._wait_until_ready(range(self.partitions))
        return self

    def add_partitions(self, total):
        result(self.kafka.admin.create_partitions([NewPartitions(self.name, total)]))
        self._wait_until_ready(range(self.partitions, total))
        self.partitions = total

    def _wait_until_ready(self, partitions):
        for partition in partitions:
            # Without the listing, the client keeps one broker's stale answer: no such topic.
            wait_for(
                lambda p=partition: self.name in self.kafka.topics() and self.end(p) == 0,
                ignoring=[KafkaException],
            )
        # A producer that knew an earlier topic of this name would trust its stale leader epochs.
        self._producer = self._new_producer()

    def delete(self):
        self.close()
        result(self.kafka.admin.delete_topics([self.name]))
        wait_for(lambda: self.name not in self.kafka.topics())

    def recreate(self):
        self.delete()
        self.create()

    def close(self):
        self._producer = None

    def group(self, receiver):
        return Group(self, receiver)

    def changeset(self, revision, *, previous, origin=ORIGIN, commit_time_ms=None, body=BODY):
        """A TL-Sync message; a legacy one where `previous` is None."""
        # The time follows from the revision, since a copy with a later one would be a conflict.
        commit_time_ms = commit_time_ms or self._first_commit_ms + revision
        changeset = tlsync.Changeset(
            origin=origin, revision=revision, previous=previous, commit_time_ms=commit_time_ms
        )
        return tlsync.toplogic.encode(changeset, body=body)

    def send(self, revision, *, partition=0, **changeset):
        """Send one changeset and return its offset."""
        return self.send_bytes(self.changeset(revision, **changeset), partition=partition)

    def send_chain(self, revisions, *, previous=-1, partition=0, **changeset):
        """Send changesets that each name the one before."""
        values = []
        for revision in revisions:
            values.append(self.changeset(revision, previous=previous, **changeset))
            previous = revision
        return self.send_bytes(*values, partition=partition)

    def send_with_headers(self, revisions, *, previous=-1, partition=0, value=b"row"):
        """Send a chain in the format `headers`."""
        for revision in revisions:
            link = {"origin": ORIGIN, "revision": revision, "previous": previous}
            headers = {f"tlsync-{name}": str(each) for name, each in link.items()}
            self.send_bytes(b"%b %d" % (value, revision), partition=partition, headers=headers)
            previous = revision

    def send_bytes(self, *values, partition=0, **record):
        """Return the last value's offset. `record` may give key, headers and timestamp."""
        reports = []
        for value in values:
            self._producer.produce(
                self.name,
                value,
                partition=partition,
                on_delivery=lambda error, message: reports.append(error or message.offset()),
                **record,
            )
        unanswered = self._producer.flush(30)
        assert not unanswered, "The broker did not answer"
        assert not [report for report in reports if isinstance(report, KafkaError)], reports
        return reports[-1]

    @contextmanager
    def transaction(self, *, abort=False):
        """Whatever is sent inside belongs to one transaction, whose marker takes an offset."""
        plain, self._producer = self._producer, self._new_producer({"transactional.id": self.name})
        self._producer.init_transactions(30)
        self._producer.begin_transaction()
        try:
            yield
            (self._producer.abort_transaction if abort else self._producer.commit_transaction)(30)
        finally:
            self._producer = plain

    def other_sender(self):
        """The same topic through a producer of its own, which is in no transaction."""
        other = copy.copy(self)
        other._producer = self._new_producer()
        return other

    def delete_records(self, *, before, partition=0):
        result(self.kafka.admin.delete_records([TopicPartition(self.name, partition, before)]))

    def start(self, partition=0):
        return self._offset(partition, OffsetSpec.earliest())

    def end(self, partition=0):
        return self._offset(partition, OffsetSpec.latest())

    def leader(self, partition=0):
        """The id of the leading broker, or -1."""
        topics = self.kafka.admin.list_topics(timeout=30).topics
        return topics[self.name].partitions[partition].leader

    def offsets(self, partition=0):
        """The offsets that hold a record, which compaction and transactions make sparse."""
        config = {"group.id": "unused", "enable.auto.commit": False, "enable.partition.eof": True}
        config |= {"fetch.wait.max.ms": 10, **self.kafka.own_client_config()}
        with closing(Consumer(config)) as consumer:
            consumer.assign([TopicPartition(self.name, partition, self.start(partition))])
            offsets = []
            while not (message := consumer.poll(30)).error():
                offsets.append(message.offset())
            assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
            return offsets

    def _offset(self, partition, spec):
        query = {TopicPartition(self.name, partition): spec}
        return result(self.kafka.admin.list_offsets(query, request_timeout=5)).offset

    def _new_producer(self, config=None):
        # One request at a time keeps the order when the first is retried.
        ordered = {"linger.ms": 1, "max.in.flight": 1, "message.max.bytes": 10**8}
        return Producer(self.kafka.own_client_config() | ordered | (config or {}))
