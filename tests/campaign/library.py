"""The library's sender on three brokers: no false gap under faults, and every loss named."""

import random
import sys
import time
from contextlib import ExitStack, closing

import click
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import NewPartitions

import tlsync
from tests.campaign.output import log_folder, print_result, row, table
from tests.support import ROOT, losses
from tests.support.kafka import Kafka, result
from tests.support.manual import command_of, environment
from tests.support.mock_cluster import applied, link_of
from tests.support.process import Process
from tests.support.sidecar import TOKEN, Sidecar
from tests.support.topic import Topic
from tests.support.waiting import wait_for

GRACE = 10  # Seconds for which a report may be ahead of the topic, with `late_after` below that.


class BusySender(Process):
    def __init__(self, folder, topic, env):
        command = [sys.executable, "-m", "tests.support.busy_sender", topic.name]
        super().__init__(folder, command, env=env | {"PYTHONPATH": str(ROOT)})
        self._starts = 0

    def launch(self):
        self._starts += 1
        super().launch()

    def is_ready(self):
        return self.log.count("sending\n") == self._starts


def watch(folder, topic, **receivers):
    """`late_after` is short, so that a false gap has less time to be refuted."""
    stream = {"name": "orders", "topic": topic.name, "format": "headers", "late_after": "1s"}
    stream["receivers"] = [
        {"name": name, "group": topic.group(name).name, "stop_on_gap": True, **own}
        for name, own in receivers.items()
    ]
    return Sidecar(folder / "sidecar", {"kafka": topic.kafka.client_config(), "streams": [stream]})


def read_all(topic):
    config = {"group.id": "unused", "enable.partition.eof": True, "enable.auto.commit": False}
    found, ends = [], set()
    with closing(Consumer(topic.kafka.own_client_config() | config)) as consumer:
        consumer.assign([TopicPartition(topic.name, p, 0) for p in range(topic.partitions)])
        while len(ends) < topic.partitions:
            message = consumer.poll(60)
            if error := message.error():
                assert error.code() == KafkaError._PARTITION_EOF, error
                ends.add(message.partition())
            else:
                found.append(message)
    return found


def kill_senders(folder, kafka, kills, broker_restarts=0):
    """Three senders on twelve partitions, and then fourteen. Returns the records and origins."""
    rng, brokers = random.Random(1), list(kafka.brokers)
    restarts = range(1, kills, kills // broker_restarts) if broker_restarts else ()
    topic = Topic(kafka, replicas=[brokers[p % 3 :] + brokers[: p % 3] for p in range(12)]).create()
    with ExitStack() as stack:
        sidecar = stack.enter_context(watch(folder, topic, crm={}, absent={"stall_after": "1h"}))
        for partition in range(12):
            topic.group("absent").commit(0, partition=partition)
        env = environment(kafka, sidecar)
        guarded = command_of("your-producer.md", 1, topic.group("crm"))
        crm = stack.enter_context(Process(folder / "crm", guarded, env=env))
        senders = [stack.enter_context(BusySender(folder / f"{n}", topic, env)) for n in range(3)]
        for number in range(kills):
            sender, broker = rng.choice(senders), kafka.brokers[rng.choice(brokers)]
            if is_restarted := number in restarts:
                broker.kill() if number % 2 else broker.stop()
            if number == kills // 2:
                result(kafka.admin.create_partitions([NewPartitions(topic.name, 14)]))
                topic.partitions = 14
            time.sleep(rng.uniform(0, 1))
            sender.kill()
            sender.start()
            if is_restarted:
                losses.wait_until_in_sync(kafka)
        wait_for(lambda: sum(each["end"] > 0 for each in sidecar.stream()["partitions"]), equals=14)
        for sender in senders:
            sender.kill()
        sidecar.settle(GRACE + 1)
        assert sidecar.gaps() == [], sidecar.gaps()
        assert (sidecar.metric("stops_total"), sidecar.metric("unchecked_changesets_total")) == (
            0,
            0,
        )
        assert sidecar.stream()["blind_spots"] == []
        assert "Gap" not in crm.log
        records = read_all(topic)
        assert applied(records) == records
        sidecar.wait_for_metric("changesets_total", len(records))
    return len(records), len({link_of(each).origin for each in records})


def lose_acknowledged(folder, kafka):
    """With acks=1. Returns the numbers of lost records and of gaps, which name just those."""
    topic = Topic(kafka, replicas=[[1, 2]] * 4).create()
    for partition in range(4):
        topic.group("crm").commit(0, partition=partition)
    config = kafka.own_client_config() | {"acks": 1, "max.in.flight": 1}
    keys = [f"customer {number}" for number in range(40)]

    def send(sender, keys):
        for key in keys:
            sender.send(topic.name, b"order", key)
        assert sender.flush(60) == 0

    def links():
        return {(link.origin, link.revision) for link in map(link_of, read_all(topic))}

    with watch(folder, topic, crm={}) as sidecar, ExitStack() as stack:
        sidecar.settle()
        client = tlsync.Sidecar(sidecar.url, token=TOKEN)

        def new_sender():
            sender = tlsync.Sender(Producer(config), "shop", client, config=config)
            return stack.enter_context(sender)

        early, late = new_sender(), new_sender()
        send(early, keys)
        sidecar.wait_for_metric("changesets_total", 40)
        kafka.brokers[2].stop()
        send(early, keys)
        sidecar.wait_for_metric("changesets_total", 80)
        sidecar.stop()  # Only the senders can tell what follows.
        send(early, keys)
        send(late, keys)
        wait_for(lambda: len(links()), equals=160)
        sent = links()
        losses.unclean_election(topic)
        lost = sent - links()
        send(early, keys[:1])
        sidecar.start()
        losses.wait_until_in_sync(kafka)

        def named():
            gaps = [gap for gap in sidecar.gaps() if gap["origin"] and not gap["ended_at"]]
            ranges = [(g["origin"], max(0, int(g["after"])), int(g["through"])) for g in gaps]
            return {(o, each) for o, after, end in ranges for each in range(after + 1, end + 1)}

        assert len(lost) == 120
        wait_for(named, equals=lost, timeout=120)
        return len(lost), len(sidecar.gaps())


@click.command()
@click.option("--kills", default=50, show_default=True)
def main(kills):
    """Exit 1 at a false gap, or at a lost record that no gap names."""
    with log_folder() as folder, Kafka(folder / "kafka", brokers=3) as kafka:
        print_result(table(["Trial", "Result"]))
        records, origins = kill_senders(folder / "kills", kafka, kills, broker_restarts=5)
        found = f"No gap in {records:,} records of {origins} origins"
        print_result(row([f"{kills} kills", found]))
        lost, gaps = lose_acknowledged(folder / "election", kafka)
        found = f"{gaps} gaps name the {lost} lost records"
        print_result(row(["An unclean election", found]))


if __name__ == "__main__":
    main()
