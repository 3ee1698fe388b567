"""Each fault is done to a scene under load, and undone. Its docstring names it in the table."""

import random
import resource
import time
from contextlib import contextmanager

from confluent_kafka import KafkaException
from confluent_kafka.admin import NewPartitions

from tests.campaign.senders import Extract, transactional_producer
from tests.support import losses
from tests.support.data_streams import DataStreams
from tests.support.kafka import result
from tests.support.waiting import wait_for

FAULTS = {}
KILLS = 50
KILLS_PER_LOSS = 5
STEP_SECONDS = 3  # How long the load runs between the steps of a fault.


def fault(*, replicas=(1, 2, 3), counts_all=True):
    """With `counts_all`, the sidecar has the chance to read every record of the topics."""

    def register(function):
        function.replicas, function.counts_all = replicas, counts_all
        FAULTS[function.__name__.replace("_", "-")] = function
        return function

    return register


@fault()
def brokers_killed(scene):
    """Each broker killed in turn, then all at once"""
    brokers = scene.kafka.brokers.values()
    for victims in [*([broker] for broker in brokers), brokers]:
        for broker in victims:
            broker.kill()
        time.sleep(3 * STEP_SECONDS)  # Long enough for the controller to notice.
        _restore_brokers(scene)


@fault()
def rolling_restart(scene):
    """A rolling restart"""
    for broker in scene.kafka.brokers.values():
        broker.stop()
        _restore_brokers(scene)


@fault(replicas=(1, 2), counts_all=False)
def unclean_election(scene):
    """An unclean election truncates records that wait"""
    with _lagging_replica(scene), scene.without(scene.receivers):
        # In `raw`, a loss of records that no poll saw cannot show.
        scene.wait_for_sidecar(STEP_SECONDS)
        losses.unclean_election(*scene.topics)


@fault(replicas=(1, 2), counts_all=False)
def unclean_election_read(scene):
    """An unclean election truncates records that were read"""
    with _lagging_replica(scene):
        time.sleep(STEP_SECONDS)
        with _all_read(scene):
            losses.unclean_election(*scene.topics)


@fault(replicas=(1, 2), counts_all=False)
def unclean_election_unseen(scene):
    """An unclean election truncates records that wait, while the sidecar is down"""
    with _lagging_replica(scene), scene.without(scene.receivers):
        scene.wait_for_sidecar(STEP_SECONDS)
        scene.sidecar.kill()
        losses.unclean_election(*scene.topics)
        time.sleep(3 * STEP_SECONDS)  # The log grows back past its old end.
        scene.sidecar.start()


@fault()
def partitions_added(scene):
    """Partitions added, from one to four"""
    for topic in scene.topics:
        result(scene.kafka.admin.create_partitions([NewPartitions(topic.name, 4)]))
        wait_for(lambda t=topic: t.end(3), equals=0, ignoring=[KafkaException])
    with scene.without(scene.senders):
        for topic in scene.topics:
            topic.partitions = 4
    time.sleep(3 * STEP_SECONDS)


@fault(counts_all=False)
def topic_recreated(scene):
    """Topics recreated, with nothing waiting"""
    with _all_read(scene), scene.without(scene.receivers):
        losses.recreated_topic(*scene.topics)


@fault(counts_all=False)
def topic_recreated_waiting(scene):
    """Topics recreated, with records waiting"""
    with scene.without(scene.receivers):
        time.sleep(STEP_SECONDS)
        with scene.without(scene.senders):
            losses.recreated_topic(*scene.topics)


@fault()
def records_deleted(scene):
    """Records deleted that half of the receivers have read"""
    _delete_past(scene, scene.receivers[::2])


@fault(counts_all=False)
def records_deleted_unseen(scene):
    """The same for the other half, while the sidecar is down"""
    scene.sidecar.kill()
    _delete_past(scene, scene.receivers[1::2], before_return=scene.sidecar.start)


@fault()
def transaction_aborted(scene):
    """A transaction aborted and not sent again, twice, the second time while the sidecar is down"""
    scene.transactions.drop(4)
    scene.wait_for_sidecar(STEP_SECONDS)
    scene.sidecar.kill()
    scene.transactions.drop(1)
    time.sleep(STEP_SECONDS)
    scene.sidecar.start()


@fault(counts_all=False)
def transaction_hung(scene):
    """A transaction left open on every topic, with losses behind it, until it is aborted"""
    name = f"hung-on-{scene.raw.topic.name}"
    producer = transactional_producer(scene.kafka, name)
    producer.begin_transaction()
    for topic in scene.topics:
        producer.produce(topic.name, b"never committed", partition=0)
    producer.flush()
    scene.changesets.drop(3)
    scene.transactions.drop(3)
    for stream in scene.config["streams"]:
        scene.sidecar.wait_for_health("warn", "A transaction has been open", stream=stream["name"])
    transactional_producer(scene.kafka, name)


@fault()
def sidecar_killed(scene):
    """The sidecar killed 50 times, while the sender loses changesets 10 times"""
    rng = random.Random(1)
    for number in range(KILLS):
        if number % KILLS_PER_LOSS == 0:
            scene.changesets.drop(rng.randint(1, 5))
        scene.sidecar.kill()
        scene.sidecar.launch()
        if rng.random() < 0.8:  # The others die as they start.
            scene.sidecar.wait_until_ready()
        time.sleep(rng.uniform(0, 1.5))
    scene.sidecar.wait_until_ready()


@fault()
def disk_full(scene):
    """The sidecar's disk full, twice, with a loss each time and a kill the second"""
    sidecar, unlimited = scene.sidecar, resource.RLIM_INFINITY
    for is_killed in (False, True):
        resource.prlimit(sidecar.pid, resource.RLIMIT_FSIZE, (0, unlimited))  # Its log's too.
        sidecar.wait_for_metric("state_saved", 0, stream="tlsync")
        scene.changesets.drop(3)
        scene.wait_for_sidecar(STEP_SECONDS)
        if is_killed:
            sidecar.kill()
            sidecar.start()
        resource.prlimit(sidecar.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        sidecar.wait_for_metric("state_saved", 1, stream="tlsync")


@fault()
def database_away(scene):
    """The checkpoint's database away, twice, with a loss the second time"""
    for dropped in (0, 3):
        scene.postgres.stop()
        scene.changesets.drop(dropped)
        time.sleep(4 * STEP_SECONDS)
        scene.postgres.start()
        scene.sidecar.wait_for_metric("checkpoint_up", 1)


@fault()
def socket_dropped(scene):
    """A data stream's socket dropped 20 times, its server restarted and the sidecar killed 10"""
    sidecar, rng = scene.sidecar, random.Random(2)
    with DataStreams(password=None) as service, Extract(service) as extract:
        stream = {"name": service.name, "url": f"{service.url}?begin=earliest"}
        sidecar.configure(scene.config | {"streams": [*scene.config["streams"], stream]})
        sidecar.restart()
        for number in range(10):
            service.sends_position_again = number % 2 == 1  # Its manual leaves this open.
            for _ in range(2):
                service.wait_for_socket()
                time.sleep(rng.uniform(0.1, 1))
                service.drop()
            service.wait_for_socket()
            time.sleep(rng.uniform(0.1, 1))
            sidecar.kill()
            service.__exit__()
            sidecar.start()
            service.__enter__()
            with scene.without([extract]):
                sidecar.wait_for_metric("operations_total", extract.count, stream=service.name)
    sidecar.configure(scene.config)
    sidecar.restart()


def _restore_brokers(scene):
    losses.wait_until_in_sync(scene.kafka)
    time.sleep(STEP_SECONDS)


@contextmanager
def _all_read(scene):
    with scene.without(scene.senders):
        scene.wait_for_receivers()
        scene.wait_for_commits(scene.receivers, {each.topic: each.end for each in scene.senders})
        scene.wait_for_sidecar()
        yield


@contextmanager
def _lagging_replica(scene):
    scene.kafka.brokers[2].stop()
    yield
    _restore_brokers(scene)


def _delete_past(scene, absent, before_return=lambda: None):
    with scene.without(absent):
        time.sleep(STEP_SECONDS)
        ends = {topic: topic.end() for topic in scene.topics}
        scene.wait_for_commits([each for each in scene.receivers if each not in absent], ends)
        for topic, end in ends.items():
            topic.delete_records(before=end)
        before_return()
        time.sleep(STEP_SECONDS)
