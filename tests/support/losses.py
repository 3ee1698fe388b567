"""The ways in which Kafka loses records that wait. Each takes topics of one partition."""

from confluent_kafka import KafkaException
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from tests.support.kafka import result
from tests.support.waiting import wait_for


def configure(topic, **settings):
    """`max_message_bytes=1000` sets max.message.bytes."""
    wanted = {name.replace("_", "."): str(value) for name, value in settings.items()}
    change = AlterConfigOpType.SET
    entries = [ConfigEntry(*each, incremental_operation=change) for each in wanted.items()]
    resource, admin = (
        ConfigResource("topic", topic.name, incremental_configs=entries),
        topic.kafka.admin,
    )
    result(admin.incremental_alter_configs([resource]))

    def is_set():
        found = result(admin.describe_configs([ConfigResource("topic", topic.name)]))
        return all(found[name].value == value for name, value in wanted.items())

    wait_for(is_set)


def retention(*topics):
    for topic in topics:
        end = topic.end()
        configure(topic, retention_ms=1)
        wait_for(topic.start, equals=end)
        configure(topic, retention_ms=-1)


def deleted_records(*topics):
    """The last records survive, and stand in the way of the copies."""
    for topic in topics:
        topic.delete_records(before=topic.end() - 2)


def recreated_topic(*topics):
    for topic in topics:
        topic.recreate()


def wiped_broker(*topics):
    for topic in topics:
        topic.close()
    topics[0].kafka.wipe()
    for topic in topics:
        topic.create()


def unclean_election(*topics):
    """Of topics on the brokers 1 and 2, where 2 has been down. Broker 3 keeps the commits."""
    kafka = topics[0].kafka
    kafka.brokers[1].kill()
    wait_for(kafka.live_brokers, equals={3}, ignoring=[KafkaException])
    kafka.brokers[2].start()
    wait_for(kafka.live_brokers, equals={2, 3}, ignoring=[KafkaException])
    kafka.leader_election_tool("--election-type", "unclean", "--all-topic-partitions")
    for topic in topics:
        wait_for(topic.leader, equals=2, ignoring=[KafkaException])


def wait_until_in_sync(kafka):
    """Start the brokers that are down first."""

    def is_in_sync():
        topics = kafka.admin.list_topics(timeout=5).topics.values()
        return all(len(p.isrs) == len(p.replicas) for t in topics for p in t.partitions.values())

    kafka.start()
    wait_for(is_in_sync, timeout=180, ignoring=[KafkaException])
