"""The sidecar beside Apache Flink and Kafka Streams. See docs/contributing/compatibility.md."""

import itertools

import pytest

from tests.support.stream_processors import FlinkJob, StreamsApplication
from tests.support.waiting import wait_for


@pytest.fixture
def crm(kafka, new_topic):
    """It has never committed, and the second partition of its topic stays empty."""
    return new_topic(kafka, partitions=2).group("crm")


@pytest.fixture
def sidecar(crm, watch):
    return watch(crm, format="headers", stop_on_gap=True, stream_settings={"late_after": "1s"})


def send_1_to_30(topic, processor, sidecar):
    """Plainly, in a transaction, and again after an aborted one."""
    topic.send_with_headers(range(1, 11))
    wait_for(processor.applied, timeout=120)
    with topic.transaction():
        topic.send_with_headers(range(11, 21), previous=10)
    wait_for(processor.applied, equals=list(range(1, 21)))
    with topic.transaction(abort=True):
        topic.send_with_headers(range(21, 26), previous=20)
    topic.send_with_headers(range(21, 31), previous=20)
    sidecar.wait_for_metric("committed_revision", 30)
    wait_for(processor.applied, equals=list(range(1, 31)))


def assert_healthy(sidecar):
    sidecar.wait_for_state("crm", "ok")
    sidecar.settle()
    assert (sidecar.gaps(), sidecar.metric("stops_total")) == ([], 0)
    assert (health := sidecar.health())["status"] == "pass", health


def lose_31_and_32(topic, processor, sidecar):
    with processor.frozen():
        topic.send_with_headers([33], previous=32)
        gap = sidecar.wait_for_only_gap(cause="missing", state="reached", after="30", through="32")
        assert sidecar.receiver("crm")["stop"]["enforcement"] == "requested, not enforced"
    sidecar.wait_for_only_gap(id=gap["id"], state="passed")


def go_on_despite_the_stop(topic, processor, sidecar):
    revisions = itertools.count(34)

    def enforcement_after_another_record():
        revision = next(revisions)
        topic.send_with_headers([revision], previous=revision - 1)
        return sidecar.receiver("crm")["stop"]["enforcement"]

    wait_for(enforcement_after_another_record, equals="still committing")
    wait_for(processor.applied, equals=[*range(1, 31), *range(33, next(revisions))])
    assert (sidecar.metric("stop_enforced"), sidecar.health()["status"]) == (0, "fail")
    assert not sidecar.receiver("crm")["detail"].startswith("Stopped")


def test_flink_is_followed_through_a_healthy_run_a_loss_and_a_stop(crm, sidecar, start):
    job = start(FlinkJob, crm)

    send_1_to_30(crm.topic, job, sidecar)
    assert_healthy(sidecar)
    assert sidecar.receiver("crm")["members"] == 0

    lose_31_and_32(crm.topic, job, sidecar)
    go_on_despite_the_stop(crm.topic, job, sidecar)


def test_streams_is_followed_through_a_healthy_run_a_loss_and_a_stop(crm, sidecar, start, watch):
    application = start(StreamsApplication, crm)
    repartition = application.repartition_group.topic
    wait_for(lambda: repartition.name in repartition.kafka.topics(), timeout=120)
    inner = watch(application.repartition_group, format="raw", stop_on_gap=True)

    send_1_to_30(crm.topic, application, sidecar)
    wait_for(repartition.offsets, equals=[])  # It has purged them.
    assert_healthy(sidecar)
    assert_healthy(inner)

    lose_31_and_32(crm.topic, application, sidecar)
    go_on_despite_the_stop(crm.topic, application, sidecar)
    assert_healthy(inner)
