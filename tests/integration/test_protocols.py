"""Groups of the Streams and share protocols, which librdkafka describes as dead."""

from contextlib import closing

import pytest
from confluent_kafka import ShareConsumer

from exporter.features.repair.groups import groups_on_topic
from exporter.sources.clients import Connection
from exporter.sources.cluster import Cluster
from tests.support.kafka import Kafka
from tests.support.sidecar import Sidecar
from tests.support.stream_processors import StreamsApplication
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    """Its own, as a share group would make every other test's discovery warn."""
    properties = {
        "share.coordinator.state.topic.num.partitions": 1,
        "share.coordinator.state.topic.replication.factor": 1,
        "share.coordinator.state.topic.min.isr": 1,
        "group.share.heartbeat.interval.ms": 200,
        "group.share.min.heartbeat.interval.ms": 200,
        "offsets.retention.minutes": 600,
    }
    with Kafka(tmp_path_factory.mktemp("kafka"), properties=properties) as kafka:
        yield kafka


def test_a_streams_group_is_found_and_read_but_for_its_members(kafka, topic, start):
    group = topic.group("counts")
    topic.send_bytes(b"row 1", b"row 2")
    application = start(StreamsApplication, group, protocol="streams")
    rule = {"topics": topic.name, "interval": "300ms", "stall_after": "1s"}
    sidecar = start(Sidecar, {"kafka": kafka.client_config(), "discover": [rule]})
    wait_for(lambda: sidecar.metric("committed_offset"), equals=2, timeout=120)
    assert sidecar.metric("group_info", protocol="streams") == 1
    assert sidecar.metric("receiver_members") is None
    assert groups_on_topic(Connection(kafka.client_config()), topic.name) == {group.name: {0: 2}}

    application.kill()
    topic.send_bytes(b"row 3")
    sidecar.wait_for_state(group.name, "stalled")
    assert "whose members the sidecar cannot read" in sidecar.receiver(group.name)["detail"]
    assert sidecar.metric("queue_depth") == 1


def test_a_share_group_is_said_to_be_unreadable_and_gets_no_gap(kafka, topic, watch, cleanup):
    group = topic.group("workers")
    member = ShareConsumer(kafka.client_config() | {"group.id": group.name})
    cleanup.enter_context(closing(member)).subscribe([topic.name])

    def received():
        topic.send_bytes(b"a")
        return member.poll(0.2)

    wait_for(received, timeout=60)
    rule = {"topics": topic.name, "interval": "300ms"}
    sidecar = watch(group, format="raw", stall_after="100ms", settings={"discover": [rule]})
    topic.delete_records(before=topic.send_bytes(b"b", b"c"))
    sidecar.settle()

    view = sidecar.receiver("workers")
    assert (view["state"], view["queue"]["depth"], view["gaps"]) == ("unknown", None, [])
    assert "It is a share group" in view["detail"]
    sidecar.wait_for_health("warn", f"Not watched: {group.name}.")
    assert sidecar.events(event="groups cannot be read")


def test_the_brokers_say_when_offsets_expire(kafka, topic):
    with closing(Cluster(Connection(kafka.client_config()))) as cluster:
        cluster.topics([topic.name])
        assert cluster.offsets_retention == 600 * 60
