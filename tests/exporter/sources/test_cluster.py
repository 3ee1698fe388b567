import gc
from contextlib import closing

from confluent_kafka import Uuid

from exporter.sources.clients import Connection
from exporter.sources.cluster import Cluster
from tests.support.kafka import Kafka
from tests.support.topic import Topic
from tests.support.waiting import wait_for


def count_ids():
    gc.collect()
    return sum(type(each) is Uuid for each in gc.get_objects())


def test_describing_a_topic_leaves_no_id_in_memory(tmp_path):
    with Kafka(tmp_path) as kafka, closing(Cluster(Connection(kafka.client_config()))) as cluster:
        name = Topic(kafka).create().name
        before = count_ids()
        ids = {cluster.topics([name])[name].topic_id for _ in range(50)}

        assert len(ids) == 1
        assert None not in ids
        wait_for(lambda: count_ids() <= before + 1)  # The client's thread may hold its last answer.
