"""A group's coordinator moves and goes away, as in any restart of a broker.

Each crashes a process that asks about the group directly with librdkafka's admin client.
"""

from contextlib import closing

from exporter.sources.clients import Connection
from exporter.sources.groups import GroupClient
from tests.support.kafka import Kafka
from tests.support.waiting import wait_for


def test_a_coordinator_is_followed_when_it_moves_and_when_it_returns(
    start, cleanup, new_topic, watch
):
    kafka = start(Kafka, brokers=2)
    topic = new_topic(kafka, replicas=[[1, 2]])
    crm = topic.group("crm")
    crm.commit(0)
    topic.send_chain([7, 8, 9])
    sidecar = watch(crm)
    coordinator = kafka.admin.list_topics(timeout=30).topics["__consumer_offsets"].partitions[0]

    kafka.brokers[coordinator.leader].stop()
    kafka.start()
    kafka.leader_election_tool("--election-type", "preferred", "--all-topic-partitions")
    with crm.member():
        crm.commit(1)
        sidecar.wait_for_metric("committed_revision", 7)
        sidecar.wait_for_metric("receiver_members", 1)

    groups = cleanup.enter_context(closing(GroupClient(Connection(kafka.client_config()))))

    def members():
        return [each.members for each in groups.describe([crm.name]).values()]

    wait_for(members, equals=[0])
    for broker in kafka.brokers.values():
        broker.kill()
    for _ in range(2):  # The first may only find its connection broken. The second waits.
        assert members() == []
    sidecar.wait_for_metric("up", 0)

    kafka.start()
    wait_for(members, equals=[0])
    sidecar.wait_for_state("crm", "ok")
    assert sidecar.metric("committed_revision") == 7
    assert sidecar.gaps() == []
