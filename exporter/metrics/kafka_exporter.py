"""kafka_exporter's series for the watched topics and groups, so its dashboards keep working."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily

from exporter.status.views import PartitionView, ReceiverView, Status, StreamView

NO_COMMIT = -1

_PARTITION = ("topic", "partition")
_GROUP = ("consumergroup", "topic")
FAMILIES = {
    "brokers": ((), "Brokers in the cluster."),
    "topic_partitions": (("topic",), "Partitions of the topic."),
    "topic_partition_current_offset": (_PARTITION, "The log end."),
    "topic_partition_oldest_offset": (_PARTITION, "The log start."),
    "topic_partition_leader": (_PARTITION, "The leader's broker id."),
    "topic_partition_replicas": (_PARTITION, "Replicas."),
    "topic_partition_in_sync_replica": (_PARTITION, "Replicas in sync."),
    "topic_partition_leader_is_preferred": (_PARTITION, "1 if the first replica leads."),
    "topic_partition_under_replicated_partition": (_PARTITION, "1 if a replica is out of sync."),
    "consumergroup_members": (("consumergroup",), "Members of the group."),
    "consumergroup_current_offset": ((*_GROUP, "partition"), "The commit, or -1."),
    "consumergroup_current_offset_sum": (_GROUP, "The commits, summed over partitions."),
    "consumergroup_lag": ((*_GROUP, "partition"), "The log end less the commit, or -1."),
    "consumergroup_lag_sum": (_GROUP, "The lag, summed over partitions with a commit."),
}

_Sample = tuple[str, tuple[str, ...], float]


def families(status: Status) -> Iterator[GaugeMetricFamily]:
    # These series name no stream or cluster, so of two with equal labels the first is kept.
    values: dict[str, dict[tuple[str, ...], float]] = {name: {} for name in FAMILIES}
    for stream in status.streams:
        for name, labels, value in _stream_samples(stream) if stream.up and stream.brokers else ():
            values[name].setdefault(labels, value)
    for name, (keys, help) in FAMILIES.items():
        family = GaugeMetricFamily(f"kafka_{name}", help, labels=keys)
        for labels, value in values[name].items():
            family.add_metric(labels, value)
        yield family


def _stream_samples(stream: StreamView) -> Iterator[_Sample]:
    yield "brokers", (), stream.brokers or 0
    yield "topic_partitions", (stream.topic,), len(stream.partitions)
    for partition in stream.partitions:
        for name, value in _partition_samples(partition):
            yield f"topic_partition_{name}", (stream.topic, str(partition.partition)), value
    for receiver in stream.receivers:
        for name, labels, amount in _group_samples(stream, receiver):
            yield f"consumergroup_{name}", labels, amount


def _partition_samples(partition: PartitionView) -> Iterator[tuple[str, float]]:
    if partition.has_leader:
        yield from (("current_offset", partition.end), ("oldest_offset", partition.start))
    if layout := partition.layout:
        if layout.leader is not None:
            yield "leader", layout.leader
        yield from (("replicas", len(layout.replicas)), ("in_sync_replica", layout.in_sync))
        yield "leader_is_preferred", layout.replicas[:1] == (layout.leader,)
        yield "under_replicated_partition", layout.in_sync < len(layout.replicas)


def _group_samples(stream: StreamView, receiver: ReceiverView) -> Iterator[_Sample]:
    commits, group = receiver.committed_offsets, (receiver.group, stream.topic)
    if receiver.members is not None:
        yield "members", (receiver.group,), receiver.members
    if not commits or not receiver.commits_known:
        return
    lags = {
        each.partition: max(0, each.end - commits[each.partition])
        for each in stream.partitions
        if each.has_leader and each.partition in commits
    }
    for each in stream.partitions:
        labels = (*group, str(each.partition))
        yield "current_offset", labels, commits.get(each.partition, NO_COMMIT)
        if each.has_leader:
            yield "lag", labels, lags.get(each.partition, NO_COMMIT)
    yield "current_offset_sum", group, sum(commits.values())
    yield "lag_sum", group, sum(lags.values())
