"""librdkafka's own mock of a cluster, on loopback: the real client, with no server to install."""

from contextlib import closing

from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition

from tlsync import HeadersFormat, Verdict, verdict

PARTITIONS = 4  # Of each topic, which it creates when asked.


class MockCluster:
    def __init__(self):
        self._owner = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        (broker,) = self._owner.list_topics(timeout=30).brokers.values()
        self.config = {"bootstrap.servers": f"{broker.host}:{broker.port}", "log_level": 0}

    def records(self, topic):
        config = {"group.id": "unused", "enable.partition.eof": True, "fetch.wait.max.ms": 10}
        found, ends = [], set()
        with closing(Consumer(self.config | config)) as consumer:
            consumer.assign([TopicPartition(topic, each, 0) for each in range(PARTITIONS)])
            while len(ends) < PARTITIONS:
                message = consumer.poll(30)
                if not message.error():
                    found.append(message)
                else:
                    assert message.error().code() == KafkaError._PARTITION_EOF
                    ends.add(message.partition())
        return found


def link_of(message):
    return HeadersFormat().decode(message.headers(), message.partition())


def applied(messages):
    """Those that a receiver which checks order applies. It must meet no gap."""
    revisions, partitions, found = {}, {}, []
    for message in messages:
        link = link_of(message)
        assert partitions.setdefault(link.origin, message.partition()) == message.partition()
        outcome = verdict(revisions.get(link.origin), link.previous, link.revision)
        assert outcome in (Verdict.APPLY, Verdict.DUPLICATE), link
        if outcome is Verdict.APPLY:
            revisions[link.origin] = link.revision
            found.append(message)
    return found


class RecordingSidecar:
    """Takes a sender's reports, in place of the HTTP client."""

    takes_reports = True

    def __init__(self, answer=None):
        self.reports, self.answer = [], answer

    def report_sent(self, report):
        self.reports.append(report)
        return self.answer
