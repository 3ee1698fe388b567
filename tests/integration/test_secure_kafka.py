"""SASL/SCRAM over TLS, and the rights that docs/kafka.md lists."""

import uuid

import pytest

from tests.support.secure_kafka import password, self_signed
from tests.support.sidecar import Sidecar

NOT_RETRYABLE = "Retrying will not help."


@pytest.fixture
def topic(secure_kafka, new_topic):
    return new_topic(secure_kafka, config={"cleanup.policy": "compact"})


@pytest.fixture
def user(secure_kafka):
    name = f"monitor-{uuid.uuid4().hex[:8]}"
    secure_kafka.add_user(name)
    return name


def test_each_missing_right_is_named_and_the_least_ones_are_enough(
    secure_kafka, topic, crm, user, watch
):
    topic.send_bytes(topic.changeset(7, previous=-1), key="7")
    topic.send_bytes(topic.changeset(8, previous=7), key="8")
    crm.commit(1)
    sidecar = watch(crm, client=secure_kafka.client_config(user), settle=False)
    assert NOT_RETRYABLE in sidecar.wait_for_health("fail", "Read and Describe on the topic")

    secure_kafka.allow(user, "topic", topic.name, "describe")
    assert "Read and Describe on the topic" in sidecar.wait_for_health("fail", "Fetch from broker")
    assert sidecar.metric("received_revision") is None

    secure_kafka.allow(user, "topic", topic.name, "read")
    sidecar.wait_for_metric("received_revision", 8)
    sidecar.settle()
    sidecar.wait_for_health("warn", "Describe on the group")
    assert sidecar.metric("committed_offset") is None

    secure_kafka.allow(user, "group", crm.name, "describe")
    sidecar.wait_for_metric("committed_revision", 7)
    sidecar.wait_for_metric("receiver_members", 0)
    sidecar.wait_for_state("crm", "ok")
    assert sidecar.metric("queue_depth") == 1
    assert sidecar.metric("queue_exact") == 1  # Compaction is hidden without DescribeConfigs.

    secure_kafka.allow(user, "topic", topic.name, "describe_configs")
    sidecar.restart()
    sidecar.wait_for_metric("queue_exact", 0)
    assert password(user) not in sidecar.everything_shown()


def test_wrong_credentials_and_certificates_are_named_as_not_retryable(
    start, secure_kafka, topic, tmp_path
):
    other_authority, _ = self_signed(tmp_path)
    mistakes = {
        "password": ({"sasl.password": "not-the-password"}, "refused the sidecar's credentials"),
        "mechanism": ({"sasl.mechanism": "PLAIN"}, "refused the sidecar's credentials"),
        "authority": ({"ssl.ca.location": str(other_authority)}, "TLS with Kafka failed"),
    }
    streams = [
        {"name": name, "topic": topic.name, "kafka": properties}
        for name, (properties, _) in (mistakes | {"right": ({}, "")}).items()
    ]
    sidecar = start(Sidecar, {"kafka": secure_kafka.client_config(), "streams": streams})

    for name, (_, cause) in mistakes.items():
        assert NOT_RETRYABLE in sidecar.wait_for_health("fail", cause, stream=name)
        assert sidecar.metric("source_refused", stream=name) == 1
    sidecar.wait_for_metric("up", 1, stream="right")
    assert sidecar.get("/readyz").code == 200
    assert "not-the-password" not in sidecar.everything_shown()


def test_streams_of_two_clusters_are_kept_apart(start, kafka, secure_kafka, new_topic):
    topics = {"a": new_topic(kafka), "b": new_topic(kafka), "c": new_topic(secure_kafka)}
    for count, topic in enumerate(topics.values(), start=1):
        topic.send_chain(range(1, count + 1))
        topic.group("crm").commit(0)
    streams = [
        {
            "name": name,
            "topic": topic.name,
            "kafka": topic.kafka.client_config(),
            "receivers": [{"name": "crm", "group": topic.group("crm").name}],
        }
        for name, topic in topics.items()
    ]
    sidecar = start(Sidecar, {"streams": streams})
    for count, name in enumerate(topics, start=1):
        sidecar.wait_for_metric("queue_depth", count, stream=name)

    topics["c"].send(12, previous=9)

    sidecar.wait_for_only_gap(stream="c", after="3", through="9")
    assert [sidecar.health(stream=name)["status"] for name in topics] == ["pass", "pass", "fail"]
