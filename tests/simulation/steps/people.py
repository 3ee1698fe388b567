"""What people do, rightly or wrongly."""

from exporter.model.clock import Instant
from exporter.model.commands import Acknowledge, AnnounceMoves, PlanMoves
from tests.simulation.model import NOTHING


def move_offset(scene):
    consumer, partition = scene.rng.choice(scene.consumers), scene.pick_partition()
    log = scene.kafka.partitions[partition]
    return _move(scene, consumer, partition, scene.rng.randint(log.start, log.end))


def rewind(scene):
    consumer, partition = scene.rng.choice(scene.consumers), scene.pick_partition()
    log, commit = scene.kafka.partitions[partition], scene.group(consumer).commits.get(partition)
    highest = min(commit or 0, consumer.position(partition)) - 1
    if highest < log.start:
        return None
    return _move(scene, consumer, partition, scene.rng.randint(log.start, highest))


def restore_receiver(scene):
    consumer = scene.rng.choice(scene.consumers)
    if not (consumer.has_checkpoint and consumer.data.changes and scene.facts.is_ordered):
        return None
    if any(sender.generation for sender in scene.senders):
        return None
    change = scene.rng.choice(sorted(consumer.data.changes))
    was_running = consumer.is_running
    scene.set_running(consumer, False)
    scene.accounts[consumer.name].note_restore()
    consumer.data.restore(change.origin, change.revision)
    scene.set_running(consumer, was_running)
    scene.accounts[consumer.name].note_skip_by_hand()
    scene.replicate()
    return f"the database of {consumer.name} is restored to {change}"


def acknowledge(scene):
    consumer = scene.rng.choice(scene.consumers)
    if scene.stream is None:
        return None
    scene.evaluate()
    if not (gaps := scene.stream.snapshot.receivers[consumer.name].gaps):
        return None
    gap = scene.rng.choice(gaps)
    scene.execute(Acknowledge(consumer.name, "tester", "a test", gap.id))
    scene.accounts[consumer.name].note_acknowledged(gap, scene.now * 1000)
    scene.evaluate()
    return f"gap {gap.id} of {consumer.name} is acknowledged"


def pass_acknowledged(scene):
    consumer = scene.rng.choice(scene.consumers)
    if scene.stream is None or not consumer.checks_order:
        return None
    for loss in scene.receiver(consumer.name).accepted:
        if consumer.data.last.get(loss.origin, NOTHING) == int(loss.after):
            consumer.data.last[loss.origin] = int(loss.through)
            scene.replicate()
            return f"the checkpoint of {consumer.name} is set to {loss.origin}{loss.through}"
    return None


def purge_and_resend(scene):
    for partition, log in enumerate(scene.kafka.partitions):
        scene.delete(log.end, partition)
    scene.oracle.after_step()
    return f"the topic is purged; {resend(scene)}"


def resend(scene):
    descriptions, from_nothing = [], scene.rng.random() < 0.7
    for sender in scene.rng.sample(scene.senders, scene.rng.choice([1, len(scene.senders)])):
        sender.start_over(from_nothing)
        while sender.unsent:
            descriptions.append(scene.send_from(sender))
    return "sent again: " + ", ".join(descriptions)


def recover(scene):
    """As `tlsync recover --apply` does, to a group that has no members."""
    consumer, is_deleting = scene.rng.choice(scene.consumers), scene.rng.random() < 0.3
    if scene.stream is None or not scene.stream.snapshot.receivers[consumer.name].gaps:
        return None
    scene.set_running(consumer, False)
    scene.heal()
    scene.settle(rounds=2)
    plan = scene.stream.execute(PlanMoves(consumer.name), Instant(scene.now))
    refusal = plan.deletion_obstacle if is_deleting else plan.obstacle
    with scene.oracle.harmless(scene.wanted()):
        if not refusal and not is_deleting:
            account = scene.accounts[consumer.name]
            account.proofs.was_moved = True
            account.unproven |= consumer.data.changes - account.committed.changes
            scene.execute(AnnounceMoves(consumer.name, plan.moves, "tester"))
            scene.evaluate()
        for move in () if refusal else plan.moves:
            if is_deleting:
                scene.delete(move.to_offset, move.partition)
            else:
                scene.commit(move.to_offset, consumer.name, move.partition)
                consumer.positions[move.partition] = move.to_offset
    scene.settle(rounds=1)
    scene.set_running(consumer, True)
    return f"recover {consumer.name}{' by deleting' * is_deleting}: {refusal or plan.moves}"


def _move(scene, consumer, partition, offset):
    was_running = consumer.is_running
    scene.set_running(consumer, False)
    is_forward = offset > consumer.position(partition)
    if is_forward and not consumer.checks_order:
        account = scene.accounts[consumer.name]
        account.seems_passed |= account.missed
    if offset == scene.group(consumer).commits.get(partition):
        scene.accounts[consumer.name].note_unchanged_commit()
    scene.commit(offset, consumer.name, partition)
    consumer.positions[partition] = offset
    scene.set_running(consumer, was_running)
    scene.accounts[consumer.name].note_commits_lost()
    scene.accounts[consumer.name].proofs.was_moved |= is_forward
    if is_forward:
        scene.accounts[consumer.name].note_skip_by_hand()
    return f"the offset of {consumer.name} is moved to {partition}:{offset}"
