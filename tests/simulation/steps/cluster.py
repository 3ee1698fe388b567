"""What happens to the topic, and to the sidecar's connections."""

from exporter.model.events import Problem


def delete_records(scene):
    log = scene.kafka.partitions[partition := scene.pick_partition()]
    if log.start == log.end:
        return None
    scene.delete(scene.rng.randint(log.start + 1, log.end), partition)
    return f"the records before {partition}:{log.start} are deleted"


def apply_retention(scene):
    log = scene.kafka.partitions[partition := scene.pick_partition()]
    lowest = min(group.commits.get(partition, 0) for group in scene.kafka.groups.values())
    if not log.start < lowest <= min(c.position(partition) for c in scene.consumers):
        return None
    scene.delete(lowest, partition)
    return f"the records before {partition}:{lowest}, which all have committed, are deleted"


def truncate(scene):
    log = scene.kafka.partitions[partition := scene.pick_partition()]
    if log.start == log.end:
        return None
    end = max(log.start, log.end - scene.rng.randint(1, 4))
    records = log.read(end)
    scene.facts.truncated.update(record.time_ms for record in records)
    scene.kafka.truncate(end, partition)
    scene.sight.note_truncation(partition, end)
    scene.facts.was_truncated = True
    for consumer in scene.consumers:  # Leader epochs show a client where the truncation is.
        if consumer.starts and partition not in consumer.positions:
            consumer.starts[partition] = min(consumer.position(partition), log.end)
        else:
            consumer.positions[partition] = min(consumer.position(partition), log.end)
            if consumer.starts:
                consumer.starts[partition] = min(consumer.starts.get(partition, 0), log.end)
        scene.accounts[consumer.name].note_truncation(partition, records)
    return f"partition {partition} is truncated to {log.end}"


def recreate_topic(scene):
    scene.kafka.recreate()
    scene.facts.was_reset = True
    for consumer in scene.consumers:
        consumer.positions, consumer.starts = {}, consumer.starts and {}
        scene.accounts[consumer.name].note_reset()
    return "the topic is recreated"


def compact(scene):
    log = scene.kafka.partitions[partition := scene.pick_partition()]
    if not scene.setup.compacted or len(log.records) < 2:
        return None
    offset = scene.rng.choice(list(log.records)[:-1])
    scene.facts.compacted |= scene.facts.changes([log.records[offset]])
    scene.kafka.compact([offset], partition)
    return f"compaction removes {partition}:{offset}"


def add_partition(scene):
    if scene.setup.layout == "single" or len(scene.kafka.partitions) > 2:
        return None
    scene.kafka.add_partition()
    return "a partition is added"


def toggle_leader(scene):
    log = scene.kafka.partitions[partition := scene.pick_partition()]
    log.has_leader = not log.has_leader
    return f"the sidecar {'finds' if log.has_leader else 'loses'} the leader of {partition}"


def toggle_network(scene):
    scene.kafka.is_up = not scene.kafka.is_up
    return f"the sidecar {'reaches' if scene.kafka.is_up else 'loses'} Kafka"


def toggle_coordinator(scene):
    consumer = scene.rng.choice(scene.consumers)
    group = scene.group(consumer)
    group.problem = None if group.problem else Problem("No coordinator.")
    return f"the commits of {consumer.name} {'cannot' if group.problem else 'can'} be read"


def toggle_database(scene):
    consumer = scene.rng.choice(scene.consumers)
    if not consumer.has_checkpoint:
        return None
    scene.failing ^= {consumer.name}
    scene.replicate()
    return f"the checkpoints that cannot be read: {sorted(scene.failing)}"
