"""The sidecar beside Kafka's own Java client and tools."""

from tests.support.waiting import wait_for


def described_by_kafka(kafka, group):
    """The rows of kafka-consumer-groups --describe, by partition."""
    output = kafka.consumer_groups_tool("--describe", "--group", group.name)
    titles, *rows = (line.split() for line in output[output.index("GROUP") :].strip().splitlines())
    rows = [dict(zip(titles, row, strict=True)) for row in rows]
    return {int(row["PARTITION"]): row for row in rows}


def test_offsets_agree_with_the_consumer_groups_tool(kafka, new_topic, watch):
    topic = new_topic(kafka, partitions=3)
    crm = topic.group("crm")
    for partition, (sent, committed) in enumerate([(10, 4), (5, 5), (7, 0)]):
        topic.send_chain(range(1, sent + 1), origin=str(partition), partition=partition)
        crm.commit(committed, partition=partition)
    sidecar = watch(crm)

    rows = described_by_kafka(kafka, crm)

    assert rows.keys() == {0, 1, 2}
    for partition, row in rows.items():
        sidecar.wait_for_metric("received_offset", int(row["LOG-END-OFFSET"]), partition=partition)
        sidecar.wait_for_metric("committed_offset", int(row["CURRENT-OFFSET"]), partition=partition)
    assert sidecar.metric("queue_depth") == sum(int(row["LAG"]) for row in rows.values()) == 13


def test_a_java_receiver_is_followed_into_a_gap_and_out_of_it(topic, crm, watch, java_receiver):
    sidecar = watch(crm)
    receiver = java_receiver(crm)
    topic.send_chain(range(1, 1201))
    sidecar.wait_for_metric("committed_revision", 1200)
    sidecar.wait_for_metric("receiver_members", 1)
    assert sidecar.health()["status"] == "pass"

    topic.send(1203, previous=1202)
    wait_for(lambda: receiver.retries("out of order") >= 2)
    gap = sidecar.wait_for_only_gap(cause="missing", state="reached", after="1200", through="1202")
    assert crm.committed() == sidecar.metric("committed_offset") == 1200

    topic.delete_records(before=1201)
    topic.send_chain(range(1199, 1204), previous=1203)
    sidecar.wait_for_only_gap(id=gap["id"], state="repaired")
    sidecar.wait_for_metric("committed_revision", 1203)
    sidecar.wait_for_state("crm", "ok")
    assert receiver.applied() == list(range(1, 1204))
    assert crm.members() == 1
