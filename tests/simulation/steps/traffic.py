"""What senders and receivers do."""

from tests.simulation.model import Message
from tests.simulation.steps import cluster, transactions


def send_next(scene):
    return scene.send_from(scene.rng.choice(scene.senders))


def lose_message(scene):
    message = scene.next_message(scene.rng.choice(scene.senders))
    return f"{message} is lost before it reaches the topic"


def garble_message(scene):
    return f"{scene.next_message(scene.rng.choice(scene.senders))} is garbled: {send_junk(scene)}"


def send_junk(scene):
    return scene.append(Message(None), scene.pick_partition())


def end_transaction(scene):
    scene.kafka.append_marker(partition := scene.pick_partition())
    scene.facts.has_empty_offsets = True
    return f"a transaction marker ends partition {partition}"


def retry(scene):
    sender = scene.rng.choice(scene.senders)
    return sender.latest and scene.append(sender.latest, scene.pick_partition(sender))


def start_over(scene):
    sender, from_nothing = scene.rng.choice(scene.senders), scene.rng.random() < 0.5
    sender.start_over(from_nothing)
    return f"{sender.origin} will send all again" + ", from nothing" * from_nothing


def restore_sender(scene):
    sender = scene.rng.choice(scene.senders)
    is_detectable = scene.facts.is_ordered and scene.setup.has_times
    if len(sender.changes) < 2 or not is_detectable or scene.before_transaction:
        return None
    sender.restore(scene.rng.randrange(1, len(sender.changes)))
    for account in scene.accounts.values():  # What it sends now is a new conflict.
        account.note_restart(sender.origin)
    return f"{sender.origin} is restored to revision {sender.last_sent}"


def restart_sender(scene):
    sender = scene.rng.choice(scene.senders)
    is_linked = scene.facts.is_ordered and sender.origin not in scene.facts.legacy
    if scene.setup.has_times or not (sender.changes and is_linked) or scene.before_transaction:
        return None
    if is_watched := scene.rng.random() < 0.5:
        scene.calm()
    sender.restart()
    for account in scene.accounts.values():
        account.note_restart(sender.origin)
    return "all is calm, and " * is_watched + f"{sender.origin} restarts its counter"


def send_late(scene):
    """The next message overtakes this one, on another partition."""
    if not scene.setup.late_after or scene.setup.layout != "spread" or scene.before_transaction:
        return None
    sender, partition = scene.rng.choice(scene.senders), scene.rng.randrange(2)
    message = scene.next_message(sender)
    scene.late.append((message, partition, scene.now))
    scene.facts.on_the_way.append(message)
    return f"{message} is late, and {scene.append(scene.next_message(sender), 1 - partition)}"


def deliver_late(scene):
    return scene.late and "late: " + ", ".join(scene.deliver_late())


def upgrade_sender(scene):
    sender = scene.rng.choice(scene.senders)
    was_legacy, sender.is_legacy = sender.is_legacy, False
    return was_legacy and f"{sender.origin} is upgraded"


def consume(scene):
    consumer, partition = scene.rng.choice(scene.consumers), scene.pick_partition()
    if not consumer.is_running or scene.is_halted(consumer):
        return None
    log, limit = scene.kafka.partitions[partition], scene.rng.choice([1, 1, 2, 5])
    is_whole = consumer.consume(partition, log, scene.facts.messages, limit)
    commits = is_whole and scene.rng.random() < 0.7
    if commits:
        scene.commit_all(consumer)
    if scene.rng.random() < 0.8:
        scene.replicate()
    description = f"{consumer.name} has {consumer.data.last} and stands at {consumer.positions}"
    return description + ", which it commits" * commits


def consume_and_purge(scene):
    """As Kafka Streams does, it deletes what it has committed. No other receiver is harmed."""
    if description := consume(scene):
        return f"{description}; {cluster.apply_retention(scene) or 'nothing is purged'}"
    return None


def leave_or_join(scene):
    consumer = scene.rng.choice(scene.consumers)
    scene.set_running(consumer, not consumer.is_running)
    return f"{consumer.name} {'starts' if consumer.is_running else 'stops'}"


def expire_commits(scene):
    consumer = scene.rng.choice(scene.consumers)
    scene.group(consumer).commits = {}
    scene.set_running(consumer, False)
    consumer.starts = consumer.starts and {}
    scene.accounts[consumer.name].note_commits_lost()
    return f"{consumer.name} leaves, and its commits expire"


def finish(scene):
    """Each origin sends a next link, and each receiver goes as far as it can."""
    descriptions = [*scene.deliver_late(), *filter(None, [transactions.commit(scene)])]
    scene.facts.finished_at = round(scene.now * 1000)
    for sender in scene.senders:
        while sender.unsent:
            descriptions.append(scene.send_from(sender))
        descriptions.append(scene.send_from(sender))
    scene.oracle.after_step()
    for consumer in scene.consumers:
        if scene.is_halted(consumer):
            continue
        scene.set_running(consumer, True)
        logs = list(enumerate(scene.kafka.partitions))
        while any(consumer.consume(p, log, scene.facts.messages, 1) for p, log in logs):
            pass
        scene.commit_all(consumer)
        descriptions.append(f"{consumer.name} has {consumer.data.last} at {consumer.positions}")
    return "at last: " + ", ".join(descriptions)
